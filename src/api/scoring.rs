//! Scores captions whose ids may be spelt differently from their references' ids.

use std::collections::BTreeMap;
use std::path::Path;

use base::Result;
use metrics::{ScoreOptions, Scores};

use crate::inputs::ids::{IdIndex, Timing, split_stretch_id, without_media_ending};
use crate::inputs::{CaptionList, Split, built_in_parser};

/// Scores each clip's caption against its references. Both are raw text, keyed by clip id.
///
/// # Errors
///
/// If an id is on one side only (unless [`ScoreOptions::allow_missing`]), no clip is left, a
/// sentence has over 4,000 characters, or a folder in `options` lacks its files.
pub fn score(
    hypotheses: &BTreeMap<String, String>,
    references: &BTreeMap<String, Vec<String>>,
    options: &ScoreOptions,
) -> Result<Scores> {
    let respelt = respelt(hypotheses, references);
    let references = references.iter().map(|(id, list)| {
        (respelt.get(id.as_str()).map_or(id.clone(), |&id| id.into()), list.clone())
    });
    metrics::score(hypotheses, &references.collect(), options, built_in_parser)
}

/// Reads two files, in any form of [`read_captions`](crate::read_captions), and [`score`]s them.
/// A clip may go by its file's name in one and by its id or number in the other. If the
/// references have splits, those of which no clip has a caption are left out.
///
/// # Errors
///
/// Those of [`score`], or if a file cannot be read or its ids are ambiguous.
pub fn score_files(hypotheses: &Path, references: &Path, options: &ScoreOptions) -> Result<Scores> {
    let (mut hypotheses, mut references) =
        (CaptionList::read(hypotheses)?, CaptionList::read(references)?);
    agree_on_ids(&mut hypotheses, &mut references)?;
    let mut notes = Vec::new();
    for records in [&hypotheses.records, &references.records] {
        let said = records.notes.iter().chain(&records.warnings);
        notes.extend(said.map(|note| format!("{}: {note}.", records.path.display())));
    }
    let hypotheses = hypotheses.one_each()?;
    let rows = references.records.rows.iter();
    let scored = rows.filter(|row| hypotheses.contains_key(&row.clip.key()));
    let scored: Vec<Option<Split>> = scored.map(|row| row.split).collect();
    let scored = [Split::Train, Split::Validation, Split::Test]
        .map(|part| Some(part).filter(|_| scored.contains(&Some(part))));
    if scored.iter().any(Option::is_some) {
        let others = references.change(|records| {
            records.rows.retain(|row| row.split.is_none() || scored.contains(&row.split))
        });
        if let count @ 1.. = others.len() {
            let clips = format!("{count} clips in splits that have no caption");
            notes.push(format!("Left out the references of {clips}."));
        }
    }
    let mut scores = score(&hypotheses, &references.captions, options)?;
    scores.notes.splice(..0, notes);
    Ok(scores)
}

/// Rewrites one file's ids in the other's form. The references are rewritten, unless only the
/// hypotheses have aliases or frame ranges to match by.
fn agree_on_ids(hypotheses: &mut CaptionList, references: &mut CaptionList) -> Result<()> {
    // COCO results give only an image's number, which must not be taken for a file's name.
    if hypotheses.records.rows.iter().all(|row| row.clip.alias.as_ref() == Some(&row.clip.id)) {
        references.change(|records| {
            for clip in records.rows.iter_mut().map(|row| &mut row.clip) {
                clip.id = clip.alias.take().unwrap_or(std::mem::take(&mut clip.id));
            }
        });
    }
    let has_aliases = |list: &CaptionList| {
        list.records.rows.iter().any(|row| {
            row.clip.alias.as_ref().is_some_and(|alias| *alias != row.clip.id)
                || matches!(row.clip.timing, Some(Timing::Frames { .. }))
        })
    };
    let (fixed, respelt) = match has_aliases(hypotheses) && !has_aliases(references) {
        true => (references, hypotheses),
        false => (hypotheses, references),
    };
    let ids = Vec::from_iter(fixed.captions.keys().cloned());
    respelt.respell(&IdIndex::new(&ids), &ids)
}

/// For each reference's id that no caption has, the one caption's id that differs only by a
/// file's ending or in how times are written, as `clip@1-2` from `clip.avi@1.0-2.0`.
fn respelt<'a>(
    hypotheses: &'a BTreeMap<String, String>,
    references: &'a BTreeMap<String, Vec<String>>,
) -> BTreeMap<&'a str, &'a str> {
    let mut unmatched: BTreeMap<_, [Vec<&str>; 2]> = BTreeMap::new();
    let of_references =
        references.keys().filter(|&id| !hypotheses.contains_key(id)).map(|id| (0, id));
    let of_hypotheses =
        hypotheses.keys().filter(|&id| !references.contains_key(id)).map(|id| (1, id));
    for (side, id) in of_references.chain(of_hypotheses) {
        let (file, timing) = split_stretch_id(id).unzip();
        let clip = (without_media_ending(file.unwrap_or(id)), timing);
        unmatched.entry(clip).or_default()[side].push(id);
    }
    let pairs = unmatched.into_values().filter(|sides| sides.iter().all(|ids| ids.len() == 1));
    pairs.map(|[references, hypotheses]| (references[0], hypotheses[0])).collect()
}
