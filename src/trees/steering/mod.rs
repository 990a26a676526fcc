//! Steering: what a user has banned, pinned and corrected, in the graph's numbers.

mod resolution;
mod statement;
#[cfg(test)]
mod tests;

use std::path::Path;

use base::Result;
use serde::{Deserialize, Serialize};

use crate::concepts::classes::Topic;
use crate::encoders::features::Sketch;
use crate::job::storage;
use crate::knowledge::{Fact, Graph, Head, Names, Triplet};
pub(crate) use resolution::{Resolved, RuleError, Target, has_label, resolve};
use statement::Statement;

const VERSION: u32 = 1;
const FILE: &str = "steering.json";

/// The rules that hold for one clip.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClipRules {
    pub(crate) banned: Vec<Fact>,
    /// Words and phrases, banned by their spelling.
    pub(crate) banned_words: Vec<String>,
    /// A concept must be named. A root or a link must be stated if its head's concepts are named.
    pub(crate) pinned: Vec<Fact>,
    /// If there are any, they are the clip's only sentences.
    pub(crate) sentences: Vec<String>,
}

/// The rules that a model obeys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Steering {
    /// The distinct sets of rules. The first holds for every clip that has none of its own.
    #[serde(rename = "directions")]
    pub(crate) rule_sets: Vec<ClipRules>,
    /// Clips with rules of their own, and the index of those in `rule_sets`. Clips are recognised
    /// by their features, since an id may be reused, and a caption must not depend on it.
    pub(crate) clips: Vec<(Sketch, usize)>,
    /// For each class, the index in `rule_sets` of the rules that its new clips follow.
    #[serde(default)]
    pub(crate) classes: Vec<usize>,
    /// The words that corrected sentences of any round have added to the vocabulary, in order.
    pub(crate) words: Vec<String>,
}

impl Default for Steering {
    fn default() -> Self {
        let rule_sets = vec![ClipRules::default()];
        Self { rule_sets, clips: vec![], classes: vec![], words: vec![] }
    }
}

impl Steering {
    pub(crate) fn load(folder: &Path, graph: &Graph) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let steering: Self = storage::read_versioned(&path, VERSION)?;
        let Self { rule_sets, clips, classes, .. } = &steering;
        let mut facts = rule_sets.iter().flat_map(|own| own.banned.iter().chain(&own.pinned));
        let indices = clips.iter().map(|clip| clip.1).chain(classes.iter().copied());
        if facts.all(|fact| fact.fits(graph)) && indices.max().unwrap_or(0) < rule_sets.len() {
            return Ok(steering);
        }
        Err(storage::damaged(&path, "it does not fit the graph"))
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(FILE), VERSION, self)
    }

    /// The index of the rules for a new clip.
    pub(crate) fn of_topic(&self, topic: &Topic) -> usize {
        let Topic::Classes(classes) = topic else { return 0 };
        classes.first().and_then(|&class| self.classes.get(class as usize)).copied().unwrap_or(0)
    }

    /// The index of a training clip's own rules, if the sketch matches a clip that has some.
    pub(crate) fn recognise(&self, sketch: &Sketch) -> Option<usize> {
        let known =
            self.clips.iter().filter_map(|(own, index)| Some((own.mismatch(sketch)?, *index)));
        known.min_by(|a, b| a.0.total_cmp(&b.0)).map(|nearest| nearest.1)
    }
}

impl ClipRules {
    pub(crate) fn bans(&self, fact: Fact) -> bool {
        self.banned.contains(&fact) || self.banned.contains(&fact.without_subject())
    }

    pub(crate) fn pins(&self, fact: Fact) -> bool {
        self.pinned.contains(&fact) || self.pinned.contains(&fact.without_subject())
    }

    pub(crate) fn banned_concepts(&self) -> impl Iterator<Item = u32> {
        lone_concepts(&self.banned)
    }

    pub(crate) fn pinned_concepts(&self) -> impl Iterator<Item = u32> {
        lone_concepts(&self.pinned)
    }

    pub(crate) fn pinned_links(&self) -> impl Iterator<Item = Triplet> {
        let link = |fact: &Fact| if let Fact::Link(link) = fact { Some(*link) } else { None };
        self.pinned.iter().filter_map(link)
    }

    pub(crate) fn has_bans(&self) -> bool {
        !(self.banned.is_empty() && self.banned_words.is_empty())
    }

    /// Whether a sentence, or its beginning, is free of all that is banned.
    pub(crate) fn permits(&self, words: &[&str], names: Names) -> bool {
        if !self.has_bans() {
            return true;
        }
        let statement = Statement::new(words, names);
        !self.banned_words.iter().any(|banned| statement.has_words(banned))
            && !self.banned.iter().any(|&fact| statement.states(fact))
    }

    /// How many pins a sentence fails.
    pub(crate) fn unmet(&self, words: &[&str], names: Names) -> usize {
        if self.pinned.is_empty() {
            return 0;
        }
        let statement = Statement::new(words, names);
        let is_named = |concept| statement.states(Fact::Concept(concept));
        let applies = |fact: Fact| match fact {
            Fact::Concept(_) | Fact::Partners(..) => true,
            Fact::Root(noun, verb) => is_named(noun) && is_named(verb),
            Fact::Link(link) => match link.head {
                Head::Single(head) => is_named(head),
                Head::Pair(noun, verb) => statement.states(Fact::Root(noun, verb)),
            },
        };
        self.pinned.iter().filter(|&&fact| applies(fact) && !statement.states(fact)).count()
    }

    /// 0 for a sentence that obeys, the number of its unmet pins, or `None` if it breaks a ban.
    pub(crate) fn violations(&self, sentence: &str, names: Names) -> Option<usize> {
        if !self.has_bans() && self.pinned.is_empty() {
            return Some(0);
        }
        let words: Vec<&str> = sentence.split(' ').collect();
        self.permits(&words, names).then(|| self.unmet(&words, names))
    }

    /// Those of `items` whose sentences break no ban, and fail the fewest pins.
    pub(crate) fn most_compliant<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        sentence: impl Fn(&T) -> &str,
        names: Names,
    ) -> Vec<T> {
        let count = |item: T| Some((self.violations(sentence(&item), names)?, item));
        let counted = Vec::from_iter(items.into_iter().filter_map(count));
        let fewest = counted.iter().map(|entry| entry.0).min();
        counted.into_iter().filter(|entry| Some(entry.0) == fewest).map(|entry| entry.1).collect()
    }
}

fn lone_concepts(facts: &[Fact]) -> impl Iterator<Item = u32> {
    facts.iter().filter_map(|fact| if let Fact::Concept(own) = fact { Some(*own) } else { None })
}
