//! What a plain sentence states, by its spellings and their order. The search asks this at every
//! word, of half-written sentences, so there is no parser.

use crate::knowledge::{Fact, Head, Names, OBJECT, Triplet};

pub(super) struct Statement<'a> {
    names: Names<'a>,
    words: &'a [&'a str],
    /// (word index, concept)
    mentions: Vec<(usize, u32)>,
}

impl<'a> Statement<'a> {
    pub(super) fn new(words: &'a [&'a str], names: Names<'a>) -> Self {
        Self { mentions: names.lexicon.mentions(words), names, words }
    }

    pub(super) fn has_words(&self, run: &str) -> bool {
        let length = run.split(' ').count();
        self.words.windows(length).any(|words| words.iter().copied().eq(run.split(' ')))
    }

    pub(super) fn states(&self, fact: Fact) -> bool {
        let is_named = |concept: &u32| self.mentions.iter().any(|mention| mention.1 == *concept);
        fact.concepts().iter().all(is_named)
            && match fact {
                Fact::Concept(_) | Fact::Partners(..) => true,
                Fact::Root(noun, verb) => self.is_subject(noun, verb),
                Fact::Link(link @ Triplet { head: Head::Single(_), .. }) => self.has_link(link),
                Fact::Link(link @ Triplet { head: Head::Pair(noun, verb), .. }) => {
                    self.is_subject(noun, verb) && self.has_link(link)
                }
            }
    }

    /// A verb's subjects are the first noun, and any before the verb that starts a clause or is
    /// joined to it: "a man and a dog", "a group of people", "while a dog".
    fn is_subject(&self, noun: u32, verb: u32) -> bool {
        const JOINERS: [&str; 5] = ["and", "of", "while", "as", "when"];
        let mut subjects: Vec<u32> = Vec::new();
        let (mut last, mut has_verb) = (0, false);
        for &(index, concept) in &self.mentions {
            let joiner = self.words[last..index].iter().rfind(|word| JOINERS.contains(word));
            if !self.names.graph.is_object(concept) {
                if concept == verb && subjects.contains(&noun) {
                    return true;
                }
                has_verb = true;
            } else if !has_verb && (subjects.is_empty() || joiner.is_some()) {
                subjects.push(concept);
            } else if joiner.is_some_and(|&joiner| joiner != "of") {
                (subjects, has_verb) = (vec![concept], false);
            }
            last = index;
        }
        false
    }

    /// The tail follows the head with no verb between, and the last preposition is the relation.
    fn has_link(&self, Triplet { head, relation, tail }: Triplet) -> bool {
        let (graph, head) = (self.names.graph, head.parts().1);
        let is_preposition = |word: &&str| {
            graph.relations[1..].iter().any(|relation| relation.rsplit(' ').next() == Some(word))
        };
        let wanted: Vec<&str> = graph.relations[relation as usize].split(' ').collect();
        let mut heads = self.mentions.iter().enumerate().filter(|(_, mention)| mention.1 == head);
        heads.any(|(mention, &(start, _))| {
            let start = start + graph.concept(head).name.split(' ').count();
            let nouns =
                self.mentions[mention + 1..].iter().take_while(|next| graph.is_object(next.1));
            nouns.filter(|next| next.1 == tail).any(|&(index, _)| {
                let between = &self.words[start.min(index)..index];
                match between.iter().rposition(is_preposition) {
                    Some(last) => relation != OBJECT && between[..=last].ends_with(&wanted),
                    None => relation == OBJECT,
                }
            })
        })
    }
}
