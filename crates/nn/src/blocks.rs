//! What the integer products share. The right matrix is cut into panels of columns, and the sums of
//! a few rows with one panel stay in registers. A word is the four bytes that a lane multiplies.

use pulp::bytemuck::{Pod, cast_slice_mut};

use super::prefetch::{Prefetcher, prefetch};

/// Rows of the result that are worked on at once.
pub(super) const ROWS: usize = 6;

/// Rows of integers, and the factor that restores each.
pub(super) struct Rows<Word> {
    pub(super) words: Vec<Word>,
    pub(super) scales: Vec<f32>,
}

/// A word of each of its columns, then the next word of each, and so on.
pub(super) struct Panel<'a, Word> {
    pub(super) words: &'a [Word],
    pub(super) scales: &'a [f32],
    pub(super) first_column: usize,
}

/// total += rows · panel, where `sums_of` multiplies a block of rows.
#[inline(always)]
pub(super) fn add_blocks<Word, const WIDTH: usize>(
    rows: &Rows<Word>,
    panel: &Panel<Word>,
    total: &mut [f32],
    sums_of: impl Fn([&[Word]; ROWS], &mut Prefetcher) -> [[i32; WIDTH]; ROWS],
) {
    let (count, steps) = (rows.scales.len(), panel.words.len() / WIDTH);
    let mut ahead = Prefetcher::after(panel.words, count.div_ceil(ROWS) * steps);
    let stride = total.len() / count.max(1);
    for first in (0..count).step_by(ROWS) {
        for row in first..count.min(first + ROWS) {
            prefetch(&total[row * stride + panel.first_column..][..panel.scales.len()]);
        }
        // A short last block repeats its last row.
        let row = |row: usize| &rows.words[(first + row).min(count - 1) * steps..][..steps];
        for (row, sums) in (first..count).zip(&sums_of(std::array::from_fn(row), &mut ahead)) {
            let (start, scale) = (row * stride + panel.first_column, rows.scales[row]);
            // Apart, so that a whole panel's loop has a fixed length.
            match panel.scales.first_chunk::<WIDTH>() {
                Some(scales) => add_restored(&mut total[start..][..WIDTH], sums, scale, scales),
                None => add_restored(&mut total[start..], sums, scale, panel.scales),
            }
        }
    }
}

#[inline(always)]
fn add_restored(total: &mut [f32], sums: &[i32], of_row: f32, of_columns: &[f32]) {
    for ((total, &sum), of_column) in total.iter_mut().zip(sums).zip(of_columns) {
        *total += sum as f32 * of_row * of_column;
    }
}

/// `sums` plus the products of a panel's `words` with a block's rows from `first` on, by an
/// instruction that repeats a word in every lane and one that multiplies and adds.
#[inline(always)]
pub(super) fn accumulate<Word: Pod, Vector: Pod, const VECTORS: usize, const WIDTH: usize>(
    mut sums: [[Vector; VECTORS]; ROWS],
    ([a, b, c, d, e, f], first): ([&[Word]; ROWS], usize),
    words: &[[Word; WIDTH]],
    ahead: &mut Prefetcher,
    splat: impl Fn(Word) -> Vector,
    add_products: impl Fn(Vector, Vector, Vector) -> Vector,
) -> [[Vector; VECTORS]; ROWS] {
    // Cut to one length, so that the loop has no bounds checks. Zips and `array::map` are not always
    // inlined here, which moves the sums out of their registers and costs a third of the speed.
    let own = first..first + words.len();
    let (a, b, c) = (&a[own.clone()], &b[own.clone()], &c[own.clone()]);
    let (d, e, f) = (&d[own.clone()], &e[own.clone()], &f[own]);
    for step in 0..words.len() {
        ahead.step();
        let mut right = [Vector::zeroed(); VECTORS];
        cast_slice_mut(&mut right).copy_from_slice(&words[step]);
        let left = [a[step], b[step], c[step], d[step], e[step], f[step]];
        for row in 0..ROWS {
            let left = splat(left[row]);
            for at in 0..VECTORS {
                sums[row][at] = add_products(sums[row][at], left, right[at]);
            }
        }
    }
    sums
}

/// Room for so many words, and where they start so that no load straddles two cache lines.
pub(super) fn aligned<Word: Copy + Default>(count: usize) -> (Vec<Word>, usize) {
    let words = vec![Word::default(); count + 16];
    let start = words.as_ptr().align_offset(64).min(16);
    (words, start)
}

/// Row i of `source`, which is `width` wide, becomes column i of `target`.
pub(super) fn transpose<Word: Copy>(
    source: &[Word],
    width: usize,
    target: &mut [Word],
    target_width: usize,
) {
    // Sixteen rows fill a cache line of the target.
    const TILE: usize = 16;
    let whole = source.len() / width / TILE * TILE;
    for first in (0..whole).step_by(TILE) {
        let rows: [_; TILE] = std::array::from_fn(|row| &source[(first + row) * width..][..width]);
        for (column, target) in (0..width).zip(target.chunks_exact_mut(target_width)) {
            let target = &mut target[first..][..TILE];
            (0..TILE).for_each(|row| target[row] = rows[row][column]);
        }
    }
    for (number, row) in source.chunks_exact(width).enumerate().skip(whole) {
        let entries = target[number..].iter_mut().step_by(target_width);
        entries.zip(row).for_each(|(entry, word)| *entry = *word);
    }
}
