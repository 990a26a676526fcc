//! Columns of times: seconds, clock times or frames.

use std::collections::HashMap;
use std::sync::LazyLock;

use base::quoted;
use regex::Regex;

use super::names::{clip_column, words};
use super::time_cells::{ends, frame, is_seconds, number, seconds};
use super::{Parsed, Table};
use crate::inputs::ids::Timing;
use crate::inputs::table::{Row, plain_name};

/// AVA labels the three seconds around each key frame.
const KEY_FRAME_REACH: f64 = 1.5;
/// Names of a column that holds both ends, as `[3, 9]` or `0:03-0:09`, or just one moment.
#[rustfmt::skip]
pub(super) const SPANS: &[&str] = &[
    "segment", "segments", "timestamp", "timestamps", "time", "times", "timecode", "span", "spans",
    "interval", "range", "timerange", "middleframetimestamp", "second", "seconds", "frame",
];

/// Matches the `plain_name` of a column such as `start`, `timeend`, `stopframe` or `starttimems`.
static EDGE: LazyLock<Regex> = LazyLock::new(|| {
    let filler = "time|timestamp|timecode|ts|tc|t|at|pos|point|index|idx|number|no|h{0,2}m{1,2}ss";
    let unit = "s|secs?|seconds?|ms|msec|millis|milliseconds?|mins?|minutes?|frames?|f";
    let edge = "start|begin|beginning|onset|from|in|end|stop|finish|offset|to|out|duration|length";
    let pattern = format!(
        "^(?:segment|seg|clip|action|event|video)?(?:{filler})?(?<before>{unit})??(?<edge>{edge})\
         (?:{filler})??(?:in)??(?<after>{unit})?(?:{filler})?$"
    );
    Regex::new(&pattern).expect("the pattern is valid")
});

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Start,
    End,
    Duration,
}

/// A column that holds a segment's start, end or duration.
#[derive(Clone, Copy)]
struct Edge {
    column: usize,
    role: Role,
    /// How many seconds a bare number stands for; `None` for frames.
    unit: Option<f64>,
    /// `from`, `to`, `in`, `out` and `offset` may mean other things.
    is_vague: bool,
}

enum Layout {
    /// Pairs of a start and an end, the preferred first. A row goes by the first that it fills.
    Edges(Vec<[Edge; 2]>),
    Span(usize),
    KeyFrame(usize),
}

pub(super) struct TimeColumns {
    layout: Layout,
    frame_rate: Option<usize>,
}

fn edge(column: usize, name: &str) -> Option<Edge> {
    let name = plain_name(name);
    // Words that happen to fit the pattern.
    let found =
        EDGE.captures(&name).filter(|_| !["send", "sin", "fin", "tos"].contains(&&*name))?;
    let role = match &found["edge"] {
        "start" | "begin" | "beginning" | "onset" | "from" | "in" => Role::Start,
        "duration" | "length" => Role::Duration,
        _ => Role::End,
    };
    let unit = match found.name("after").or(found.name("before")).map(|unit| unit.as_str()) {
        Some(unit) if unit.starts_with('f') => None,
        Some(unit) if unit.starts_with("min") => Some(60.0),
        Some(unit) if unit.starts_with('m') => Some(1e-3),
        _ => Some(1.0),
    };
    let is_vague = ["from", "to", "in", "out", "offset"].contains(&&found["edge"]);
    Some(Edge { column, role, unit, is_vague })
}

/// Whether a column or a key of this name may say where a segment lies.
pub(super) fn is_time(name: &str) -> bool {
    SPANS.contains(&&*plain_name(name))
        || edge(0, name).is_some_and(|edge| edge.role != Role::Duration)
}

pub(super) fn looks_like_time(name: &str) -> bool {
    const WORDS: &str = "start begin end stop onset offset time timestamp timecode frame";
    let is_time_word = |word: &String| WORDS.split(' ').any(|known| known == word);
    // Label Studio's `lead_time` is how long the labelling took.
    plain_name(name) != "leadtime" && (is_time(name) || words(name).iter().any(is_time_word))
}

impl TimeColumns {
    pub(super) fn of(table: &Table) -> Parsed<Option<Self>> {
        let frame_rate = table.column(&["fps", "framerate"]);
        Ok(Self::layout(table)?.map(|layout| Self { layout, frame_rate }))
    }

    fn layout(table: &Table) -> Parsed<Option<Layout>> {
        let first = |column: usize| table.values(column).next();
        let edges = table.header.iter().enumerate().filter_map(|(column, name)| edge(column, name));
        let is_usable =
            |edge: &Edge| first(edge.column).is_some_and(|cell| !edge.is_vague || is_seconds(cell));
        let mut edges: Vec<Edge> = edges.filter(is_usable).collect();
        // Seconds beat frames, whose rate may not be that of this copy of the video.
        edges.sort_by_key(|edge| (edge.role == Role::Duration, edge.is_vague, edge.unit.is_none()));
        let pair = |&start: &Edge| {
            let fits =
                |end: &&Edge| end.role != Role::Start && end.unit.is_none() == start.unit.is_none();
            Some([start, *edges.iter().find(fits)?])
        };
        let starts = edges.iter().filter(|edge| edge.role == Role::Start);
        let mut pairs = Vec::from_iter(starts.filter_map(pair));
        if !pairs.is_empty() {
            pairs.dedup_by_key(|pair| pair[1].column);
            return Ok(Some(Layout::Edges(pairs)));
        }
        let spans = || SPANS.iter().filter_map(|name| table.column(&[name]));
        if let Some(column) = spans().find(|&column| first(column).and_then(ends).is_some()) {
            return Ok(Some(Layout::Span(column)));
        }
        let moment = spans().find(|&column| first(column).is_some_and(is_seconds));
        if let Some(column) = moment.filter(|_| table.column(&["x1", "personid"]).is_some()) {
            return Ok(Some(Layout::KeyFrame(column)));
        }
        let lone = edges.iter().find(|edge| edge.role != Role::Duration && !edge.is_vague);
        let lone =
            lone.map(|edge| edge.column).filter(|&column| first(column).is_some_and(is_seconds));
        let Some(column) = lone.or(moment.filter(|&column| varies_within_a_clip(table, column)))
        else {
            return Ok(None);
        };
        let name = quoted(&table.header[column]);
        let fix = "name them `start` and `end`, or remove the column to use whole clips";
        Err(format!("the column {name} holds times, but a segment needs two; {fix}"))
    }

    /// A spreadsheet takes a typed 1:15 for an hour and a quarter, and saves it as 1:15:00.
    pub(super) fn warning(&self, table: &Table) -> Option<String> {
        let Layout::Edges(pairs) = &self.layout else { return None };
        let [start, end] = pairs[0];
        let is_whole_minutes = |cell: &str| matches!(Vec::from_iter(cell.split(':'))[..], [_, _, seconds] if number(seconds) == Some(0.0));
        let mut cells = table.values(start.column).chain(table.values(end.column));
        let example = table.values(end.column).next().filter(|_| cells.all(is_whole_minutes))?;
        Some(format!(
            "every time is whole minutes, as {} is; if a spreadsheet took minutes and seconds for hours and minutes, write seconds, or 0:01:15 for 1:15",
            quoted(example)
        ))
    }

    /// `None` if the row's times are empty: it is then about the whole clip.
    pub(super) fn read(&self, row: &Row) -> Parsed<Option<Timing>> {
        let rate = self.frame_rate.and_then(|column| number(row.cell(column)));
        let rate = rate.filter(|&rate| rate > 0.0);
        let seconds = |cell: &str, unit: f64| seconds(cell, unit, rate);
        let is_empty = |column: usize| row.cell(column).is_empty();
        let range = match self.layout {
            Layout::Span(column) | Layout::KeyFrame(column) if is_empty(column) => return Ok(None),
            Layout::Span(column) => {
                let cell = row.cell(column);
                let problem = "is not a start and an end; write them as 0:03-0:09";
                let [start, end] =
                    ends(cell).ok_or_else(|| format!("{} {problem}", quoted(cell)))?;
                seconds(start, 1.0)?..seconds(end, 1.0)?
            }
            Layout::KeyFrame(column) => {
                let moment = seconds(row.cell(column), 1.0)?;
                (moment - KEY_FRAME_REACH).max(0.0)..moment + KEY_FRAME_REACH
            }
            Layout::Edges(ref pairs) => {
                let filled = pairs.iter().find(|pair| !is_empty(pair[0].column));
                let [start, end] = *filled.unwrap_or(&pairs[0]);
                let cells = [row.cell(start.column), row.cell(end.column)];
                match cells.map(str::is_empty) {
                    [true, false] if end.role == Role::Duration => return Ok(None),
                    [true, true] => return Ok(None),
                    [true, _] => return Err("the row has an end but no start; add it".into()),
                    [_, true] => return Err("the row has a start but no end; add it".into()),
                    _ => {}
                }
                let [first, mut last] = match start.unit.zip(end.unit) {
                    Some(units) => [seconds(cells[0], units.0)?, seconds(cells[1], units.1)?],
                    None => [frame(cells[0])?, frame(cells[1])?],
                };
                last += if end.role == Role::Duration { first } else { 0.0 };
                // A row whose two frames are the same means that one frame.
                last += f64::from(start.unit.is_none() && first == last);
                match (start.unit, rate) {
                    (Some(_), _) => first..last,
                    (None, Some(rate)) => first / rate..last / rate,
                    (None, None) => {
                        return Ok(Some(Timing::Frames { start: first as u64, end: last as u64 }));
                    }
                }
            }
        };
        Ok(Some(Timing::of_seconds(&range)))
    }
}

/// Rows of one clip at different moments cannot all be about the whole clip.
fn varies_within_a_clip(table: &Table, column: usize) -> bool {
    let Some(clip) = clip_column(&table.header) else { return false };
    let mut moments = HashMap::new();
    let mut pairs = table.rows.iter().map(|row| (row.cell(clip), row.cell(column)));
    pairs.any(|(clip, moment)| *moments.entry(clip).or_insert(moment) != moment)
}
