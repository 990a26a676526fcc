//! Pairs each caption with its references, and refuses what cannot be scored.

use std::collections::BTreeMap;

use base::{Error, Result, examples};
use english::language::Language;
use rayon::prelude::*;

use super::ngrams::Clip;
use super::tokens_of;

/// Aligning two sentences takes time proportional to the product of their lengths.
const MAX_CHARACTERS: usize = 4_000;

/// The clips that have both a caption and references, tokenized, in the order of their ids.
pub(super) struct Pairing<'a> {
    pub(super) ids: Vec<&'a str>,
    pub(super) clips: Vec<Clip<Vec<String>>>,
    pub(super) notes: Vec<String>,
}

pub(super) fn pair<'a>(
    hypotheses: &'a BTreeMap<String, String>,
    references: &'a BTreeMap<String, Vec<String>>,
    language: &Language,
    allow_missing: bool,
) -> Result<Pairing<'a>> {
    let (ids, unreferenced): (Vec<&str>, Vec<&str>) = (hypotheses.keys().map(String::as_str))
        .partition(|&id| references.get(id).is_some_and(|list| !list.is_empty()));
    let uncaptioned: Vec<&str> =
        references.keys().map(String::as_str).filter(|&id| !hypotheses.contains_key(id)).collect();
    let missing = [
        describe(&unreferenced, "with a caption but no references"),
        describe(&uncaptioned, "with references but no caption"),
    ];
    let missing = missing.into_iter().flatten().collect::<Vec<_>>().join(" and ");
    let refuse = |problem: String| Err(Error::Invalid(problem));
    if ids.is_empty() && missing.is_empty() {
        return refuse("there are no captions to score".into());
    } else if ids.is_empty() {
        return refuse(format!(
            "no clip has both a caption and references, so even --allow-missing leaves nothing to \
             score: found {missing}; use the same ids in both files"
        ));
    } else if !missing.is_empty() && !allow_missing {
        let advice = format!("pass --allow-missing to score only the {}", count_clips(ids.len()));
        return refuse(format!("found {missing}; {advice} with both"));
    }

    let clip =
        |id| Clip { hypothesis: &hypotheses[id], references: Vec::from_iter(&references[id]) };
    let texts: Vec<Clip<&String>> = ids.iter().copied().map(clip).collect();
    let too_long = ids_where(&ids, &texts, |clip| {
        clip.sentences().any(|text| text.chars().count() > MAX_CHARACTERS)
    });
    if let Some(clips) = describe(&too_long, "with a caption or reference that is too long") {
        let limit = format!("the limit is {MAX_CHARACTERS} characters");
        return refuse(format!("found {clips}; {limit}, so split or shorten it"));
    }
    let clips: Vec<_> =
        texts.par_iter().map(|clip| clip.map(|text| tokens_of(text, language))).collect();
    let wordless = ids_where(&ids, &clips, |clip| clip.hypothesis.is_empty());
    let blank = ids_where(&ids, &clips, |clip| clip.references.iter().any(Vec::is_empty));
    let is_han = |text: &&String| {
        2 * text.chars().filter(|letter| ('\u{4e00}'..='\u{9fff}').contains(letter)).count()
            > text.chars().count()
    };
    let looks_chinese =
        2 * texts.iter().filter(|clip| clip.references.iter().all(is_han)).count() > texts.len();
    let notes = [
        (looks_chinese && !language.is_unspaced()).then(|| {
            "The references look Chinese; pass --language zh to have them cut into words.".into()
        }),
        (!missing.is_empty()).then(|| format!("Left out {missing}.")),
        describe(&wordless, "with no word in the caption").map(|it| format!("Scored 0 for {it}.")),
        describe(&blank, "with a reference that has no word")
            .map(|it| format!("Found {it}; such a reference counts, and lowers CIDEr.")),
    ];
    Ok(Pairing { ids, clips, notes: notes.into_iter().flatten().collect() })
}

fn ids_where<'a, T>(ids: &[&'a str], clips: &[T], test: impl Fn(&T) -> bool) -> Vec<&'a str> {
    ids.iter().zip(clips).filter(|(_, clip)| test(clip)).map(|(&id, _)| id).collect()
}

/// As in `2 clips with no caption ("a", "b")`; `None` if there are none.
fn describe(ids: &[&str], problem: &str) -> Option<String> {
    (!ids.is_empty()).then(|| format!("{} {problem} ({})", count_clips(ids.len()), examples(ids)))
}

fn count_clips(count: usize) -> String {
    format!("{count} clip{}", if count == 1 { "" } else { "s" })
}
