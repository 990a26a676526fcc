//! A reader for WordNet 3.0's database files: senses, hypernyms and base forms.

use std::path::{Path, PathBuf};

use base::{Error, Result};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where Debian's `wordnet-base` puts the database.
const SYSTEM_FOLDER: &str = "/usr/share/wordnet";

/// WordNet's rules of detachment, as (suffix, ending of the base), in the order they are tried.
#[rustfmt::skip]
const DETACHMENT_RULES: [(&str, &str); 18] = [
    // Nouns
    ("s", ""), ("ses", "s"), ("xes", "x"), ("zes", "z"), ("ches", "ch"), ("shes", "sh"),
    ("men", "man"), ("ies", "y"),
    // Verbs
    ("es", "e"), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", ""),
    // Adjectives
    ("er", ""), ("est", ""), ("er", "e"), ("est", "e"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PartOfSpeech {
    Noun,
    Verb,
    Adjective,
    Adverb,
}

impl PartOfSpeech {
    const ALL: [Self; 4] = [Self::Noun, Self::Verb, Self::Adjective, Self::Adverb];

    /// The paths of its index, its synsets and its exception list.
    fn files(self, folder: &Path) -> [PathBuf; 3] {
        let name = ["noun", "verb", "adj", "adv"][self as usize];
        let files = [format!("index.{name}"), format!("data.{name}"), format!("{name}.exc")];
        files.map(|file| folder.join(file))
    }
}

/// One meaning, shared by the words that can have it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Synset {
    pos: PartOfSpeech,
    offset: u32,
}

#[derive(Default)]
pub struct WordNet {
    /// Within a part of speech, the most frequent sense comes first.
    senses: FxHashMap<String, Vec<Synset>>,
    hypernyms: FxHashMap<Synset, Vec<Synset>>,
    irregular_bases: FxHashMap<String, Vec<String>>,
}

impl WordNet {
    /// Reads the named folder, or else `$WNSEARCHDIR` or the system's copy, if there is one.
    pub fn find(named: Option<&Path>) -> Result<Option<Self>> {
        let problem = "holds no WordNet database; name the folder with index.noun and data.noun \
                       (WordNet 3.0's dict/, or the one from Debian's wordnet-base)";
        let folder = match named {
            Some(named) => Some(database_in(named).ok_or_else(|| Error::in_file(named, problem))?),
            None => std::env::var_os("WNSEARCHDIR")
                .and_then(|folder| database_in(Path::new(&folder)))
                .or_else(|| database_in(Path::new(SYSTEM_FOLDER))),
        };
        folder.map(|folder| Self::read(&folder)).transpose()
    }

    fn read(folder: &Path) -> Result<Self> {
        let mut wordnet = Self::default();
        for pos in PartOfSpeech::ALL {
            let [index, data, exceptions] = pos.files(folder);
            read_entries(&index, |line| wordnet.add_lemma(line, pos))?;
            read_entries(&exceptions, |line| wordnet.add_exception(line))?;
            // Adjectives and adverbs have no hypernyms.
            if matches!(pos, PartOfSpeech::Noun | PartOfSpeech::Verb) {
                read_entries(&data, |line| wordnet.add_synset(line, pos))?;
            }
        }
        Ok(wordnet)
    }

    /// `lemma pos synset_count pointer_count pointer... sense_count tagged_count offset...`
    fn add_lemma(&mut self, line: &str, pos: PartOfSpeech) -> Option<()> {
        let mut fields = line.split_ascii_whitespace();
        let senses = self.senses.entry(fields.next()?.to_owned()).or_default();
        let synset_count: u16 = fields.nth(1)?.parse().ok()?;
        let pointer_count: u16 = fields.next()?.parse().ok()?;
        fields.nth(usize::from(pointer_count) + 1)?;
        for _ in 0..synset_count {
            senses.push(Synset { pos, offset: fields.next()?.parse().ok()? });
        }
        Some(())
    }

    /// `offset file type word_count (word id)... pointer_count (symbol offset pos words)...`
    fn add_synset(&mut self, line: &str, pos: PartOfSpeech) -> Option<()> {
        let mut fields = line.split_ascii_whitespace();
        let synset = Synset { pos, offset: fields.next()?.parse().ok()? };
        let word_count = u8::from_str_radix(fields.nth(2)?, 16).ok()?;
        let pointer_count: u16 = fields.nth(2 * usize::from(word_count))?.parse().ok()?;
        for _ in 0..pointer_count {
            let (symbol, target, _) = (fields.next()?, fields.next()?, fields.nth(1)?);
            if matches!(symbol, "@" | "@i") {
                let hypernym = Synset { pos, offset: target.parse().ok()? };
                self.hypernyms.entry(synset).or_default().push(hypernym);
            }
        }
        Some(())
    }

    /// `inflected base...`
    fn add_exception(&mut self, line: &str) -> Option<()> {
        let (inflected, bases) = line.trim_end().split_once(' ')?;
        let known = self.irregular_bases.entry(inflected.to_owned()).or_default();
        known.extend(bases.split_ascii_whitespace().map(str::to_owned));
        Some(())
    }

    /// For each lemma, whether it is a hypernym of another in the list ("animal" of "dog"). Only
    /// first senses are compared: rare senses would make too many words hypernyms.
    pub fn hypernyms_among(&self, lemmas: &[&str], pos: PartOfSpeech) -> Vec<bool> {
        let first_sense = |lemma: &&str| {
            self.synsets(&lemma.replace(' ', "_")).iter().copied().find(|sense| sense.pos == pos)
        };
        let senses: Vec<Option<Synset>> = lemmas.iter().map(first_sense).collect();
        let above: FxHashSet<Synset> =
            senses.iter().flatten().flat_map(|&sense| self.ancestors(sense)).collect();
        senses.iter().map(|sense| sense.is_some_and(|sense| above.contains(&sense))).collect()
    }

    /// Never `start` itself, though WordNet 3.0 has a cycle among its verbs.
    fn ancestors(&self, start: Synset) -> FxHashSet<Synset> {
        let mut found = FxHashSet::default();
        let mut pending = vec![start];
        while let Some(synset) = pending.pop() {
            let parents = self.hypernyms.get(&synset).into_iter().flatten();
            pending.extend(parents.filter(|&&parent| parent != start && found.insert(parent)));
        }
        found
    }

    /// Every sense of a lemma, in any part of speech.
    pub fn synsets(&self, lemma: &str) -> &[Synset] {
        self.senses.get(lemma).map_or(&[], Vec::as_slice)
    }

    /// The word's bases in the exception lists, or else the first lemma that a rule gives.
    pub fn base_forms(&self, word: &str) -> Vec<String> {
        if let Some(bases) = self.irregular_bases.get(word) {
            return bases.clone();
        }
        // "boss" is no plural, nor is "as".
        if word.ends_with("ss") || word.len() <= 2 {
            return Vec::new();
        }
        let detached =
            |(suffix, end): &(&str, &str)| Some(word.strip_suffix(suffix)?.to_owned() + end);
        let bases = DETACHMENT_RULES.iter().filter_map(detached);
        bases.filter(|base| self.senses.contains_key(base)).take(1).collect()
    }
}

fn database_in(folder: &Path) -> Option<PathBuf> {
    [folder.to_owned(), folder.join("dict")].into_iter().find(|it| it.join("index.noun").is_file())
}

/// Passes on each line but the licence's, which are indented. `add` gives `None` for a bad one.
fn read_entries(path: &Path, mut add: impl FnMut(&str) -> Option<()>) -> Result<()> {
    let bytes = std::fs::read(path).map_err(Error::io(path))?;
    for (index, line) in String::from_utf8_lossy(&bytes).lines().enumerate() {
        if !line.is_empty() && !line.starts_with(' ') && add(line).is_none() {
            let problem = "this is not a whole WordNet entry; install WordNet 3.0 again";
            return Err(Error::at_line(path, index + 1, problem));
        }
    }
    Ok(())
}

/// animal > canine > {dog, hound} > hunting dog; "dog" is also, less often, a kind of man.
#[cfg(any(test, feature = "testing"))]
pub fn write_tiny_database(folder: &Path) {
    let nouns = "  1 licence\nanimal n 1 0 1 0 1\ndog n 2 1 @ 2 0 3 6\nhound n 1 1 @ 1 0 3\n\
                     hunting_dog n 1 1 @ 1 0 4\nman n 1 0 1 0 5\n";
    let noun_synsets = "1 03 n 01 animal 0 000 | a\n2 03 n 01 canine 0 001 @ 1 n 0000 | b\n\
                            3 03 n 02 dog 0 hound 0 002 ~ 4 n 0000 @ 2 n 0000 | c\n\
                            4 03 n 01 hunting_dog 0 001 @ 3 n 0000 | d\n5 03 n 01 man 0 000 | e\n\
                            6 03 n 01 dog 1 001 @ 5 n 0000 | f\n";
    let verb_synsets = "1 29 v 01 ride 0 001 @ 2 v 0000 | a\n2 29 v 01 go 0 001 @ 1 v 0000 | b\n";
    for pos in PartOfSpeech::ALL {
        let (index, data, exceptions) = match pos {
            PartOfSpeech::Noun => (nouns, noun_synsets, ""),
            PartOfSpeech::Verb => ("go v 1 0 1 0 2\nride v 1 0 1 0 1\n", verb_synsets, "went go\n"),
            _ => ("", "", ""),
        };
        for (path, text) in pos.files(folder).iter().zip([index, data, exceptions]) {
            std::fs::write(path, text).unwrap();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tiny_wordnet() -> WordNet {
        let folder = tempfile::tempdir().unwrap();
        std::fs::create_dir(folder.path().join("dict")).unwrap();
        write_tiny_database(&folder.path().join("dict"));
        WordNet::find(Some(folder.path())).unwrap().unwrap()
    }

    #[test]
    fn hypernyms_are_transitive_and_follow_first_senses() {
        let wordnet = tiny_wordnet();
        let among = |lemmas| wordnet.hypernyms_among(lemmas, PartOfSpeech::Noun);
        assert_eq!(among(&["dog", "animal", "man", "unknown"]), [false, true, false, false]);
        assert_eq!(among(&["hunting dog", "dog"]), [false, true]);
        assert_eq!(among(&["hound", "dog"]), [false, false]);
    }

    #[test]
    fn a_cycle_does_not_put_a_word_above_itself() {
        assert_eq!(tiny_wordnet().hypernyms_among(&["ride"], PartOfSpeech::Verb), [false]);
    }

    #[test]
    fn base_forms_come_from_exceptions_then_rules() {
        let wordnet = tiny_wordnet();
        for (word, base) in [("went", "go"), ("riding", "ride"), ("dogs", "dog"), ("men", "man")] {
            assert_eq!(wordnet.base_forms(word), [base]);
        }
        assert!(wordnet.base_forms("cats").is_empty());
    }

    #[test]
    fn a_wrong_folder_and_a_damaged_line_are_named() {
        let folder = tempfile::tempdir().unwrap();
        let message = || WordNet::find(Some(folder.path())).err().unwrap().to_string();
        assert!(message().contains("holds no WordNet database"));
        write_tiny_database(folder.path());
        std::fs::write(folder.path().join("data.noun"), "  licence\n1 03 n 01 dog 0 002 @ 2")
            .unwrap();
        assert!(message().contains("data.noun:2: "));
    }
}
