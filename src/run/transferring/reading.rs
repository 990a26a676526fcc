//! The texts and references of a transfer.

use std::path::{Path, PathBuf};

use base::{Error, Result, examples, quoted};
use english::language::Language;
use english::language::detection::{EnglishCheck, is_swapped};
use metrics::words_of;
use rayon::prelude::*;

use super::TransferInputs;
use super::sources::by_row;
use crate::encoders::features::FeatureStore;
use crate::inputs::{Split, built_in_parser, read_parallel, read_sentences};
use crate::job::Events;
use crate::model::CaptionModel;
use crate::refine::Validation;
use crate::transfer::Texts;

/// The files' languages are detected from this many evenly spaced pairs.
const SAMPLED_PAIRS: usize = 2000;
/// Fewer sentences may pass for English in any language.
const ENOUGH_TO_TELL: usize = 100;

pub(super) fn read_texts(
    inputs: &TransferInputs,
    model: &CaptionModel,
    target: &Language,
    events: &mut Events,
) -> Result<Texts> {
    let (mut texts, pivot) = (Texts::default(), &model.settings.captioner.language);
    if let Some(paths @ [first, second]) = &inputs.parallel {
        let parallel = read_parallel([first, second])?;
        check_languages(paths, &parallel.pairs, model, target)?;
        if let Some(line) = parallel.one_sided.first() {
            let count = parallel.one_sided.len();
            events.warn(format!("left out {count} lines of the parallel text that are blank on one side, the first being line {line}"));
        }
        let tidy = |pair: &[String; 2]| [words_of(&pair[0], pivot), target.tidy(&pair[1])];
        texts.pairs = parallel.pairs.par_iter().map(tidy).collect();
    }
    if let Some(path) = &inputs.target_text {
        let sentences =
            read_sentences(path)?.into_iter().filter(|text| text.contains(char::is_alphanumeric));
        texts.unpaired = sentences.map(|text| target.tidy(&text)).collect();
        let sample =
            texts.unpaired.iter().step_by(texts.unpaired.len().div_ceil(SAMPLED_PAIRS).max(1));
        let mut check = EnglishCheck::new(&|word| built_in_parser().knows(word));
        sample.for_each(|line| check.add(line));
        if texts.unpaired.is_empty()
            || (pivot.is_english()
                && texts.unpaired.len() >= ENOUGH_TO_TELL
                && check.foreign_example().is_none())
        {
            return Err(Error::in_file(
                path,
                format!("this text is English or empty; give sentences in {target}"),
            ));
        }
    }
    let (pairs, unpaired) = (texts.pairs.len(), texts.unpaired.len());
    if pairs + unpaired > 0 {
        events.note(format!(
            "learning {target} from {pairs} pairs and {unpaired} unpaired sentences"
        ));
    }
    Ok(texts)
}

/// The first file must be in the run's language.
fn check_languages(
    paths: &[PathBuf; 2],
    pairs: &[[String; 2]],
    model: &CaptionModel,
    target: &Language,
) -> Result<()> {
    let pivot = &model.settings.captioner.language;
    let sample = || pairs.iter().step_by(pairs.len().div_ceil(SAMPLED_PAIRS).max(1));
    let sides =
        [0, 1].map(|side| Vec::from_iter(sample().map(|pair| pivot.segmented(&pair[side]))));
    let foreign = sides.each_ref().map(|side| {
        let mut check = EnglishCheck::new(&|word| built_in_parser().knows(word));
        side.iter().for_each(|line| check.add(line));
        check.foreign_example().map(quoted)
    });
    let [first, second] = paths.each_ref().map(|path| path.display());
    let english_is_second = pivot.is_english() && matches!(foreign, [Some(_), None]);
    if english_is_second || is_swapped(&sides[0], &sides[1], &model.corpus.sentences) {
        return Err(Error::Invalid(format!(
            "the parallel files are swapped: {second} is in the run's language ({pivot}), and \
             {first} is not; give --parallel {second} {first}"
        )));
    }
    match &foreign[0] {
        Some(example) if pivot.is_english() => Err(Error::in_file(
            &paths[0],
            format!(
                "this text is not English (from about {example}); give --parallel an English file, \
                 and then its translation into {target}"
            ),
        )),
        _ => Ok(()),
    }
}

pub(super) fn read_validation(
    path: &Path,
    store: &FeatureStore,
    training: &[usize],
    events: &mut Events,
) -> Result<Validation> {
    let (found, unknown) = by_row(path, Split::Validation, store)?;
    if !unknown.is_empty() {
        let (count, ids) = (unknown.len(), examples(&unknown));
        events.warn(format!("{}: {count} clips have no features ({ids})", path.display()));
    }
    let shared = training.iter().filter(|row| found.contains_key(row)).count();
    if shared > 0 {
        events.warn(format!(
            "{}: {shared} of these clips were trained on, so their scores will flatter",
            path.display()
        ));
    }
    if found.len() < 2 {
        let problem = "CIDEr needs the references of at least two clips; add more";
        return Err(Error::in_file(path, problem));
    }
    let (rows, references) = found.into_iter().unzip();
    Ok(Validation { rows, references })
}
