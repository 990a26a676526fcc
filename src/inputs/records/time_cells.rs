//! The ways that people write a time.

use std::sync::LazyLock;

use base::quoted;
use regex::Regex;

use super::Parsed;

/// Anything later is a date in seconds since 1970, and no time within a video.
const LATEST: f64 = 1e8;

static SEPARATOR: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\s*(?:-->|[-–—~;]|\bto\b)\s*").expect("the pattern is valid"));
static WITH_UNITS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern =
        r"^(?:([\d.]+)h)?(?:([\d.]+)m(?:in)?)?(?:([\d.]+)s(?:ec|econd)?s?)?(?:([\d.]+)ms)?$";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Whether a cell is a time. A timecode is accepted at any frame rate.
pub(super) fn is_seconds(cell: &str) -> bool {
    seconds(cell, 1.0, Some(1.0)).is_ok()
}

/// The two times in `[3, 9]` or `0:03-0:09`.
pub(super) fn ends(cell: &str) -> Option<[&str; 2]> {
    let parts: Vec<&str> = match cell.strip_prefix(['[', '(']) {
        Some(list) => list.trim_end_matches([']', ')']).split(',').collect(),
        None => SEPARATOR.split(cell).collect(),
    };
    let ends = <[&str; 2]>::try_from(parts).ok()?.map(|part| part.trim_matches([' ', '"', '\'']));
    ends.iter().all(|end| end.starts_with(|digit: char| digit.is_ascii_digit())).then_some(ends)
}

pub(super) fn number(text: &str) -> Option<f64> {
    text.replace(',', ".").parse().ok().filter(|number| (0.0..LATEST).contains(number))
}

pub(super) fn frame(cell: &str) -> Parsed<f64> {
    // In `1,000` and `1.000` the mark may separate thousands.
    let is_plain =
        !cell.contains(',') && cell.rsplit_once('.').is_none_or(|parts| parts.1.len() != 3);
    let frame = number(cell).filter(|frame| is_plain && frame.fract() == 0.0);
    let fix = "write a whole number, as 1500";
    frame.ok_or_else(|| format!("{} is not the number of a frame; {fix}", quoted(cell)))
}

/// A bare number is so many times `unit` seconds. A timecode's last part is frames, at `rate`.
pub(super) fn seconds(cell: &str, unit: f64, rate: Option<f64>) -> Parsed<f64> {
    let error = |problem: &str| format!("{} {problem}", quoted(cell));
    let sixties = |parts: &[&str]| {
        let mut numbers = parts.iter().map(|part| number(part));
        let first = numbers.next()??;
        numbers.try_fold(first, |sum, part| Some(60.0 * sum + part.filter(|&part| part < 60.0)?))
    };
    let may_be_thousands = |(whole, rest): (&str, &str)| {
        (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3
    };
    let parts: Vec<&str> = cell.split([':', ';']).collect();
    let time = match (&parts[..], rate) {
        ([bare], _) if bare.split_once(',').is_some_and(may_be_thousands) => {
            let fix = "write it with a point, or without the comma";
            return Err(error(&format!("could have a decimal comma or one for thousands; {fix}")));
        }
        ([bare], _) => number(bare).map(|number| number * unit).or_else(|| with_units(bare)),
        ([_, _] | [_, _, _], _) => sixties(&parts),
        ([_, _, _, frames], Some(rate)) => {
            sixties(&parts[..3]).zip(number(frames)).map(|(whole, frames)| whole + frames / rate)
        }
        ([_, _, _, _], None) => {
            return Err(error("is a timecode, whose last part counts frames; add a column `fps`"));
        }
        _ => None,
    };
    time.ok_or_else(|| error("is not a time within a video; write seconds, as 75.5, or 1:15.5"))
}

/// `90s`, `1m30s` or `500 ms`.
fn with_units(cell: &str) -> Option<f64> {
    let text = cell.to_lowercase().replace(' ', "").replace(',', ".");
    let found = WITH_UNITS.captures(&text).filter(|_| !text.is_empty())?;
    let parts =
        found.iter().skip(1).map(|part| part.map_or(Some(0.0), |part| number(part.as_str())));
    parts.zip([3600.0, 60.0, 1.0, 1e-3]).map(|(part, unit)| Some(part? * unit)).sum()
}
