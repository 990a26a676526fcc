//! Triplets of indices, and the files `train.txt`, `valid.txt` and `test.txt` that name them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::inputs::{TripletFile, read_triplets};

/// Action names start with this in triplet files, as in `man + to play`.
pub(crate) const INFINITIVE: &str = "to ";

pub(crate) const SPLIT_FILES: [&str; 3] = ["train.txt", "valid.txt", "test.txt"];

/// What a link starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Head {
    Single(u32),
    /// A noun and a verb.
    Pair(u32, u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Triplet {
    pub(crate) head: Head,
    pub(crate) relation: u32,
    pub(crate) tail: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Side {
    Head,
    Tail,
}

impl Head {
    /// The noun and the verb, or the one entity twice.
    pub(crate) fn parts(self) -> (u32, u32) {
        match self {
            Self::Single(entity) => (entity, entity),
            Self::Pair(noun, verb) => (noun, verb),
        }
    }

    pub(crate) fn name(self, entities: &[String]) -> String {
        let name = |entity: u32| &entities[entity as usize];
        match self {
            Self::Single(entity) => name(entity).clone(),
            Self::Pair(noun, verb) => format!("{} + {}", name(noun), name(verb)),
        }
    }

    /// The reverse of [`Head::name`].
    pub(crate) fn parse(name: &str, mut number: impl FnMut(&str) -> Option<u32>) -> Option<Self> {
        match name.split_once(" + ").filter(|(_, verb)| verb.starts_with(INFINITIVE)) {
            Some((noun, verb)) => Some(Self::Pair(number(noun)?, number(verb)?)),
            None => number(name).map(Self::Single),
        }
    }
}

impl Triplet {
    /// Corrupts one side for negative sampling. In a noun–verb head, the noun is replaced.
    pub(crate) fn with(self, side: Side, entity: u32) -> Self {
        match (side, self.head) {
            (Side::Tail, _) => Self { tail: entity, ..self },
            (Side::Head, Head::Single(_)) => Self { head: Head::Single(entity), ..self },
            (Side::Head, Head::Pair(_, verb)) => Self { head: Head::Pair(entity, verb), ..self },
        }
    }

    pub(crate) fn names(self, entities: &[String], relations: &[String]) -> [String; 3] {
        let relation = relations[self.relation as usize].clone();
        [self.head.name(entities), relation, entities[self.tail as usize].clone()]
    }

    /// The reverse of [`Triplet::names`].
    pub(crate) fn parse(
        [head, relation, tail]: &[String; 3],
        entities: &BTreeMap<&str, u32>,
        relations: &BTreeMap<&str, u32>,
    ) -> Option<Self> {
        let head = Head::parse(head, |name| entities.get(name).copied())?;
        let relation = *relations.get(relation.as_str())?;
        Some(Self { head, relation, tail: *entities.get(tail.as_str())? })
    }
}

/// Each name's index in its list.
pub(crate) fn indices(names: &[String]) -> BTreeMap<&str, u32> {
    names.iter().map(String::as_str).zip(0..).collect()
}

/// What RotatE trains on.
pub(crate) struct TripletSet {
    pub(crate) entities: Vec<String>,
    pub(crate) relations: Vec<String>,
    /// With how often each was seen.
    pub(crate) train: Vec<(Triplet, u32)>,
    pub(crate) valid: Vec<Triplet>,
}

/// Where a folder has one of [`SPLIT_FILES`]. A spreadsheet may have saved it as `.tsv` or `.csv`.
/// A workbook is found too, so that its reader can say how to save it.
pub(crate) fn split_file(folder: &Path, name: &str) -> PathBuf {
    let path = folder.join(name);
    let mut candidates =
        ["txt", "tsv", "csv", "xlsx"].into_iter().map(|ending| path.with_extension(ending));
    candidates.find(|candidate| candidate.exists()).unwrap_or(path)
}

/// The named triplets of a folder. Only `train.txt` must be there.
pub(crate) struct Splits {
    pub(crate) train: Vec<[String; 3]>,
    pub(crate) valid: Vec<[String; 3]>,
    pub(crate) test: Vec<[String; 3]>,
}

impl Splits {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let paths = SPLIT_FILES.map(|name| split_file(folder, name));
        let optional = |path: &Path| {
            if path.exists() { read_triplets(path) } else { Ok(TripletFile::default()) }
        };
        let files = [read_triplets(&paths[0])?, optional(&paths[1])?, optional(&paths[2])?];
        if files[0].triplets.is_empty() {
            let problem = "there are no triplets; write head<TAB>relation<TAB>tail";
            return Err(Error::in_file(&paths[0], problem));
        }
        let is_reordered =
            |file: &TripletFile| file.columns.is_some_and(|order| !order.is_sorted());
        let lacks_header = |file: &TripletFile| file.columns.is_none() && !file.triplets.is_empty();
        if let Some(reordered) = files.iter().position(is_reordered)
            && let Some(bare) = files.iter().position(lacks_header)
        {
            let problem = format!(
                "this file has no header, but that of {} gives the columns another order than \
                 head, relation and tail; give each file a header",
                paths[reordered].display()
            );
            return Err(Error::in_file(&paths[bare], problem));
        }
        let [train, valid, test] = files.map(|file| file.triplets);
        Ok(Self { train, valid, test })
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = &[String; 3]> {
        self.train.iter().chain(&self.valid).chain(&self.test)
    }

    /// Indexes the names in sorted order. Test triplets add only their names, for ranking.
    pub(crate) fn numbered(&self) -> TripletSet {
        let (mut entities, mut relations) = (BTreeSet::new(), BTreeSet::new());
        for [head, relation, tail] in self.all() {
            Head::parse(head, |name| {
                entities.insert(name.to_owned());
                Some(0)
            });
            entities.insert(tail.clone());
            relations.insert(relation.clone());
        }
        let (entities, relations) = (Vec::from_iter(entities), Vec::from_iter(relations));
        let (entity_numbers, relation_numbers) = (indices(&entities), indices(&relations));
        let parse = |names| Triplet::parse(names, &entity_numbers, &relation_numbers);
        let train = self.train.iter().filter_map(parse).map(|triplet| (triplet, 1)).collect();
        let valid = self.valid.iter().filter_map(parse).collect();
        TripletSet { entities, relations, train, valid }
    }
}
