//! The command line: a file for each command, and the only code that prints.

mod caption;
mod check;
mod examples;
mod extract;
mod init;
mod inspect;
mod kg;
mod labels;
mod listed_paths;
mod long_jobs;
mod memory;
mod options;
mod pack;
mod parse;
mod progress;
mod rate;
mod score;
mod train;
mod transfer;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use capsprout::{Error, Ranks};
use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub(crate) use memory::Allocator;
use options::{Overrides, UsageError};
use progress::Shown;

/// Train a video captioner from one label a clip and a file of unrelated sentences
#[derive(Parser)]
#[command(name = "capsprout", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// How many threads to use [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
    /// Show no progress and no notes, only warnings and errors
    #[arg(long, short, global = true)]
    quiet: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Train a captioner, or resume an unfinished run
    Train(train::Train),
    /// Add a language to a trained run, without captions in that language
    Transfer(transfer::Transfer),
    /// Caption clips with a trained run
    Caption(caption::Caption),
    /// Show how a run's pseudo sentences were derived, what changed, and what to fix
    Inspect(inspect::Inspect),
    /// Write RUN/report.html, which shows a run in a browser
    Report(inspect::Report),
    /// Print a run's pseudo sentences as COCO captions
    Export(inspect::Export),
    /// Copy the part of a run that captioning needs, with a model card, for sharing
    Pack(pack::Pack),
    /// Read a run's inputs, and say what is wrong or odd and what it will cost
    Check(check::Check),
    /// Look at a data set's folder, and write a config for it
    Init(init::Init),
    /// Turn clips into stored features, or import your own
    Extract(extract::Extract),
    /// Parse English text, and print CoNLL-U
    Parse(parse::Parse),
    /// Train or score the parser
    #[command(subcommand)]
    Parser(parse::ParserCommand),
    /// Score captions against references
    Score(score::Score),
    /// Write a page on which people compare two systems' captions, blind
    Rate(rate::Rate),
    /// Count the ratings saved from a page of `rate`
    Tally(rate::Tally),
    /// Draw one weak label a clip from its captions, as CSV
    Labels(labels::Labels),
    /// Work with the knowledge graph on its own
    #[command(subcommand)]
    Kg(kg::Kg),
    /// Print every setting of a config, with what it does
    Config {
        /// A TOML file, or the name of a built-in config [default: the defaults]
        config: Option<PathBuf>,
        #[command(flatten)]
        overrides: Overrides,
    },
    /// Print a script that completes commands and options in a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

fn command_line() -> clap::Command {
    examples::added_to(Arguments::command(), "capsprout")
}

/// Runs the command, and returns its exit status. The Python package's command calls this too.
pub(crate) fn main(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let arguments = Arguments::from_arg_matches(&command_line().get_matches_from(arguments))
        .unwrap_or_else(|error| error.exit());
    // SAFETY: no other thread exists yet.
    unsafe {
        // candle's own pool spins while it waits, and would take cores from rayon's.
        std::env::set_var("CANDLE_NUM_THREADS", "1");
        // Without this, candle counts the cores again for every matrix product.
        if arguments.threads.is_some() || std::env::var_os("RAYON_NUM_THREADS").is_none() {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let threads = arguments.threads.map_or(cores, usize::from);
            std::env::set_var("RAYON_NUM_THREADS", threads.to_string());
        }
    }
    let is_distributed =
        matches!(arguments.command, Command::Train(_) | Command::Transfer(_) | Command::Extract(_));
    let leaves_files = matches!(
        arguments.command,
        Command::Kg(kg::Kg::Train { .. }) | Command::Caption(_) | Command::Report(_)
    );
    if is_distributed || leaves_files {
        long_jobs::save_on_signals();
    }
    let ranks = match if is_distributed { long_jobs::join() } else { Ok(None) } {
        Ok(ranks) => ranks,
        Err(error) => return print_error(&error.into()),
    };
    let is_leader = ranks.as_ref().is_none_or(Ranks::is_leader);
    progress::show(match (is_leader, arguments.quiet) {
        (false, _) => Shown::Nothing,
        (_, true) => Shown::Warnings,
        _ => Shown::All,
    });
    let out: Box<dyn Write> =
        if is_leader { Box::new(io::stdout().lock()) } else { Box::new(io::sink()) };
    let mut out = io::BufWriter::new(out);
    let outcome = run(arguments.command, &mut out);
    // Results come before the error that some of them are missing.
    let flushed = out.flush();
    let Err(error) = outcome.and(flushed.map_err(Into::into)) else { return 0 };
    match ranks {
        Some(ranks) => long_jobs::end_all(&ranks, || print_error(&error)),
        None => print_error(&error),
    }
}

/// Says what went wrong, and returns the exit status.
fn print_error(error: &anyhow::Error) -> u8 {
    let cause = match error.downcast_ref() {
        Some(Error::Interrupted) => {
            progress::say(&error.to_string());
            return long_jobs::INTERRUPTED;
        }
        Some(Error::Io { cause, .. }) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    if cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe) {
        return 0;
    }
    progress::say(&format!("error: {error}"));
    if error.is::<UsageError>() { 2 } else { 1 }
}

fn run(command: Command, out: &mut dyn Write) -> anyhow::Result<()> {
    match command {
        Command::Train(command) => command.run(out),
        Command::Transfer(command) => command.run(out),
        Command::Caption(command) => command.run(out),
        Command::Inspect(command) => command.run(out),
        Command::Report(command) => command.run(out),
        Command::Export(command) => command.run(out),
        Command::Pack(command) => command.run(out),
        Command::Check(command) => command.run(out),
        Command::Init(command) => command.run(out),
        Command::Extract(command) => command.run(out),
        Command::Parse(command) => command.run(out),
        Command::Parser(command) => command.run(out),
        Command::Score(command) => command.run(out),
        Command::Rate(command) => command.run(out),
        Command::Tally(command) => command.run(out),
        Command::Labels(command) => command.run(out),
        Command::Kg(command) => command.run(out),
        Command::Config { config, overrides } => {
            let config = overrides.apply(config.as_deref())?;
            for warning in config.warnings() {
                progress::say(&format!("warning: {warning}"));
            }
            Ok(write!(out, "{}", config.to_toml())?)
        }
        Command::Completions { shell } => {
            // clap_complete panics if it cannot write.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command_line(), "capsprout", &mut script);
            Ok(out.write_all(&script)?)
        }
    }
}

/// Jobs skip unreadable clips and finish, but the exit status must still show a failure.
fn fail_if_skipped(skipped: &[String]) -> anyhow::Result<()> {
    let Some(first) = skipped.first() else { return Ok(()) };
    let count = skipped.len();
    anyhow::bail!("{count} clips could not be read, and the rest are done; the first: {first}")
}

fn write_json(out: &mut dyn Write, value: &impl serde::Serialize) -> anyhow::Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string_pretty(value)?)?)
}
