//! Turns pictures with transparency or a high dynamic range into the plain RGB that backbones know.

use std::sync::LazyLock;

/// The luminance of white paper in HDR video, in nits (ITU-R BT.2408).
const REFERENCE_WHITE: f32 = 203.0;
/// Light up to this share of white is kept as it is. Brighter light is compressed into the rest.
const KNEE: f32 = 0.6;
/// From the primaries of BT.2020 to those of BT.709 (ITU-R BT.2407).
const GAMUT: [[f32; 3]; 3] =
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]];
const LUMINANCE: [f32; 3] = [0.2627, 0.6780, 0.0593];
/// A drawing that is lighter than this, out of 255, would not show on white.
const LIGHT: u64 = 200;

/// What a video's pixels hold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Colour {
    Plain,
    Transparent,
    /// Hybrid log-gamma, as phones record.
    Hlg,
    /// The perceptual quantiser of HDR10.
    Pq,
}

impl Colour {
    /// From the line in which ffmpeg describes a stream.
    pub(super) fn of_stream(line: &str) -> Self {
        let with_alpha = ["rgba", "bgra", "argb", "abgr", "yuva", "gbrap", "ya8", "ya16", "pal8"];
        if line.contains("arib-std-b67") {
            Self::Hlg
        } else if line.contains("smpte2084") {
            Self::Pq
        } else if with_alpha.iter().any(|format| line.contains(&format!(", {format}"))) {
            Self::Transparent
        } else {
            Self::Plain
        }
    }

    pub(super) fn pixel_format(self) -> &'static str {
        match self {
            Self::Plain => "rgb24",
            Self::Transparent => "rgba",
            Self::Hlg | Self::Pq => "rgb48be",
        }
    }

    pub(super) fn pixel_bytes(self) -> usize {
        match self {
            Self::Plain => 3,
            Self::Transparent => 4,
            Self::Hlg | Self::Pq => 6,
        }
    }

    /// From pixels in its [`pixel_format`](Self::pixel_format).
    pub(super) fn to_rgb(self, bytes: Vec<u8>) -> Vec<u8> {
        match self {
            Self::Plain => bytes,
            Self::Transparent => over_background(&bytes),
            Self::Hlg => tone_mapped(&bytes, hlg_nits),
            Self::Pq => tone_mapped(&bytes, pq_nits),
        }
    }
}

/// Composites RGBA pixels over white or, if what they draw is nearly white, over black.
pub(super) fn over_background(rgba: &[u8]) -> Vec<u8> {
    let pixels = rgba.as_chunks::<4>().0.iter().map(|pixel| pixel.map(u64::from));
    let (light, cover) =
        pixels.clone().fold((0, 0), |(light, cover), [red, green, blue, alpha]| {
            (light + alpha * (2 * red + 7 * green + blue) / 10, cover + alpha)
        });
    let background = if light > LIGHT * cover { 0 } else { 255 };
    let blend = |[red, green, blue, alpha]: [u64; 4]| {
        [red, green, blue]
            .map(|value| ((value * alpha + background * (255 - alpha) + 127) / 255) as u8)
    };
    pixels.flat_map(blend).collect()
}

/// Tone-maps HDR to SDR. Many builds of ffmpeg lack the filter for this.
fn tone_mapped(rgb48: &[u8], nits: fn([u16; 3]) -> [f32; 3]) -> Vec<u8> {
    let map = |pixel: &[[u8; 2]; 3]| {
        let wide = nits(pixel.map(u16::from_be_bytes));
        let light = GAMUT.map(|row| dot(row, wide).max(0.0) / REFERENCE_WHITE);
        // All channels shrink alike, which keeps the hue.
        let peak = light.into_iter().fold(KNEE, f32::max);
        let excess = (peak - KNEE) / (1.0 - KNEE);
        let gain = (KNEE + (1.0 - KNEE) * excess / (1.0 + excess)) / peak;
        light.map(|value| (255.0 * (gain * value).powf(1.0 / 2.4)).round() as u8)
    };
    rgb48.as_chunks().0.as_chunks().0.iter().flat_map(map).collect()
}

fn dot(first: [f32; 3], second: [f32; 3]) -> f32 {
    first.iter().zip(second).map(|(one, other)| one * other).sum()
}

/// A lookup table of `curve`, whose domain is 0 to 1, for every 16-bit signal.
fn table(curve: fn(f32) -> f32) -> Vec<f32> {
    (0..=u16::MAX).map(|signal| curve(f32::from(signal) / f32::from(u16::MAX))).collect()
}

/// The EOTF of ITU-R BT.2100, for a display of 1,000 nits.
fn hlg_nits(signal: [u16; 3]) -> [f32; 3] {
    static SCENE: LazyLock<Vec<f32>> = LazyLock::new(|| {
        table(|signal| match signal {
            ..=0.5 => signal * signal / 3.0,
            _ => (((signal - 0.559_910_7) / 0.178_832_77).exp() + 0.284_668_92) / 12.0,
        })
    });
    let scene = signal.map(|value| SCENE[usize::from(value)]);
    let gain = 1000.0 * dot(LUMINANCE, scene).powf(0.2);
    scene.map(|value| gain * value)
}

/// The EOTF of SMPTE ST 2084.
fn pq_nits(signal: [u16; 3]) -> [f32; 3] {
    static NITS: LazyLock<Vec<f32>> = LazyLock::new(|| {
        table(|signal| {
            let power = signal.powf(32.0 / 2523.0);
            let ratio =
                (power - 107.0 / 128.0).max(0.0) / (2413.0 / 128.0 - 2392.0 / 128.0 * power);
            10_000.0 * ratio.powf(8192.0 / 1305.0)
        })
    });
    signal.map(|value| NITS[usize::from(value)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reference_white_is_the_signal_that_the_standard_gives() {
        let signal = |share: f32| [(share * 65535.0) as u16; 3];
        for nits in [hlg_nits(signal(0.75)), pq_nits(signal(0.5807))] {
            assert!((nits[1] - REFERENCE_WHITE).abs() < 1.0, "{nits:?}");
        }
    }
}
