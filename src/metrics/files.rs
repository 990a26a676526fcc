//! Scores two files, which may name the same clips in different ways.

use std::path::Path;

use super::{ScoreOptions, Scores, score};
use crate::Result;
use crate::data::ids::{IdIndex, Timing};
use crate::data::{CaptionList, Split};

impl Scores {
    /// Reads two files, in any form of [`read_captions`](crate::read_captions), and [`score`]s them.
    /// A clip may go by its file's name in one and by its id or number in the other. If the
    /// references have splits, those of which no clip has a caption are left out.
    ///
    /// # Errors
    ///
    /// Those of [`score`], or if a file cannot be read or its ids are ambiguous.
    pub fn of_files(hypotheses: &Path, references: &Path, options: &ScoreOptions) -> Result<Self> {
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
            notes.extend((!others.is_empty()).then(|| {
                format!(
                    "Left out the references of {} clips in splits that have no caption.",
                    others.len()
                )
            }));
        }
        let mut scores = score(&hypotheses, &references.captions, options)?;
        scores.notes.splice(..0, notes);
        Ok(scores)
    }
}

/// Respells the file that knows more of its clips in the way of the other.
fn agree_on_ids(hypotheses: &mut CaptionList, references: &mut CaptionList) -> Result<()> {
    // COCO results give only an image's number, which must not be taken for a file's name.
    if hypotheses.records.rows.iter().all(|row| row.clip.alias.as_ref() == Some(&row.clip.id)) {
        references.change(|records| {
            for clip in records.rows.iter_mut().map(|row| &mut row.clip) {
                clip.id = clip.alias.take().unwrap_or(std::mem::take(&mut clip.id));
            }
        });
    }
    let knows_more = |list: &CaptionList| {
        list.records.rows.iter().any(|row| {
            row.clip.alias.as_ref().is_some_and(|alias| *alias != row.clip.id)
                || matches!(row.clip.timing, Some(Timing::Frames { .. }))
        })
    };
    let (fixed, respelt) = match knows_more(hypotheses) && !knows_more(references) {
        true => (references, hypotheses),
        false => (hypotheses, references),
    };
    let ids = Vec::from_iter(fixed.captions.keys().cloned());
    respelt.respell(&IdIndex::new(&ids), &ids)
}
