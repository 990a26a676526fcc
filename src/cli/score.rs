//! `capsprout score`

use std::io::Write;
use std::path::PathBuf;

use capsprout::{SceneGraphScores, ScoreOptions, Specificity, read_sentences};
use clap::Args;

use super::{progress, write_json};

#[derive(Args)]
pub(super) struct Score {
    /// One caption for each clip
    hyps: PathBuf,
    /// The references of the same clips
    refs: PathBuf,
    /// The captions' language, as de, fr, it or zh
    #[arg(long, value_name = "LANG", default_value = "en")]
    language: String,
    /// A METEOR 1.5 or pycocoevalcap folder, for the METEOR that papers report
    #[arg(long, value_name = "DIR")]
    meteor_data: Option<PathBuf>,
    /// WordNet 3.0's folder [default: $WNSEARCHDIR, then /usr/share/wordnet]
    #[arg(long, value_name = "DIR")]
    wordnet: Option<PathBuf>,
    /// Score only the clips that have both a caption and references
    #[arg(long)]
    allow_missing: bool,
    /// Take CIDEr's document frequencies from these sentences
    #[arg(long, value_name = "FILE")]
    frequencies_from: Option<PathBuf>,
    /// Also compare the objects, attributes, relations and colours that English captions name
    #[arg(long)]
    scene_graph: bool,
    /// Print the scores as JSON
    #[arg(long)]
    json: bool,
}

impl Score {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        let mut options = ScoreOptions::default();
        (options.meteor_data, options.wordnet, options.allow_missing) =
            (self.meteor_data, self.wordnet, self.allow_missing);
        (options.language, options.scene_graph) = (Some(self.language), self.scene_graph);
        options.frequencies_from =
            self.frequencies_from.map(|path| read_sentences(&path)).transpose()?;
        let scores = capsprout::score_files(&self.hyps, &self.refs, &options)?;
        scores.notes.iter().for_each(|note| progress::say(&format!("note: {note}")));
        if self.json {
            return write_json(out, &scores);
        }
        let rows = [
            ("BLEU-1", scores.bleu1),
            ("BLEU-2", scores.bleu2),
            ("BLEU-3", scores.bleu3),
            ("BLEU-4", scores.bleu4),
            ("METEOR", scores.meteor),
            ("ROUGE-L", scores.rouge_l),
            ("CIDEr", scores.cider),
        ];
        rows.iter().try_for_each(|(name, score)| writeln!(out, "{name:<8}{score:>7.2}"))?;
        let Specificity { top1, top10, .. } = scores.specificity;
        writeln!(
            out,
            "Specific{top1:>7.2} (find their own clip first; {top10:.2} in the top ten)"
        )?;
        if let Some(SceneGraphScores { all, objects, attributes, relations, colours, .. }) =
            scores.scene_graph
        {
            writeln!(
                out,
                "Scene F {all:>7.2} (objects {objects:.2}, attributes {attributes:.2}, relations {relations:.2}, colours {colours:.2})"
            )?;
        }
        Ok(())
    }
}
