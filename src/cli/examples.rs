//! The examples at the end of each command's help.

const EXAMPLES: &[&str] = &[
    "train demo --out run",
    "train --videos hmdb51 --out run",
    "train --features store --labels labels.csv --corpus sentences.txt --val refs.json --out run",
    "transfer run --to de --target-text sentences.de",
    "transfer run --to de --parallel text.en text.de --glossary classes.csv",
    "transfer run --to fr --translator google-t5/t5-small",
    "caption run new.mp4",
    "caption run archive --out captions.csv",
    "caption run film.mp4 --shots --format srt",
    "caption run films --window 10 --out subtitles",
    "caption run --features store --ids test.ids --json",
    "inspect run",
    "inspect run --clip video1",
    "report run --videos hmdb51",
    "export run --most 3",
    "pack run --out captioner",
    "check --videos hmdb51",
    "init hmdb51 --out hmdb51.toml",
    "extract clips --out store",
    "extract features.h5 --out store",
    "parse sentences.txt",
    "parser train treebank.conllu --out parser.bin",
    "parser eval test.conllu --model parser.bin",
    "score captions.json references.json",
    "score captions.json references.json --language zh --json",
    "rate ours.json theirs.json --videos clips --out rate.html",
    "tally ratings-1.json ratings-2.json",
    "labels captions.json --corpus sentences.txt",
    "kg build sentences.txt --out graph",
    "kg train graph --out links",
    "kg eval links graph",
    "kg query links --head dog --relation in",
    "kg export graph --format dot --min-count 5",
    "config",
    "config paper --set trees.keep=3",
    "completions bash",
    "completions zsh",
];

/// Adds examples to the help of `command`, which is typed as `path`, and to its subcommands'. The
/// top-level help shows only the first example.
pub(super) fn added_to(command: clap::Command, path: &str) -> clap::Command {
    let all = EXAMPLES.iter().map(|example| format!("capsprout {example}"));
    let own = all.filter(|example| format!("{example} ").starts_with(&format!("{path} ")));
    let most = if path.contains(' ') { usize::MAX } else { 1 };
    let lines: String = own.take(most).map(|example| format!("\n  {example}")).collect();
    command.after_help(format!("Examples:{lines}")).mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        added_to(inner, &path)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_has_an_example_and_every_example_is_a_command() {
        let mut commands = vec![crate::cli::command_line()];
        for example in EXAMPLES {
            let words = ["capsprout"].into_iter().chain(example.split(' '));
            commands[0].clone().try_get_matches_from(words).unwrap();
        }
        while let Some(command) = commands.pop() {
            let help = command.get_after_help().unwrap().to_string();
            assert!(help.contains("capsprout"), "{} has no example", command.get_name());
            commands.extend(command.get_subcommands().cloned());
        }
    }
}
