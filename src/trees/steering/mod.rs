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
pub(crate) use resolution::{Fault, Resolved, Target, has_label, resolve};
use statement::Statement;

const VERSION: u32 = 1;
const FILE: &str = "steering.json";

/// The rules that hold for one clip.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ClipRules {
    pub(crate) banned: Vec<Fact>,
    /// Words and runs of words, whatever they mean.
    banned_words: Vec<String>,
    /// A concept must be named. A root or a link must be, where its head's concepts are.
    pub(crate) pinned: Vec<Fact>,
    /// If there are any, they are the clip's only sentences.
    pub(crate) sentences: Vec<String>,
}

/// The rules that a model obeys.
#[derive(Serialize, Deserialize)]
pub(crate) struct Steering {
    /// The first holds for every clip that has none of its own.
    pub(crate) directions: Vec<ClipRules>,
    /// Clips that have their own, with its place. They are known by their features, since an id
    /// may be reused, and a caption must not depend on it.
    pub(crate) clips: Vec<(Sketch, usize)>,
    /// For each class, the place of the directions that its new clips follow.
    #[serde(default)]
    pub(crate) classes: Vec<usize>,
    /// What corrected sentences of any round have added to the vocabulary, in order.
    pub(crate) words: Vec<String>,
}

impl Default for Steering {
    fn default() -> Self {
        Self {
            directions: vec![ClipRules::default()],
            clips: vec![],
            classes: vec![],
            words: vec![],
        }
    }
}

impl Steering {
    pub(crate) fn load(folder: &Path, graph: &Graph) -> Result<Self> {
        let path = folder.join(FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let steering: Self = storage::read_versioned(&path, VERSION)?;
        let mut facts =
            steering.directions.iter().flat_map(|own| own.banned.iter().chain(&own.pinned));
        let mut places = steering
            .clips
            .iter()
            .map(|clip| clip.1)
            .chain(steering.classes.iter().copied())
            .chain([0]);
        if facts.all(|fact| fact.fits(graph))
            && places.all(|place| place < steering.directions.len())
        {
            return Ok(steering);
        }
        Err(storage::damaged(&path, "it does not fit the graph"))
    }

    pub(crate) fn save(&self, folder: &Path) -> Result<()> {
        storage::write_versioned(&folder.join(FILE), VERSION, self)
    }

    /// The place of the directions for a new clip.
    pub(crate) fn of_topic(&self, topic: &Topic) -> usize {
        let Topic::Classes(classes) = topic else { return 0 };
        classes.first().and_then(|&class| self.classes.get(class as usize)).copied().unwrap_or(0)
    }

    /// The place of a training clip's own directions, if it is one that has them.
    pub(crate) fn recognise(&self, sketch: &Sketch) -> Option<usize> {
        let known =
            self.clips.iter().filter_map(|(own, place)| Some((own.mismatch(sketch)?, *place)));
        known.min_by(|a, b| a.0.total_cmp(&b.0)).map(|nearest| nearest.1)
    }
}

impl ClipRules {
    pub(crate) fn bans(&self, fact: Fact) -> bool {
        self.banned.contains(&fact) || self.banned.contains(&fact.of_anyone())
    }

    pub(crate) fn pins(&self, fact: Fact) -> bool {
        self.pinned.contains(&fact) || self.pinned.contains(&fact.of_anyone())
    }

    pub(crate) fn banned_concepts(&self) -> impl Iterator<Item = u32> {
        lone_concepts(&self.banned)
    }

    pub(crate) fn pinned_concepts(&self) -> impl Iterator<Item = u32> {
        lone_concepts(&self.pinned)
    }

    pub(crate) fn pinned_links(&self) -> impl Iterator<Item = Triplet> {
        self.pinned
            .iter()
            .filter_map(|fact| if let Fact::Link(link) = fact { Some(*link) } else { None })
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
        let applies = |fact: Fact| match fact {
            Fact::Concept(_) | Fact::Partners(..) => true,
            Fact::Root(noun, verb) => {
                [noun, verb].iter().all(|&part| statement.states(Fact::Concept(part)))
            }
            Fact::Link(Triplet { head: Head::Single(head), .. }) => {
                statement.states(Fact::Concept(head))
            }
            Fact::Link(Triplet { head: Head::Pair(noun, verb), .. }) => {
                statement.states(Fact::Root(noun, verb))
            }
        };
        self.pinned.iter().filter(|&&fact| applies(fact) && !statement.states(fact)).count()
    }

    /// 0 for a sentence that obeys, the number of its unmet pins, or `None` if it breaks a ban.
    pub(crate) fn faults(&self, sentence: &str, names: Names) -> Option<usize> {
        if !self.has_bans() && self.pinned.is_empty() {
            return Some(0);
        }
        let words: Vec<&str> = sentence.split(' ').collect();
        self.permits(&words, names).then(|| self.unmet(&words, names))
    }

    /// Those of `items` whose sentences break no ban, and fail the fewest pins.
    pub(crate) fn obedient<T>(
        &self,
        items: impl IntoIterator<Item = T>,
        sentence: impl Fn(&T) -> &str,
        names: Names,
    ) -> Vec<T> {
        let judged: Vec<(usize, T)> = items
            .into_iter()
            .filter_map(|item| Some((self.faults(sentence(&item), names)?, item)))
            .collect();
        let fewest = judged.iter().map(|entry| entry.0).min();
        judged.into_iter().filter(|entry| Some(entry.0) == fewest).map(|entry| entry.1).collect()
    }
}

fn lone_concepts(facts: &[Fact]) -> impl Iterator<Item = u32> {
    facts
        .iter()
        .filter_map(|fact| if let Fact::Concept(concept) = fact { Some(*concept) } else { None })
}
