//! Still images, and folders of them.

use std::path::{Path, PathBuf};

use image::imageops::{self, FilterType};
use image::{DynamicImage, ImageDecoder, ImageReader, ImageResult, RgbImage};

use super::Picture;
use crate::data::ids::{IMAGE_ENDINGS, has_ending};
use crate::{Error, Result};

pub(super) const MAX_PIXELS: u64 = 120_000_000;
/// How many of a folder's images are compared in size.
const COMPARED: usize = 8;

/// Upright, and squashed by bicubic interpolation.
pub(super) fn picture(path: &Path, side: usize) -> Result<Picture> {
    let squash = |image: RgbImage| {
        imageops::resize(&image, side as u32, side as u32, FilterType::CatmullRom).into()
    };
    Ok(upright(path, squash)?.into_bytes())
}

/// Upright, in its own shape.
pub(super) fn thumbnail(path: &Path, side: u32) -> Result<RgbImage> {
    let shrink = |image: RgbImage| {
        let side = side.min(image.width().max(image.height()));
        DynamicImage::from(image).thumbnail(side, side)
    };
    Ok(upright(path, shrink)?.into_rgb8())
}

/// It is turned after it is scaled, when it is small.
fn upright(path: &Path, scale: impl FnOnce(RgbImage) -> DynamicImage) -> Result<DynamicImage> {
    let unreadable = |cause| {
        Error::in_file(
            path,
            format!("the image cannot be read ({cause}); copy it again, or remove it"),
        )
    };
    let mut decoder = decoder(path).map_err(unreadable)?;
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        let problem =
            format!("{width} × {height} is over the limit of {MAX_PIXELS} pixels; scale it down");
        return Err(Error::in_file(path, problem));
    }
    let orientation = decoder.orientation();
    let mut image = scale(DynamicImage::from_decoder(decoder).map_err(unreadable)?.into_rgb8());
    // Damaged notes on the orientation are no reason to lose the image.
    orientation.into_iter().for_each(|orientation| image.apply_orientation(orientation));
    Ok(image)
}

fn decoder(path: &Path) -> ImageResult<impl ImageDecoder> {
    ImageReader::open(path)?.with_guessed_format()?.into_decoder()
}

/// The images among `paths`, `2.jpg` before `10.jpg`.
pub(super) fn in_order(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.retain(|path| has_ending(path, IMAGE_ENDINGS));
    paths.sort_by_cached_key(|path| (numbered(path), path.clone()));
    paths
}

/// Whether images look like one clip's frames: one name with a running number, and one size.
pub(super) fn look_like_frames(images: &[PathBuf]) -> bool {
    let names: Vec<_> = images.iter().map(|path| numbered(path)).collect();
    let step = |pair: &[(String, Option<u64>)]| {
        pair[1].1?.checked_sub(pair[0].1?).filter(|_| pair[0].0 == pair[1].0)
    };
    let steps: Vec<u64> = names.windows(2).map(step).collect::<Option<_>>().unwrap_or_default();
    // A few frames may be missing; ids that only happen to be numbers are far less even.
    let is_even = |least: &u64| {
        *least > 0 && 2 * steps.iter().filter(|&step| step == least).count() > steps.len()
    };
    let compared = images.iter().step_by(images.len().div_ceil(COMPARED).max(1));
    let mut sizes = compared.filter_map(|path| Some(decoder(path).ok()?.dimensions()));
    steps.iter().min().is_some_and(is_even)
        && sizes.next().is_none_or(|first| sizes.all(|size| size == first))
}

/// A file's stem without its last number, and that number.
fn numbered(path: &Path) -> (String, Option<u64>) {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_digit = |letter: char| letter.is_ascii_digit();
    let end = stem.rfind(is_digit).map_or(0, |last| last + 1);
    let start = stem[..end].trim_end_matches(is_digit).len();
    (format!("{}{}", &stem[..start], &stem[end..]), stem[start..end].parse().ok())
}

#[cfg(test)]
mod tests {
    use image::ImageEncoder;

    use super::*;

    #[test]
    fn a_photo_is_turned_as_its_camera_noted() {
        let image = RgbImage::from_fn(64, 32, |x, _| [if x < 32 { 255 } else { 0 }; 3].into());
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut encoder = image::codecs::jpeg::JpegEncoder::new(file.as_file());
        // One entry: orientation 6, a quarter turn clockwise.
        let notes = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        encoder.set_exif_metadata(notes.to_vec()).unwrap();
        image.write_with_encoder(encoder).unwrap();
        let corners = picture(file.path(), 2).unwrap();
        assert_eq!([0, 3, 6, 9].map(|corner| corners[corner] > 128), [true, true, false, false]);
    }

    #[test]
    fn frames_are_ordered_by_number() {
        let names = ["f10.png", "notes.txt", "f9.PNG"].map(PathBuf::from);
        assert_eq!(in_order(names.into()), ["f9.PNG", "f10.png"].map(PathBuf::from));
    }
}
