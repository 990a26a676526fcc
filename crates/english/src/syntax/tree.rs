//! A dependency tree with one set of tags and roles, whichever parser labelled it.

use super::conllu::{Sentence, Token};

/// A part of speech, as far as clauses need one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Noun,
    Pronoun,
    Verb,
    Number,
    Other,
}

/// What the tags say of a word's form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Tag {
    Plural,
    ThirdPerson,
    Past,
    PastParticiple,
    Other,
}

/// A word's dependency relation to its head.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// A root, or a clause that merely stands beside another.
    Root,
    Subject,
    Object,
    IndirectObject,
    /// What follows a copula, or a verb such as "look" in "looks happy".
    Predicate,
    Expletive,
    Auxiliary,
    Particle,
    Marker,
    Adverb,
    Preposition,
    PrepositionObject,
    /// spaCy only: a clause after a preposition.
    PrepositionClause,
    OpenComplement,
    ClausalComplement,
    AdverbialClause,
    NounClause,
    RelativeClause,
    Conjunct,
    Determiner,
    Possessor,
    Numeral,
    Adjective,
    Compound,
    /// UD only: a preposition that depends on its noun.
    Case,
    /// UD only: "be" that depends on its predicate.
    Copula,
    /// UD only: a noun that modifies a predicate.
    Oblique,
    /// UD only: a later word of a name.
    Flat,
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Word {
    pub(super) form: String,
    pub(super) lemma: String,
    pub(super) class: Class,
    pub(super) tag: Tag,
    pub(super) head: Option<usize>,
    pub(super) role: Role,
}

/// Words in sentence order, named by index. Every edit keeps the heads free of cycles.
pub(super) struct Tree {
    pub(super) words: Vec<Word>,
}

impl std::ops::Index<usize> for Tree {
    type Output = Word;

    fn index(&self, word: usize) -> &Word {
        &self.words[word]
    }
}

impl Tree {
    pub(super) fn new(sentence: &Sentence) -> Self {
        Self { words: sentence.tokens.iter().map(word_of).collect() }
    }

    pub(super) fn indices(&self) -> std::ops::Range<usize> {
        0..self.words.len()
    }

    pub(super) fn dependents(&self, head: usize) -> impl Iterator<Item = usize> {
        self.indices().filter(move |&word| self[word].head == Some(head))
    }

    pub(super) fn children(&self, head: usize, role: Role) -> impl Iterator<Item = usize> {
        self.dependents(head).filter(move |&word| self[word].role == role)
    }

    pub(super) fn child(&self, head: usize, role: Role) -> Option<usize> {
        self.children(head, role).next()
    }

    pub(super) fn has_child(&self, head: usize, role: Role) -> bool {
        self.child(head, role).is_some()
    }

    /// The word, its head, its head's head and so on.
    pub(super) fn path_to_root(&self, word: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(word), |&word| self[word].head)
    }

    /// The word that carries the role of a whole conjunction.
    pub(super) fn first_conjunct(&self, word: usize) -> usize {
        self.path_to_root(word).find(|&word| self[word].role != Role::Conjunct).unwrap_or(word)
    }

    pub(super) fn attach(&mut self, word: usize, head: Option<usize>, role: Role) {
        self.words[word].head = head;
        self.words[word].role = role;
    }

    /// Puts `word` in the place of its ancestor `former`, which becomes its child with `role`.
    pub(super) fn promote(&mut self, word: usize, former: usize, role: Role) {
        self.attach(word, self[former].head, self[former].role);
        self.attach(former, Some(word), role);
    }

    /// Gives `to` the dependents of `from` that `wanted` picks. `to` must not lie under them.
    pub(super) fn move_dependents(
        &mut self,
        from: usize,
        to: usize,
        wanted: impl Fn(&Self, usize) -> bool,
    ) {
        let moved: Vec<usize> = self.dependents(from).filter(|&word| wanted(self, word)).collect();
        for word in moved {
            self.words[word].head = Some(to);
        }
    }
}

fn word_of(token: &Token) -> Word {
    let form = token.form.to_lowercase().replace('’', "'");
    let lemma = token.lemma.to_lowercase();
    let class = if form.chars().any(char::is_alphabetic) { class_of(token) } else { Class::Other };
    let role = if token.head.is_some() { role_of(&token.relation) } else { Role::Root };
    let tag = tag_of(token, class, form != lemma);
    Word { form, lemma, class, tag, head: token.head, role }
}

fn class_of(token: &Token) -> Class {
    match (token.universal_tag.as_str(), token.treebank_tag.get(..2)) {
        ("NOUN" | "PROPN", _) | ("", Some("NN")) => Class::Noun,
        ("PRON", _) | ("", Some("PR" | "WP" | "WD")) => Class::Pronoun,
        ("VERB" | "AUX", _) | ("", Some("VB")) => Class::Verb,
        ("NUM", _) | ("", Some("CD")) => Class::Number,
        _ => Class::Other,
    }
}

fn tag_of(token: &Token, class: Class, is_inflected: bool) -> Tag {
    let has = |feature| token.features.split('|').any(|found| found == feature);
    match (token.treebank_tag.as_str(), class) {
        ("NNS" | "NNPS", _) => Tag::Plural,
        ("VBZ", _) => Tag::ThirdPerson,
        ("VBD", _) => Tag::Past,
        ("VBN", _) => Tag::PastParticiple,
        (_, Class::Noun) if has("Number=Plur") => Tag::Plural,
        ("", Class::Noun) if token.features.is_empty() && is_inflected => Tag::Plural,
        (_, Class::Verb) if has("Tense=Past") && has("VerbForm=Part") => Tag::PastParticiple,
        (_, Class::Verb) if has("Tense=Past") => Tag::Past,
        (_, Class::Verb) if has("Person=3") && has("Number=Sing") => Tag::ThirdPerson,
        _ => Tag::Other,
    }
}

/// The labels of UD 2, UD 1 and spaCy. Where two schemes share one, they agree on its meaning.
fn role_of(relation: &str) -> Role {
    let relation = relation.to_ascii_lowercase();
    match relation.split_once(':').unwrap_or((&relation, "")) {
        ("compound", "prt") | ("prt", _) => Role::Particle,
        ("acl", "relcl") | ("relcl", _) => Role::RelativeClause,
        ("nmod", "poss") | ("poss", _) => Role::Possessor,
        ("root" | "parataxis", _) => Role::Root,
        ("nsubj" | "nsubjpass", _) => Role::Subject,
        ("obj" | "dobj", _) => Role::Object,
        ("iobj" | "dative", _) => Role::IndirectObject,
        ("attr" | "acomp" | "oprd", _) => Role::Predicate,
        ("expl", _) => Role::Expletive,
        ("aux" | "auxpass", _) => Role::Auxiliary,
        ("mark", _) => Role::Marker,
        ("advmod", _) => Role::Adverb,
        ("prep" | "agent", _) => Role::Preposition,
        ("pobj", _) => Role::PrepositionObject,
        ("pcomp", _) => Role::PrepositionClause,
        ("xcomp", _) => Role::OpenComplement,
        ("ccomp", _) => Role::ClausalComplement,
        ("advcl", _) => Role::AdverbialClause,
        ("acl", _) => Role::NounClause,
        ("conj", _) => Role::Conjunct,
        ("det", "") => Role::Determiner,
        ("nummod", _) => Role::Numeral,
        ("amod", _) => Role::Adjective,
        ("compound", _) => Role::Compound,
        ("case", _) => Role::Case,
        ("cop", _) => Role::Copula,
        ("obl", _) => Role::Oblique,
        ("flat" | "name", _) => Role::Flat,
        _ => Role::Other,
    }
}
