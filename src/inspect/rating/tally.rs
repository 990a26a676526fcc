//! Counts the answers in the files that rating pages saved.

use std::io::Read;
use std::path::PathBuf;

use base::{Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};

use super::{Key, VERSION};
use crate::job::storage;

const MOST_KEY_BYTES: u64 = 64 << 20;

/// What people preferred.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// The names of the two systems' files.
    pub systems: [String; 2],
    /// Which caption reads better.
    pub fluency: Preferences,
    /// Which fits the clip better.
    pub relevance: Preferences,
}

/// The answers to one question.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Preferences {
    /// How often each system was preferred.
    pub wins: [usize; 2],
    /// How often neither was.
    pub ties: usize,
    /// The two-sided sign test of the wins, which takes the answers to be independent.
    pub p_value: f64,
}

impl Preferences {
    /// `is_flipped` says that the second system was on the left.
    fn add(&mut self, answer: Option<Answer>, is_flipped: bool) {
        match answer {
            Some(Answer::Same) => self.ties += 1,
            Some(side) => self.wins[usize::from((side == Answer::Right) ^ is_flipped)] += 1,
            None => {}
        }
    }
}

#[derive(Deserialize)]
struct Saved {
    key: String,
    ratings: Vec<Rating>,
}

#[derive(Deserialize)]
struct Rating {
    clip: String,
    fluency: Option<Answer>,
    relevance: Option<Answer>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Left,
    Same,
    Right,
}

/// Adds up the files that [`rating_page`](crate::rating_page)s of the same two systems saved.
///
/// # Errors
///
/// If a file was not saved by such a page, or compares other systems than the first.
pub fn tally(files: &[PathBuf]) -> Result<Tally> {
    let mut tally = Tally::default();
    for (index, path) in files.iter().enumerate() {
        let Saved { key, ratings } = storage::read_versioned(path, VERSION)?;
        let Key { systems, swapped } =
            unpacked(&key).ok_or_else(|| storage::damaged(path, "its key cannot be read"))?;
        if index == 0 {
            tally.systems.clone_from(&systems);
        }
        let is_reversed = systems != tally.systems;
        if is_reversed && !systems.iter().rev().eq(&tally.systems) {
            let problem =
                "these ratings are of other systems than the first file's; tally them separately";
            return Err(Error::in_file(path, problem));
        }
        for Rating { clip, fluency, relevance } in ratings {
            let unknown = || storage::damaged(path, "it rates a clip that its page did not have");
            let is_flipped = swapped.get(&clip).ok_or_else(unknown)? ^ is_reversed;
            tally.fluency.add(fluency, is_flipped);
            tally.relevance.add(relevance, is_flipped);
        }
    }
    for counts in [&mut tally.fluency, &mut tally.relevance] {
        counts.p_value = sign_test(counts.wins);
    }
    Ok(tally)
}

fn unpacked(key: &str) -> Option<Key> {
    let bytes = BASE64_STANDARD.decode(key).ok()?;
    serde_json::from_reader(flate2::read::GzDecoder::new(&bytes[..]).take(MOST_KEY_BYTES)).ok()
}

/// 2 P(X ≤ the fewer wins) for X ~ Binomial(all wins, ½). Terms are kept as logarithms.
fn sign_test([first, second]: [usize; 2]) -> f64 {
    let all = (first + second) as f64;
    let (mut log_term, mut tail) = (-all * std::f64::consts::LN_2, 0.0);
    for wins in (0..=first.min(second)).map(|wins| wins as f64) {
        tail += log_term.exp();
        log_term += ((all - wins) / (wins + 1.0)).ln();
    }
    (2.0 * tail).min(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_sign_test_is_exact_for_few_and_for_many() {
        assert!((sign_test([9, 1]) - 22.0 / 1024.0).abs() < 1e-12);
        assert_eq!([sign_test([0, 0]), sign_test([5, 5])], [1.0, 1.0]);
        assert!((sign_test([4902, 5098]) - 0.0512).abs() < 1e-3);
    }
}
