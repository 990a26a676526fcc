//! The log-mel spectrogram that Whisper reads.

use std::f64::consts::TAU;

use nn::matrix::Matrix;

use crate::inputs::media::SAMPLE_RATE;

const WINDOW: usize = 400;
pub(super) const HOP: usize = 160;
const BINS: usize = WINDOW / 2 + 1;

pub(super) struct Spectrogram {
    /// (window, 2·bins): the Fourier transform's cosines and sines, under a Hann window.
    waves: Vec<f32>,
    /// (bins, bands): triangles of equal area.
    filters: Vec<f32>,
    bands: usize,
}

/// Slaney's scale: linear up to 1,000 Hz, which is 15, and logarithmic above.
fn hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel * 200.0 / 3.0 } else { 1000.0 * 6.4_f64.powf((mel - 15.0) / 27.0) }
}

impl Spectrogram {
    pub(super) fn new(bands: usize) -> Self {
        let wave = |time: usize, column: usize| {
            let (turn, angle) = (TAU * time as f64 / WINDOW as f64, (column / 2) as f64);
            let value =
                if column.is_multiple_of(2) { (turn * angle).cos() } else { (turn * angle).sin() };
            (value * (1.0 - turn.cos()) / 2.0) as f32
        };
        let highest = 15.0 + 27.0 * (SAMPLE_RATE as f64 / 2000.0).log(6.4);
        let filter = |bin: usize, band: usize| {
            let [low, peak, high] =
                [0, 1, 2].map(|step| hertz(highest * (band + step) as f64 / (bands + 1) as f64));
            let own = (bin * SAMPLE_RATE) as f64 / WINDOW as f64;
            let height = ((own - low) / (peak - low)).min((high - own) / (high - peak)).max(0.0);
            (2.0 * height / (high - low)) as f32
        };
        let waves = (0..WINDOW * 2 * BINS).map(|at| wave(at / (2 * BINS), at % (2 * BINS)));
        let filters = (0..BINS * bands).map(|at| filter(at / bands, at % bands));
        Self { waves: waves.collect(), filters: filters.collect(), bands }
    }

    /// A row for each hop of `sound`, which is longer than a window and is mirrored at its ends.
    pub(super) fn of(&self, sound: &[f32]) -> Vec<f32> {
        let last = sound.len() - 1;
        let mirrored = |index: usize| sound[last - last.abs_diff(index.abs_diff(WINDOW / 2))];
        let windows: Vec<f32> = (0..sound.len() / HOP)
            .flat_map(|hop| (hop * HOP..hop * HOP + WINDOW).map(mirrored))
            .collect();
        let parts = Matrix::new(&windows, WINDOW).times(Matrix::new(&self.waves, 2 * BINS));
        let powers: Vec<f32> =
            parts.chunks_exact(2).map(|part| part[0].powi(2) + part[1].powi(2)).collect();
        let bands = Matrix::new(&powers, BINS).times(Matrix::new(&self.filters, self.bands));
        // The range is cut to eight decades.
        let floor = (bands.iter().copied().fold(0.0, f32::max) * 1e-8).max(1e-10);
        bands.into_iter().map(|power| (power.max(floor).log10() + 4.0) / 4.0).collect()
    }
}
