//! Cuts the writer's answers to plain clauses, and keeps those that their clips support.

use base::Result;
use english::editing::{Parsed, mended};
use english::grammar::is_function_word;
use nn::kernels::dot;

use super::Description;
use crate::inputs::built_in_parser;

const LONGEST: usize = 14;
/// A sentence must suit its own clip better than this share of the others.
const LEAST_RANK: f32 = 0.8;
/// Words for the picture itself, and the verbs with which the writer goes on to its content.
const PICTURES: [&str; 7] = ["image", "picture", "photo", "photograph", "scene", "video", "view"];
const LEAD_INS: [&str; 7] =
    ["shows", "depicts", "features", "captures", "displays", "showcases", "of"];
/// From one of these words on, the writer guesses or comments.
const ASIDES: [&str; 9] =
    ["which", "that", "possibly", "likely", "as", "where", "while", "appears", "seems"];

/// For each description, its clause at the length that best suits its clip, and at its shortest.
/// `embed` gives the unit vectors of sentences, each of this `width`.
pub(super) fn checked(
    described: &[Description],
    width: usize,
    embed: impl FnOnce(&[String]) -> Result<Vec<f32>>,
) -> Result<Vec<String>> {
    let lengths = Vec::from_iter(described.iter().map(|own| lengths(&own.text)));
    let vectors = embed(&lengths.concat())?;
    let (mut vectors, mut kept) = (vectors.chunks_exact(width), Vec::new());
    for (own, lengths) in described.iter().zip(lengths) {
        let vectors = Vec::from_iter(vectors.by_ref().take(lengths.len()));
        let is_supported = |&index: &usize| {
            let cosine = |clip: &Description| dot(&clip.frame, vectors[index]);
            let beaten = described.iter().filter(|other| cosine(other) <= cosine(own)).count();
            beaten as f32 >= LEAST_RANK * described.len() as f32
        };
        let supported = Vec::from_iter((0..lengths.len()).filter(is_supported));
        let cosine = |index: usize| dot(&own.frame, vectors[index]);
        let best = supported.iter().max_by(|a, b| cosine(**a).total_cmp(&cosine(**b)));
        let mut chosen = Vec::from_iter(best.into_iter().chain(supported.last()));
        chosen.dedup();
        kept.extend(chosen.into_iter().map(|&index| lengths[index].clone()));
    }
    Ok(kept)
}

/// An answer's clause, and then the same without its last prepositional phrase or clause, in turn.
fn lengths(answer: &str) -> Vec<String> {
    let shorter = |sentence: &String| {
        let (parsed, count) =
            (Parsed::new(sentence, built_in_parser()), sentence.split(' ').count());
        let last = parsed.details().into_iter().filter(|detail| detail.end == count);
        Some(parsed.without(last.max_by_key(|detail| detail.start)?))
    };
    let all = std::iter::successors(clause(answer), shorter);
    all.filter(|sentence| (3..=LONGEST).contains(&sentence.split(' ').count())).collect()
}

fn clause(answer: &str) -> Option<String> {
    let is_about_picture = |part: &&str| {
        let words = metrics::tokenize(part);
        words.len() <= 4 && words.last().is_some_and(|word| PICTURES.contains(&word.as_str()))
    };
    let mut parts = answer.split([',', ';', ':', '(', '"']).skip_while(is_about_picture);
    let mut words = metrics::tokenize(parts.next()?);
    // The comma of "in a dark, narrow room" ends no clause.
    while let [.., before, last] = &words[..]
        && ["a", "an"].contains(&before.as_str())
        && built_in_parser().usual_tag(last) == Some("ADJ")
    {
        words.extend(metrics::tokenize(parts.find(|part| !part.trim().is_empty())?));
    }
    let mut words = Vec::from_iter(words.iter().map(String::as_str));
    let is_lead_in = |pair: &[&str]| PICTURES.contains(&pair[0]) && LEAD_INS.contains(&pair[1]);
    while let Some(start) = words.windows(2).take(4).position(is_lead_in) {
        words.drain(..start + 2);
    }
    words.truncate(words.iter().position(|word| ASIDES.contains(word)).unwrap_or(words.len()));
    while words.pop_if(|word| is_function_word(word) && !["up", "down"].contains(word)).is_some() {}
    if words.is_empty() || words.contains(&"topic") {
        return None;
    }
    let sentence = mended(&words.join(" "), built_in_parser());
    let has_verb = Parsed::new(&sentence, built_in_parser()).subject_word().is_some()
        || sentence.split(' ').any(|word| ["is", "are"].contains(&word));
    let is_one = ["a", "an"].contains(&words[0]);
    has_verb.then(|| sentence.clone()).or(is_one.then(|| format!("there is {sentence}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_cut_to_plain_clauses() {
        for (answer, plain) in [
            (
                " The image shows a man chopping wood, possibly for a fire.",
                "a man is chopping wood",
            ),
            ("In the picture, the woman is singing while", "a woman is singing"),
            (
                "A man is sitting in a dark, narrow room, alone.",
                "a man is sitting in a dark narrow room",
            ),
            ("An aerial view of a harbor with boats.", "there is a harbor with boats"),
        ] {
            assert_eq!(clause(answer).unwrap(), plain);
        }
        assert_eq!(["The topic is dancing.", "", "Yes."].map(clause), [None, None, None]);
    }

    #[test]
    fn a_phrase_or_a_sentence_that_its_clip_does_not_support_is_dropped() {
        let described = [
            ("A dog is running on a beach.", [1.0, 0.0, 0.0]),
            ("A cat is sleeping on a beach.", [0.0, 0.8, 0.6]),
            ("A dog is barking.", [0.0, 0.0, 1.0]),
        ];
        let described =
            described.map(|(text, frame)| Description { text: text.into(), frame: frame.into() });
        let embed = |texts: &[String]| {
            let vector =
                |text: &String| ["dog", "cat", "beach"].map(|word| f32::from(text.contains(word)));
            Ok(nn::kernels::unit_length(texts.iter().flat_map(vector).collect(), 3))
        };
        let expected = ["a dog is running", "a cat is sleeping on a beach", "a cat is sleeping"];
        assert_eq!(checked(&described, 3, embed).unwrap(), expected);
    }
}
