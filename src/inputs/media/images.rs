//! Still images: decoded here where the `image` crate can, and else by ffmpeg.

use std::fs;
use std::io::{Cursor, Read};
use std::path::Path;
use std::sync::Arc;

use base::{Error, Result};
use image::imageops::{self, FilterType};
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageReader, ImageResult, RgbImage};

use super::sampling::Shape;
use super::video::Video;
use super::{colour, ffmpeg, image_formats, require_content};

pub(super) const MAX_PIXELS: u64 = 120_000_000;

/// A picture in memory. Its clones share their pixels.
#[derive(Clone, Debug)]
pub struct Frame(Arc<RgbImage>);

impl Frame {
    /// From red, green and blue bytes, row by row.
    ///
    /// # Errors
    ///
    /// Unless there are `width` × `height` × 3 bytes, and at least one pixel.
    pub fn from_rgb(width: u32, height: u32, bytes: Vec<u8>) -> Result<Self> {
        let length = bytes.len();
        let is_whole = |image: &RgbImage| length > 0 && length == 3 * image.pixels().len();
        let image = RgbImage::from_raw(width, height, bytes).filter(is_whole);
        image.map(|image| Self(image.into())).ok_or_else(|| {
            let problem = format!("{length} bytes are no frame of {width} × {height}");
            Error::Invalid(problem + "; give three bytes a pixel")
        })
    }

    /// From red, green, blue and alpha bytes. What is transparent gets a plain background, as in a file.
    ///
    /// # Errors
    ///
    /// Unless there are `width` × `height` × 4 bytes, and at least one pixel.
    pub fn from_rgba(width: u32, height: u32, bytes: &[u8]) -> Result<Self> {
        let length = bytes.len();
        if length == 0 || length as u128 != 4 * u128::from(width) * u128::from(height) {
            let problem = format!("{length} bytes are no frame of {width} × {height}");
            return Err(Error::Invalid(problem + "; give four bytes a pixel"));
        }
        Self::from_rgb(width, height, colour::over_background(bytes))
    }

    pub(super) fn picture(&self, shape: Shape) -> RgbImage {
        scaled((*self.0).clone(), shape)
    }
}

/// An image file, turned upright, scaled, and over a plain background if it is transparent.
pub(super) fn picture(path: &Path, shape: Shape) -> Result<RgbImage> {
    let mut decoder = match decoder(path) {
        Ok(decoder) => decoder,
        Err(cause) => return undecoded(path, cause, shape),
    };
    let (width, height) = decoder.dimensions();
    if u64::from(width) * u64::from(height) > MAX_PIXELS {
        let problem = format!("{width} × {height} is over the limit of {MAX_PIXELS} pixels");
        return Err(Error::in_file(path, problem + "; scale it down"));
    }
    if is_cut_jpeg(path)? {
        return Err(cut_short(path));
    }
    // Damaged EXIF data is no reason to lose the image.
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    let image = match DynamicImage::from_decoder(decoder) {
        Ok(image) => opaque(image),
        Err(cause) => return undecoded(path, cause, shape),
    };
    let mut image = DynamicImage::from(scaled(image, shape));
    // Rotating is cheaper after scaling.
    image.apply_orientation(orientation);
    Ok(image.into_rgb8())
}

fn scaled(image: RgbImage, shape: Shape) -> RgbImage {
    match shape {
        Shape::Square(side) => imageops::resize(&image, side, side, FilterType::CatmullRom),
        Shape::Within(side) => {
            let side = side.min(image.width().max(image.height()));
            DynamicImage::from(image).thumbnail(side, side).into_rgb8()
        }
    }
}

/// Its width and height, from its header.
pub(super) fn size(path: &Path) -> Option<(u32, u32)> {
    Some(decoder(path).ok()?.dimensions())
}

fn decoder(path: &Path) -> ImageResult<impl ImageDecoder> {
    ImageReader::open(path)?.with_guessed_format()?.into_decoder()
}

fn opaque(image: DynamicImage) -> RgbImage {
    let (width, height) = (image.width(), image.height());
    if !image.has_alpha() {
        return image.into_rgb8();
    }
    RgbImage::from_raw(width, height, colour::over_background(&image.into_rgba8()))
        .unwrap_or_default()
}

fn cut_short(path: &Path) -> Error {
    Error::in_file(path, "the image is cut short; copy it again, or remove it")
}

/// Whether a JPEG is truncated, which the decoder hides by filling in the rest. Some cameras omit
/// only the end marker; such a file decodes alike whatever bytes are appended.
fn is_cut_jpeg(path: &Path) -> Result<bool> {
    let format = ImageReader::open(path).and_then(ImageReader::with_guessed_format);
    if format.map_err(Error::io(path))?.format() != Some(image::ImageFormat::Jpeg) {
        return Ok(false);
    }
    let bytes = fs::read(path).map_err(Error::io(path))?;
    if image_formats::has_jpeg_end(&bytes) {
        return Ok(false);
    }
    // A download that broke off may have left zeros.
    let written = &bytes[..bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1)];
    let followed_by = |byte: u8| {
        let whole = [written, &[byte; 64], &[0xff, 0xd9]].concat();
        ImageReader::with_format(Cursor::new(whole), image::ImageFormat::Jpeg).decode().ok()
    };
    Ok(followed_by(0x00).is_none_or(|first| Some(first) != followed_by(0x5a)))
}

/// Gives a file that the `image` crate refused to ffmpeg, if its format is the reason.
fn undecoded(path: &Path, cause: ImageError, shape: Shape) -> Result<RgbImage> {
    require_content(path)?;
    let bytes = fs::read(path).map_err(Error::io(path))?;
    let format = match (image_formats::for_ffmpeg(&bytes), &cause) {
        (Some(_), _) if image_formats::has_cut_box(&bytes) => return Err(cut_short(path)),
        (Some(format), _) => format,
        (None, ImageError::Unsupported(_)) if image::guess_format(&bytes).is_ok() => "such",
        (None, ImageError::Limits(_)) => {
            let problem = format!("the image is too large ({cause}); scale it down");
            return Err(Error::in_file(path, problem));
        }
        (None, _) => {
            let cause = match cause {
                ImageError::Unsupported(_) => "it is in no known format".into(),
                cause => cause.to_string(),
            };
            let problem = format!("the image cannot be read ({cause})");
            return Err(Error::in_file(path, problem + "; copy it again, or remove it"));
        }
    };
    let reason = match ffmpeg::require().map(|()| through_ffmpeg(path, shape)) {
        Ok(Ok(Some(picture))) => return Ok(picture),
        Ok(Err(Error::Interrupted)) => return Err(Error::Interrupted),
        Ok(_) => "this version cannot read this one; install a newer ffmpeg",
        Err(_) => "it did not start; install it",
    };
    let problem = format!("{format} images are read by ffmpeg, and {reason}");
    Err(Error::in_file(path, problem + ", or convert the image to JPEG or PNG"))
}

fn through_ffmpeg(path: &Path, shape: Shape) -> Result<Option<RgbImage>> {
    let video = Video::probe(path)?;
    if !video.is_tile {
        return Ok(video.read_through(&[0], shape)?.and_then(|mut one| one.pop()));
    }
    // A phone's photo is a grid of tiles. Given no stream, ffmpeg joins them or else takes one.
    let options = ["-frames:v", "1", "-pix_fmt", "bgr24", "-c:v", "bmp", "-f", "image2pipe"];
    let mut bytes = Vec::new();
    let call = ffmpeg::Call::new(path).output(&options);
    let ran = call.run(|output| output.take(4 * MAX_PIXELS).read_to_end(&mut bytes))?;
    let is_joined = ran.is_some_and(|(_, log)| log.joins_tiles);
    let whole = is_joined.then(|| image::load_from_memory(&bytes).ok()).flatten();
    Ok(whole.map(|image| scaled(image.into_rgb8(), shape)))
}

#[cfg(test)]
mod tests {
    use image::ImageEncoder;
    use image::codecs::jpeg::JpegEncoder;

    use super::*;

    #[test]
    fn a_photo_is_turned_as_its_camera_noted() {
        let image = RgbImage::from_fn(64, 32, |x, _| [if x < 32 { 255 } else { 0 }; 3].into());
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut encoder = JpegEncoder::new(file.as_file());
        // One entry: orientation 6, a quarter turn clockwise.
        let notes = b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0\x06\0\0\0\0\0\0\0";
        encoder.set_exif_metadata(notes.to_vec()).unwrap();
        image.write_with_encoder(encoder).unwrap();
        let corners = picture(file.path(), Shape::Square(2)).unwrap().into_raw();
        assert_eq!([0, 3, 6, 9].map(|corner| corners[corner] > 128), [true, true, false, false]);
    }

    #[test]
    fn a_drawing_on_a_clear_ground_shows() {
        let file = tempfile::Builder::new().suffix(".png").tempfile().unwrap();
        for (ink, background) in [(0, 255), (120, 255), (255, 0)] {
            let pixel = |x, _| [ink, ink, ink, if x < 8 { 255 } else { 0 }].into();
            image::RgbaImage::from_fn(16, 16, pixel).save(file.path()).unwrap();
            let found = picture(file.path(), Shape::Square(16)).unwrap();
            assert_eq!((found[(0, 0)].0, found[(15, 0)].0), ([ink; 3], [background; 3]));
        }
    }

    #[test]
    fn a_tiled_photo_is_never_taken_for_its_first_tile() {
        // Three red tiles and a last blue one, saved by pillow-heif with `tile_size=64`.
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/tiles.heic");
        match picture(&path, Shape::Square(8)) {
            Ok(whole) => assert!(whole[(0, 0)][0] > 240 && whole[(7, 7)][2] > 240),
            Err(error) => assert!(error.to_string().contains("HEIC images are read by ffmpeg")),
        }
    }

    #[test]
    fn half_a_jpeg_is_refused_and_a_whole_one_is_read_however_it_ends() {
        let image =
            RgbImage::from_fn(96, 96, |x, y| [(x * y) as u8, (9 * x) as u8, y as u8].into());
        let mut bytes = Vec::new();
        let mut encoder = JpegEncoder::new(&mut bytes);
        // This EXIF data has an end marker of its own, as it would with a camera's thumbnail.
        encoder.set_exif_metadata(b"II*\0\xff\xd9".to_vec()).unwrap();
        image.write_with_encoder(encoder).unwrap();
        let error = |bytes: &[u8]| {
            let file = base::testing::file_with(bytes);
            picture(file.path(), Shape::Square(8)).err().map(|error| error.to_string())
        };
        let half = &bytes[..bytes.len() / 2];
        for cut in [half, &[half, &[0; 999]].concat(), &bytes[..bytes.len() - 40]] {
            assert!(error(cut).unwrap().contains("cut short"));
        }
        for whole in [&bytes, &bytes[..bytes.len() - 2], &[&bytes[..], b"a video"].concat()] {
            assert_eq!(error(whole), None);
        }
    }
}
