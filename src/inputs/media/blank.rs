//! Notices pictures that show nothing: one flat colour, perhaps with noise on it.

/// Cells along one side of the fine grid, and of the coarse one.
const FINE: usize = 32;
const COARSE: usize = 8;
/// A picture whose standard deviation is above this is a texture. All levels are out of 255.
const MAX_NOISE: f32 = 12.0;
/// A cell may always be this far from the mean, since codecs leave blocks.
const CODEC_ERROR: f32 = 6.0;

/// Whether RGB `pixels`, in rows of `width`, are one flat colour.
///
/// Noise averages out over larger cells and is spread evenly. A dark scene does not average out,
/// and a small thing on a plain background makes its own cell stand out from all the others.
pub(super) fn is_flat(pixels: &[u8], width: usize) -> bool {
    (0..3).all(|channel| {
        let values = Vec::from_iter(pixels.iter().skip(channel).step_by(3).map(|&v| f32::from(v)));
        if Deviation::of(&values).standard > MAX_NOISE {
            return false;
        }
        let [fine, coarse] =
            [FINE, COARSE].map(|cells| Deviation::of(&cell_means(&values, width, cells)));
        coarse.standard <= 1.0 + 0.35 * fine.standard
            && fine.largest <= CODEC_ERROR.max(7.0 * fine.standard)
    })
}

/// How far values lie from their mean: the standard deviation, and the largest distance.
struct Deviation {
    standard: f32,
    largest: f32,
}

impl Deviation {
    fn of(values: &[f32]) -> Self {
        let count = values.len() as f32;
        let mean = values.iter().sum::<f32>() / count;
        let distances = values.iter().map(|value| (value - mean).abs());
        let squares: f32 = distances.clone().map(|distance| distance * distance).sum();
        Self { standard: (squares / count).sqrt(), largest: distances.fold(0.0, f32::max) }
    }
}

/// The mean of each cell of a grid of `cells` × `cells`, or of fewer if the picture is smaller.
fn cell_means(values: &[f32], width: usize, cells: usize) -> Vec<f32> {
    let (height, mut sums) = (values.len() / width, vec![(0.0, 0.0); cells * cells]);
    let columns = Vec::from_iter((0..width).map(|x| x * cells / width));
    for (y, row) in values.chunks_exact(width).enumerate() {
        let of_row = &mut sums[y * cells / height * cells..];
        for (value, &column) in row.iter().zip(&columns) {
            of_row[column] = (of_row[column].0 + value, of_row[column].1 + 1.0);
        }
    }
    sums.into_iter().filter(|cell| cell.1 > 0.0).map(|(sum, count)| sum / count).collect()
}

#[cfg(test)]
mod tests {
    use rand::Rng;

    use super::*;

    fn is_flat_with(noise: i8, colour: impl Fn(u32, u32) -> [u8; 3]) -> bool {
        let mut generator = base::random::stream(0, "noise", 0);
        let mut noisy =
            |value: u8| value.saturating_add_signed(generator.random_range(-noise..=noise));
        let image = image::RgbImage::from_fn(224, 224, |x, y| colour(x, y).map(&mut noisy).into());
        is_flat(&image, 224)
    }

    #[test]
    fn a_flat_colour_is_blank_with_or_without_noise() {
        for colour in [[0; 3], [255; 3], [128; 3], [0, 0, 255]] {
            let is_blank = |noise| is_flat_with(noise, |_, _| colour);
            assert!([0, 3, 15].into_iter().all(is_blank), "{colour:?}");
        }
    }

    #[test]
    fn a_dark_scene_a_small_thing_and_a_fine_texture_are_not() {
        for noise in [0, 3] {
            assert!(!is_flat_with(noise, |x, y| [if x / 50 % 2 == y / 70 % 2 { 4 } else { 12 }; 3]));
            let dot = |x: u32, y: u32| [if (x / 3, y / 3) == (9, 30) { 90 } else { 230 }; 3];
            assert!(!is_flat_with(noise, dot));
            assert!(!is_flat_with(noise, |x, y| [if (x + y) % 2 == 0 { 100 } else { 150 }; 3]));
        }
    }
}
