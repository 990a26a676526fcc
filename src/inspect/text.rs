//! Plain text for a terminal.

use std::fmt;

use unicode_width::UnicodeWidthStr;

/// Escapes control characters, so that a label cannot inject terminal commands.
pub(super) fn harmless(view: &dyn fmt::Display) -> String {
    let mut text = String::new();
    for letter in view.to_string().chars() {
        if letter.is_control() && letter != '\n' {
            text.extend(letter.escape_default());
        } else {
            text.push(letter);
        }
    }
    text
}

/// A line for each row, with its cells in columns. A `>` in `aligned` right-aligns its column.
pub(super) fn columns(rows: &[Vec<String>], aligned: &str) -> Vec<String> {
    // One long id must not push every row's text off the screen.
    const WIDEST: usize = 48;
    let width = |column: usize| {
        rows.iter().filter_map(|row| Some(row.get(column)?.width())).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cell = |(column, cell): (usize, &String)| {
            let padding = " ".repeat(widths[column].min(WIDEST).saturating_sub(cell.width()));
            if aligned.as_bytes().get(column) == Some(&b'>') {
                padding + cell
            } else {
                format!("{cell}{padding}")
            }
        };
        let cells = row.iter().enumerate().filter(|(column, _)| widths[*column] > 0);
        cells.map(cell).collect::<Vec<_>>().join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// [`columns`] as indented text.
pub(super) fn table(rows: &[Vec<String>], aligned: &str) -> String {
    columns(rows, aligned).iter().map(|line| format!("  {line}\n")).collect()
}

/// Writes `lines` with `name` in the margin of the first. Without lines, writes nothing.
pub(super) fn section(
    out: &mut fmt::Formatter,
    name: &str,
    lines: impl IntoIterator<Item = String>,
) -> fmt::Result {
    let names = std::iter::once(name).chain(std::iter::repeat(""));
    names
        .zip(lines)
        .try_for_each(|(name, line)| writeln!(out, "{}", format!("  {name:<10} {line}").trim_end()))
}

/// "1 clip", "2 clips"
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_by_width_on_the_screen_and_escapes_are_spelt_out() {
        let rows =
            [["犬", "", "7", "x"], ["dog", "", "12", ""]].map(|row| row.map(String::from).to_vec());
        assert_eq!(columns(&rows, "<<>"), ["犬    7  x", "dog  12"]);
        assert_eq!(harmless(&"a\u{1b}[2J\r\n"), "a\\u{1b}[2J\\r\n");
    }
}
