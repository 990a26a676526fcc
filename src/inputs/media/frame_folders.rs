//! The names of a folder's images: which are frames, and in what order.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::images;
use crate::inputs::ids::{IMAGE_ENDINGS, has_ending};

/// How many of a folder's images are compared in size.
const SIZES: usize = 8;

/// The frames among a folder's `paths`, `2.jpg` before `10.jpg`.
pub(super) fn frames_among(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.retain(|path| has_ending(path, IMAGE_ENDINGS));
    remove_flow(&mut paths);
    paths.sort_by_cached_key(|path| (numbered(path), path.clone()));
    paths
}

/// Removes the images of optical flow that data sets keep beside their frames, and returns whether
/// there were any. They form series of their own: `flow_x_` and `flow_y_` or, beside one other
/// series, `flow_`, `x_` and `y_`, or `u_` and `v_`.
pub(super) fn remove_flow(paths: &mut Vec<PathBuf>) -> bool {
    let series_of = |path: &PathBuf| {
        let (series, number) = numbered(path);
        number.filter(|_| has_ending(path, IMAGE_ENDINGS)).map(|_| series.to_lowercase())
    };
    let all: BTreeSet<String> = paths.iter().filter_map(series_of).collect();
    let endings: BTreeSet<&str> = all.iter().map(|name| last_word(name)).collect();
    let is_flow = |name: &&String| match last_word(name) {
        "flow" | "flowx" | "flowy" => all.len() > 1,
        "x" | "y" => endings.contains("x") && endings.contains("y"),
        "u" | "v" => endings.contains("u") && endings.contains("v"),
        _ => false,
    };
    let mut flow: BTreeSet<&String> = all.iter().filter(is_flow).collect();
    if flow.len() + 1 != all.len() {
        flow.retain(|name| name.starts_with("flow"));
    }
    paths.retain(|path| series_of(path).is_none_or(|name| !flow.contains(&name)));
    !flow.is_empty()
}

fn last_word(name: &str) -> &str {
    name.split(|letter: char| !letter.is_alphabetic()).rfind(|word| !word.is_empty()).unwrap_or("")
}

/// Each frame's number, counted from 0. The names give it, since a folder may hold only every
/// fifth frame; names that start at 1 count from there.
pub(super) fn frame_numbers(frames: &[PathBuf]) -> Vec<u64> {
    let named: Option<Vec<u64>> = frames.iter().map(|path| numbered(path).1).collect();
    match named.filter(|numbers| numbers.is_sorted_by(|one, next| one < next)) {
        Some(numbers) if numbers.first() == Some(&1) => numbers.iter().map(|one| one - 1).collect(),
        Some(numbers) => numbers,
        None => (0..frames.len() as u64).collect(),
    }
}

/// Whether images have one name with a running number, and one size.
pub(super) fn are_numbered(images: &[PathBuf]) -> bool {
    let names: Vec<_> = images.iter().map(|path| numbered(path)).collect();
    let pairs = names.iter().zip(names.iter().skip(1));
    let steps = pairs.map(|(one, next)| next.1?.checked_sub(one.1?).filter(|_| one.0 == next.0));
    let steps: Vec<u64> = steps.collect::<Option<_>>().unwrap_or_default();
    // A few frames may be missing; ids that only happen to be numbers are far less even.
    let is_even = |least: &u64| {
        *least > 0 && 2 * steps.iter().filter(|&step| step == least).count() > steps.len()
    };
    let compared = images.iter().step_by(images.len().div_ceil(SIZES).max(1));
    let mut sizes = compared.filter_map(|path| images::size(path));
    steps.iter().min().is_some_and(is_even)
        && sizes.next().is_none_or(|first| sizes.all(|size| size == first))
}

/// A file's stem without its last number.
pub(super) fn series(path: &Path) -> String {
    numbered(path).0
}

fn numbered(path: &Path) -> (String, Option<u64>) {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_digit = |letter: char| letter.is_ascii_digit();
    let end = stem.rfind(is_digit).map_or(0, |last| last + 1);
    let start = stem[..end].trim_end_matches(is_digit).len();
    (format!("{}{}", &stem[..start], &stem[end..]), stem[start..end].parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(names: &str) -> Vec<PathBuf> {
        names.split(' ').map(PathBuf::from).collect()
    }

    #[test]
    fn frames_are_ordered_by_number_and_flow_is_left_out() {
        for (names, expected) in [
            ("f10.png notes.txt f9.PNG", "f9.PNG f10.png"),
            ("flow_x_1.jpg flow_y_1.jpg img_1.jpg", "img_1.jpg"),
            ("a-000001.jpg a-000001x.jpg a-000001y.jpg", "a-000001.jpg"),
            ("lava_flow_1.jpg lava_flow_2.jpg", "lava_flow_1.jpg lava_flow_2.jpg"),
            ("a_1.jpg x_1.jpg", "a_1.jpg x_1.jpg"),
        ] {
            assert_eq!(frames_among(paths(names)), paths(expected));
        }
    }

    #[test]
    fn frames_are_numbered_by_their_names() {
        assert_eq!(frame_numbers(&paths("1.jpg 6.jpg 11.jpg")), [0, 5, 10]);
        assert_eq!(frame_numbers(&paths("0.jpg 1.jpg")), [0, 1]);
        assert_eq!(frame_numbers(&paths("a.jpg b.jpg")), [0, 1]);
    }
}
