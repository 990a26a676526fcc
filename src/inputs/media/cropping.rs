//! Parts of a clip's square pictures, at another size.

use base::Result;
use image::RgbImage;
use image::imageops::{self, FilterType};

use super::{Clip, Frames, Picture};

/// A part of a square picture, in shares of its side.
#[derive(Clone, Copy)]
pub(crate) struct Square {
    pub(crate) left: f32,
    pub(crate) top: f32,
    pub(crate) side: f32,
}

impl Square {
    const WHOLE: Self = Self { left: 0.0, top: 0.0, side: 1.0 };

    /// This part of a picture, `side` pixels wide and high.
    fn of(self, picture: Picture, side: usize) -> Picture {
        let (whole, side) = ((picture.len() / 3).isqrt() as u32, side as u32);
        let picture = RgbImage::from_raw(whole, whole, picture).unwrap_or_default();
        let [left, top, own] =
            [self.left, self.top, self.side].map(|own| (own * whole as f32) as u32);
        let part = imageops::crop_imm(&picture, left, top, own, own).to_image();
        imageops::resize(&part, side, side, FilterType::CatmullRom).into_raw()
    }
}

impl Clip {
    /// One part of each of `count` frames. They are decoded anew, large enough to keep its detail.
    pub(crate) fn close_up(&self, count: usize, part: Square, side: usize) -> Result<Frames> {
        let Frames { pictures, order } =
            self.frames(count, (side as f32 / part.side).ceil() as usize)?;
        Ok(Frames { pictures: pictures.into_iter().map(|own| part.of(own, side)).collect(), order })
    }
}

impl Frames {
    /// Of frames that come between their neighbours: those alone, `side` pixels wide and high.
    pub(crate) fn key_frames(&self, side: usize) -> Self {
        let key = |three: &[usize]| Square::WHOLE.of(self.pictures[three[1]].clone(), side);
        let pictures = Vec::from_iter(self.order.chunks_exact(3).map(key));
        Self { order: (0..pictures.len()).collect(), pictures }
    }
}
