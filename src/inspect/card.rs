//! The model card of a packed run: what it learnt from, how well it did, and its sources' terms.

use std::collections::BTreeSet;
use std::path::Path;

use base::Result;

use super::text::counted;
use super::{ClassTable, kept_iteration};
use crate::encoders::{is_model_name, licence};
use crate::job::{IterationSummary, containment, storage};
use crate::knowledge::Sources;
use crate::model::CaptionModel;
use crate::run::{CARD_FILE, ClipHistory, History, LanguageFolder, begun_with};
use crate::transfer::Route;

const USAGE: &str = r#"## Use

With capsprout installed, and this folder as `captioner`:

```sh
capsprout caption captioner new.mp4 --format jsonl
```

```python
import capsprout

rows = capsprout.Model.load("captioner").caption(["new.mp4"])
```
"#;
const LIMITS: &str = "## Limits

- Captions are short, and name little but what the training sentences and labels do. Some have a false detail.
- Clips unlike the training clips get a vague or a wrong caption. Read the `confidence` of each.
- Words for people are guesses from their looks. `--set captioner.neutral_people=true` leaves them out.
";

/// Markdown in the form of the Hugging Face hub. A packed run has no records, and keeps its card.
pub(crate) fn model_card(run: &Path, model: &CaptionModel) -> Result<String> {
    let history = History::open(run)?;
    let iterations = history.progress()?.iterations;
    if iterations.is_empty() && run.join(CARD_FILE).exists() {
        containment::check(run, |name| name == CARD_FILE)?;
        return storage::read_text(&run.join(CARD_FILE));
    }
    let kept = kept_iteration(&iterations);
    let classes = ClassTable::of(&history, kept)?;
    let own = model.settings.captioner.language.clone();
    let languages = Vec::from_iter(
        [own].into_iter().chain(LanguageFolder::all(run)).map(|own| own.to_string()),
    );
    let models = pretrained_models(run, model)?;
    let quoted =
        |names: &mut dyn Iterator<Item = &String>| serde_json::Value::from_iter(names.cloned());
    let header = format!(
        "---\nlibrary_name: capsprout\npipeline_tag: video-text-to-text\ntags: [video-captioning]\n\
         language: {}\nbase_model: {}\nlicense: other\n---\n",
        quoted(&mut languages.iter()),
        quoted(&mut models.iter().filter(|name| is_model_name(name))),
    );
    let version = env!("CARGO_PKG_VERSION");
    let title = format!(
        "# A video captioner\n\nPacked by capsprout {version}. It captions in {}.\n",
        languages.join(", ")
    );
    let summary = iterations.iter().find(|summary| summary.iteration == kept);
    let sections = [
        header,
        title,
        USAGE.into(),
        data(&history, kept, model)?,
        quality(run, summary, classes.as_ref())?,
        class_list(model, classes.as_ref()),
        LIMITS.into(),
        terms(&models),
    ];
    Ok(Vec::from_iter(sections.into_iter().filter(|text| !text.is_empty())).join("\n"))
}

/// Users' text stays text in Markdown, and in a cell.
fn escaped(text: &str) -> String {
    let of_letter = |letter: char| match letter {
        _ if letter.is_control() => " ".into(),
        _ if letter.is_ascii_punctuation() && !"-,'".contains(letter) => format!("\\{letter}"),
        _ => String::from(letter),
    };
    text.chars().map(of_letter).collect()
}

fn pretrained_models(run: &Path, model: &CaptionModel) -> Result<BTreeSet<String>> {
    let kinds = model.metadata.streams.iter().map(|kind| kind.model.clone());
    let streams = kinds.chain(model.metadata.centring.streams());
    let mut all =
        BTreeSet::from_iter(streams.filter_map(|stream| stream.pretrained().map(String::from)));
    all.insert(model.metadata.backbone.name.clone());
    for language in LanguageFolder::all(run) {
        let metadata = LanguageFolder::new(run, &language).metadata()?;
        all.extend(metadata.text_encoder);
        all.extend(Some(metadata.settings.translator.model).filter(|name| licence(name).is_some()));
    }
    all.retain(|name| !name.starts_with("capsprout/"));
    Ok(all)
}

fn data(history: &History, kept: usize, model: &CaptionModel) -> Result<String> {
    let stored = Vec::from_iter(history.stored(kept).pop());
    let has_labels =
        |clip: ClipHistory| Some(clip.last().written_labels.len() + clip.last().labels.len() > 0);
    let clips = history.stories(&stored, |_| true, has_labels)?;
    let labelled = clips.iter().filter(|&&has_labels| has_labels).count();
    let (inputs, sources) = (begun_with(&history.path)?, Sources::load(&history.model())?);
    let has = |role: &str| inputs.keys().any(|own| own.contains(role));
    let origin = match (has("corpus"), has("captions")) {
        (true, _) => "the corpus that its trainer chose",
        (_, true) => "the training captions",
        _ => "capsprout's own corpus, which is model-written",
    };
    let mut lines = Vec::from_iter((!clips.is_empty()).then(|| {
        format!(
            "- {}, of which {labelled} have labels and {} have captions.",
            counted(clips.len(), "clip"),
            clips.len() - labelled
        )
    }));
    lines.push(format!(
        "- {}, from {origin}. Of those, {} were made from the classes' names, and a model wrote {} from the clips.",
        counted(model.corpus.sentences.len(), "sentence"),
        sources.templates.len(),
        sources.written.len()
    ));
    Ok(format!(
        "## Training data\n\n{}\n- **To be completed:** where the clips and the sentences are from.\n",
        lines.join("\n")
    ))
}

fn quality(
    run: &Path,
    kept: Option<&IterationSummary>,
    classes: Option<&ClassTable>,
) -> Result<String> {
    let mut lines = Vec::new();
    lines.extend(classes.map(|table| {
        format!("- {} Each was classified by a classifier that had not seen it.", table.headline())
    }));
    lines.extend(kept.and_then(|kept| kept.validation_cider).map(|cider| {
        format!("- CIDEr is {cider:.1} on the validation references, which also chose the iteration to keep.")
    }));
    for language in LanguageFolder::all(run) {
        let metadata = LanguageFolder::new(run, &language).metadata()?;
        let route = usize::from(metadata.route == Route::Pipeline);
        lines.extend(metadata.fidelity[route].map(|own| {
            format!("- In {language}, beside its own captions of {} clips: {own}.", own.clips)
        }));
        lines.extend(
            metadata
                .validation
                .map(|own| format!("- In {language}, validation CIDEr is {:.1}.", own[route])),
        );
    }
    if lines.is_empty() {
        lines.push(
            "It has not been measured: the run had neither classes nor validation references."
                .into(),
        );
    }
    Ok(format!("## Measured quality\n\n{}\n", lines.join("\n")))
}

fn class_list(model: &CaptionModel, table: Option<&ClassTable>) -> String {
    let Some(classes) = &model.classes else { return String::new() };
    let shares = table.map(ClassTable::shares).unwrap_or_default();
    let row = |class: u32| {
        let label = classes.label(class);
        let figures =
            shares.get(label).map_or("|".into(), |(clips, share)| format!("{clips} | {share:.0}%"));
        format!("| {} | {figures} |\n", escaped(label))
    };
    let rows = String::from_iter((0..classes.len() as u32).map(row));
    format!(
        "## Classes\n\n| Class | Held-out clips | Captions that name it |\n|---|---|---|\n{rows}"
    )
}

fn terms(models: &BTreeSet<String>) -> String {
    let row = |name: &String| {
        format!(
            "| {} | Not included | {} |\n",
            escaped(name),
            licence(name).unwrap_or("See its own page")
        )
    };
    format!(
        "## Terms of its sources\n\nA model carries the terms of its training data. Set `license` above to match.\n\n\
         | Source | In this folder | Terms |\n|---|---|---|\n\
         | The clips, labels and captions | The weights learnt from them, and the labels' names | **To be completed** |\n\
         | A corpus, captions or text in another language from its trainer | The sentences themselves | **To be completed** |\n\
         | capsprout's corpus and class phrases | Whatever the run used | MIT or Apache-2.0 |\n\
         | capsprout's parser, trained on Universal Dependencies' English Web Treebank | Not included; it parsed the sentences | CC BY-SA 4.0 |\n{}",
        String::from_iter(models.iter().map(row))
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_makes_no_markup_and_no_cell() {
        assert_eq!(super::escaped("<b>a|b\n[c](d)"), r"\<b\>a\|b \[c\]\(d\)");
    }
}
