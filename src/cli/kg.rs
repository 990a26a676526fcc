//! `capsprout kg`

use std::io::Write;
use std::path::PathBuf;

use capsprout::kg::{self, Answer, Format, Question, Ranking};
use clap::{Subcommand, ValueEnum};

use super::options::{DeviceOption, Overrides};
use super::{progress, write_json};

#[derive(Subcommand)]
pub(super) enum Kg {
    /// Build a corpus's graph, with train.txt, valid.txt and test.txt
    Build {
        /// Files of sentences, plain or parsed, or `shipped`
        #[arg(required = true)]
        corpus: Vec<PathBuf>,
        /// The graph folder
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Train RotatE on a folder's train.txt, keeping the weights that do best on its valid.txt
    Train {
        /// A graph folder
        dir: PathBuf,
        /// The model folder
        #[arg(long, value_name = "MODEL")]
        out: PathBuf,
        #[command(flatten)]
        overrides: Overrides,
        #[command(flatten)]
        device: DeviceOption,
    },
    /// Print filtered MRR and Hits@k on a folder's test.txt
    Eval {
        /// A model folder
        model: PathBuf,
        /// A graph folder
        dir: PathBuf,
        /// Print the figures as JSON
        #[arg(long)]
        json: bool,
    },
    /// Answer a question, such as "what does a man play?"
    Query {
        /// A graph folder, a model folder or a run
        dir: PathBuf,
        /// The question, in English
        #[arg(required_unless_present = "head", conflicts_with_all = ["head", "relation"])]
        question: Option<String>,
        /// Instead of a question: an entity, or a pair such as "man + to play"
        #[arg(long, requires = "relation")]
        head: Option<String>,
        /// With --head: a relation, such as "object" or "in"
        #[arg(long, requires = "head")]
        relation: Option<String>,
        /// How many answers to print
        #[arg(long, value_name = "N", default_value_t = 10)]
        top: usize,
        /// Print the answers as JSON
        #[arg(long)]
        json: bool,
    },
    /// Print a graph in another program's format
    Export {
        /// A graph folder or a run
        dir: PathBuf,
        #[arg(long, value_enum, default_value = "tsv")]
        format: FormatName,
        /// Leave out triplets seen fewer times
        #[arg(long, value_name = "N", default_value_t = 1)]
        min_count: u32,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum FormatName {
    Tsv,
    Dot,
    Graphml,
}

impl Kg {
    pub(super) fn run(self, out: &mut dyn Write) -> anyhow::Result<()> {
        match self {
            Self::Build { corpus, out, overrides } => {
                kg::build(&corpus, &out, &overrides.apply(None)?, progress::reporter())?
            }
            Self::Train { dir, out, overrides, device } => {
                let config = overrides.apply(None)?;
                kg::train(&dir, &out, &config, device.chosen(), progress::reporter())?
            }
            Self::Eval { model, dir, json: true } => write_json(out, &kg::evaluate(&model, &dir)?)?,
            Self::Eval { model, dir, .. } => {
                let Ranking { mrr, hits1, hits3, hits10, .. } = kg::evaluate(&model, &dir)?;
                let rows = [("mrr", mrr), ("hits1", hits1), ("hits3", hits3), ("hits10", hits10)];
                rows.iter().try_for_each(|(name, figure)| writeln!(out, "{name:<7}{figure:.3}"))?;
            }
            Self::Query { dir, question, head, relation, top, json } => {
                let tails =
                    head.zip(relation).map(|(head, relation)| Question::Tails { head, relation });
                let question = tails.unwrap_or(Question::Words(question.unwrap_or_default()));
                let mut answers = kg::query(&dir, &question)?;
                answers.truncate(top);
                if json { write_json(out, &answers)? } else { write_answers(out, &answers)? }
            }
            Self::Export { dir, format, min_count } => {
                let format = match format {
                    FormatName::Tsv => Format::Tsv,
                    FormatName::Dot => Format::Dot,
                    FormatName::Graphml => Format::GraphMl,
                };
                out.write_all(kg::export(&dir, format, min_count)?.as_bytes())?;
            }
        }
        Ok(())
    }
}

fn write_answers(out: &mut dyn Write, answers: &[Answer]) -> anyhow::Result<()> {
    if answers.is_empty() {
        progress::say("the graph has no answer");
        return Ok(());
    }
    writeln!(out, "{:>6} {:>6}  answer", "count", "score")?;
    for Answer { text, count, score, .. } in answers {
        let count = count.map_or("-".into(), |count| count.to_string());
        let score = score.map_or("-".into(), |score| format!("{score:.2}"));
        writeln!(out, "{count:>6} {score:>6}  {text}")?;
    }
    Ok(())
}
