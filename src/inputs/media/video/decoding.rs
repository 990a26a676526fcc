//! One pass of ffmpeg over a video. Only the chosen pictures leave it.

use std::io::{self, BufRead};

use base::Result;
use image::RgbImage;

use super::Video;
use crate::inputs::media::colour::Colour;
use crate::inputs::media::ffmpeg::{self, Call};
use crate::inputs::media::sampling::Shape;

/// The filters' time base, in ticks per second.
const TICKS: f64 = 1e6;

/// Which pictures to keep. The lists are in order, and not empty.
pub(super) enum Choice {
    /// By their index among the pictures that the pass decodes.
    Indices(Vec<usize>),
    /// The first picture at or after each of the timestamps. The pass stops at `end`.
    Timestamps { from: Vec<f64>, end: f64 },
}

pub(super) struct Decoded {
    pub(super) picture: RgbImage,
    /// In the file's own seconds; NaN if ffmpeg did not say.
    pub(super) timestamp: f64,
}

impl Choice {
    fn filters(&self) -> (String, usize) {
        let ticks = |seconds: &f64| (seconds * TICKS).floor() as i64;
        match self {
            Self::Indices(indices) => {
                let indices = Vec::from_iter(indices.iter().map(|&index| index as i64));
                let select = search("n", &indices, &|index| format!("eq(n,{index})"));
                (format!("select='{select}'"), indices.len())
            }
            Self::Timestamps { from, end } => {
                let is_first = |from| format!("gte(pts,{from})*not(gte(prev_selected_pts,{from}))");
                let select = search("pts", &Vec::from_iter(from.iter().map(ticks)), &is_first);
                (format!("trim=end_pts={},select='{select}'", ticks(end)), from.len())
            }
        }
    }
}

/// An expression that applies `test` with the last of the `limits` that `variable` has reached.
/// It is a binary search, since ffmpeg refuses a sum of over 100 terms.
fn search(variable: &str, limits: &[i64], test: &dyn Fn(i64) -> String) -> String {
    if let &[limit] = limits {
        return test(limit);
    }
    let (low, high) = limits.split_at(limits.len() / 2);
    let [below, above] = [low, high].map(|half| search(variable, half, test));
    format!("if(lt({variable},{}),{below},{above})", high[0])
}

impl Video {
    /// A call that reads this video by the clock that its timeline was made from.
    pub(super) fn call(&self) -> Call<'_> {
        Call::new(&self.path).input(if self.keeps_clock { &["-copyts"] } else { &[] })
    }

    /// The chosen pictures, upright. There are fewer if the video ends before them.
    pub(super) fn decode(&self, call: Call, choice: &Choice, shape: Shape) -> Result<Vec<Decoded>> {
        let scale = match shape {
            // The parameters make it the cubic that images are scaled with.
            Shape::Square(side) => format!(
                "{side}:{side}:flags=bicubic+accurate_rnd+full_chroma_int:param0=0:param1=0.5"
            ),
            Shape::Within(side) => format!("{side}:{side}:force_original_aspect_ratio=decrease"),
        };
        let (select, most) = choice.filters();
        let filters = format!(
            "settb=AVTB,{select},scale={scale},format={},showinfo,setpts=N/TB",
            self.colour.pixel_format()
        );
        let read = |output: &mut dyn BufRead| {
            let pictures = std::iter::from_fn(|| read_picture(output, self.colour).transpose());
            pictures.take(most).collect::<io::Result<Vec<_>>>()
        };
        // Filters that start again at a change of size would lose their count of frames.
        let (pictures, log) = (call.input(&["-reinit_filter", "0"]))
            .output(&["-map", ffmpeg::VIDEO, "-vf", &filters])
            .output(&[ffmpeg::timing_option(), "passthrough"])
            .output(&["-frames:v", &most.to_string(), "-c:v", "pam", "-f", "image2pipe"])
            .run(read)?
            .unwrap_or_default();
        let timestamps = log.timestamps.into_iter().chain(std::iter::repeat(f64::NAN));
        let decoded = |(picture, ticks): (_, f64)| Decoded { picture, timestamp: ticks / TICKS };
        Ok(pictures.into_iter().zip(timestamps).map(decoded).collect())
    }
}

/// One picture in Netpbm's PAM format; `None` at the end of the output.
fn read_picture(output: &mut dyn BufRead, colour: Colour) -> io::Result<Option<RgbImage>> {
    let (mut width, mut height) = (0, 0);
    for line in (&mut *output).lines() {
        let line = line?;
        match line.split_once(' ') {
            Some(("WIDTH", number)) => width = number.parse().map_err(io::Error::other)?,
            Some(("HEIGHT", number)) => height = number.parse().map_err(io::Error::other)?,
            None if line == "ENDHDR" => {
                let mut bytes = vec![0; width as usize * height as usize * colour.pixel_bytes()];
                let is_whole = output.read_exact(&mut bytes).is_ok() && !bytes.is_empty();
                let rgb = is_whole.then(|| colour.to_rgb(bytes));
                return Ok(rgb.and_then(|rgb| RgbImage::from_raw(width, height, rgb)));
            }
            _ => {}
        }
    }
    Ok(None)
}
