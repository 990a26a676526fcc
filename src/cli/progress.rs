//! Shows events on standard error: bars on a terminal, and a line now and then in a log.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use capsprout::{Event, IterationSummary};
use indicatif::{HumanDuration, ProgressBar, ProgressFinish, ProgressStyle};

const LOG_INTERVAL: Duration = Duration::from_secs(20);
const BAR: &str = "{prefix} {wide_bar} {percent:>3}%, {eta} left{msg}";
const SPINNER: &str = "{prefix} {spinner} {elapsed}";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Shown {
    All,
    Warnings,
    Nothing,
}

static SHOWN: OnceLock<Shown> = OnceLock::new();

pub(super) fn show(shown: Shown) {
    SHOWN.get_or_init(|| shown);
}

fn is_shown(event: &Event) -> bool {
    match SHOWN.get() {
        Some(Shown::Nothing) => false,
        Some(Shown::Warnings) => matches!(event, Event::Warning { .. }),
        _ => true,
    }
}

/// Unlike `eprintln!`, does not panic if standard error is closed.
pub(super) fn say(line: &str) {
    // Text from a file must not inject terminal commands.
    let line = line.replace(|letter: char| letter.is_control() && letter != '\n', " ");
    let _ = io::stderr().write_all((line + "\n").as_bytes());
}

pub(super) fn note(line: &str) {
    if SHOWN.get().is_none_or(|shown| *shown == Shown::All) {
        say(line);
    }
}

/// A closure for the events of one of many short jobs, which shows only their warnings.
pub(super) fn warner() -> impl FnMut(&Event) {
    let mut reporter = reporter();
    move |event| {
        if matches!(event, Event::Warning { .. }) {
            reporter(event);
        }
    }
}

/// A closure for a job's events. Its bar is cleared when it is dropped.
pub(super) fn reporter() -> impl FnMut(&Event) {
    let (mut bar, mut last_line) = (ProgressBar::hidden(), Instant::now());
    move |event| match event {
        _ if !is_shown(event) => {}
        Event::Stage { name, steps, .. } => {
            bar.finish_and_clear();
            let style = ProgressStyle::with_template(if *steps == 0 { SPINNER } else { BAR });
            bar = ProgressBar::new(*steps as u64)
                .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
                .with_prefix(name.clone())
                .with_finish(ProgressFinish::AndClear);
            if bar.is_hidden() {
                say(name);
                last_line = Instant::now();
            } else {
                bar.enable_steady_tick(Duration::from_millis(200));
            }
        }
        Event::Progress { done, loss, .. } => {
            bar.set_position(*done as u64);
            bar.set_message(loss.map_or(String::new(), |loss| format!(", loss {loss:.3}")));
            if bar.is_hidden() && last_line.elapsed() >= LOG_INTERVAL {
                let (steps, left) = (bar.length().unwrap_or_default(), HumanDuration(bar.eta()));
                say(&format!("  {done} of {steps}, {left} left{}", bar.message()));
                last_line = Instant::now();
            }
        }
        Event::Note { text, .. } => bar.suspend(|| say(text)),
        Event::Warning { text, .. } => bar.suspend(|| say(&format!("warning: {text}"))),
        Event::Iteration(summary) => bar.suspend(|| say(&describe(summary))),
        _ => {}
    }
}

pub(super) fn describe(summary: &IterationSummary) -> String {
    let mut line = format!("iteration {}: loss {:.3}", summary.iteration, summary.loss);
    if summary.sentences > 0 {
        line += &format!(", {} sentences ({} new)", summary.sentences, summary.new_sentences);
    }
    line.extend(summary.named.map(|share| format!(", {share:.1}% name their class")));
    let figures = [
        ("MBR utility", summary.agreement),
        ("validation CIDEr", summary.validation_cider),
        ("best trees' CIDEr", summary.tree_cider),
    ];
    for (name, figure) in figures {
        line.extend(figure.map(|figure| format!(", {name} {figure:.1}")));
    }
    line
}
