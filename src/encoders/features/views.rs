//! *Views* of a clip: summaries over time of its streams, which can be joined into one vector.

use base::Result;
use nn::kernels::{add_scaled, dot, sum_rows, unit_length};
use serde::{Deserialize, Serialize};

use super::array_names::Stream;
use super::{FeatureStore, StreamModel, motion, streams};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Summary {
    Mean,
    /// The slope over time, which changes its sign if the clip is played backwards.
    Trend,
    /// The standard deviation over time.
    Spread,
    /// A video encoder's own vector of the clip.
    Whole,
}

/// Each view's usual length in the joined vector. The first is the clip's appearance.
const VIEWS: [(Stream, Summary, f32); 9] = [
    (Stream::Image, Summary::Mean, 1.0),
    (Stream::Image, Summary::Trend, 0.7),
    (Stream::Image, Summary::Spread, 0.5),
    (Stream::Video, Summary::Mean, 1.4),
    (Stream::Video, Summary::Trend, 0.6),
    (Stream::Video, Summary::Whole, 0.7),
    (Stream::Motion, Summary::Mean, 1.0),
    (Stream::Motion, Summary::Trend, 0.5),
    (Stream::Motion, Summary::Spread, 0.4),
];
/// The streams whose views tell of time, in the order of [`Scales`].
const STREAMS: [Stream; 3] = [Stream::Video, Stream::Motion, Stream::Image];
/// Vectors that differ by less than this, in squared length, do not change.
const UNCHANGED: f32 = 1e-8;

/// Factors on the usual lengths of the views of: the video encoder, motion, and the frames' change.
pub(crate) type Scales = [f32; STREAMS.len()];

/// All the views of one clip. That of a stream which the clip lacks is empty, and a change that
/// does not happen is zeros.
#[derive(Clone)]
pub(crate) struct ClipViews([Vec<f32>; VIEWS.len()]);

impl ClipViews {
    pub(crate) fn of(store: &FeatureStore, row: usize) -> Result<Self> {
        let frames = unit_length(store.frames(row)?, store.backbone.frame_width);
        let mut views = Self::of_frames(&frames, store.backbone.frame_width);
        for stream in [Stream::Video, Stream::Motion] {
            let Some((side, row)) = store.side_row(stream, row) else { continue };
            views.summarise(
                stream,
                &unit_length(side.frames(row)?, side.frame_width()),
                side.frame_width(),
            );
            if let Some(whole) = index(stream, Summary::Whole) {
                views.0[whole] = side.regions(row)?;
            }
        }
        Ok(views)
    }

    /// `frames` are rows of length 1.
    pub(crate) fn of_frames(frames: &[f32], width: usize) -> Self {
        let mut views = Self(Default::default());
        views.summarise(Stream::Image, frames, width);
        views
    }

    #[cfg(test)]
    pub(crate) fn with_motion(mut self, rows: &[f32], width: usize) -> Self {
        self.summarise(Stream::Motion, rows, width);
        self
    }

    fn summarise(&mut self, stream: Stream, rows: &[f32], width: usize) {
        let count = (rows.len() / width) as f32;
        let mean = Vec::from_iter(sum_rows(rows, width).iter().map(|sum| sum / count));
        let (mut trend, mut spread) = (vec![0.0; width], vec![0.0; width]);
        for (time, row) in rows.chunks_exact(width).enumerate() {
            let change = Vec::from_iter(row.iter().zip(&mean).map(|(value, mean)| value - mean));
            add_scaled(&mut trend, time as f32 - (count - 1.0) / 2.0, &change);
            spread
                .iter_mut()
                .zip(&change)
                .for_each(|(sum, change)| *sum += change * change / count);
        }
        if spread.iter().sum::<f32>() <= UNCHANGED {
            (trend, spread) = (vec![0.0; width], vec![0.0; width]);
        }
        spread.iter_mut().for_each(|variance| *variance = variance.sqrt());
        let mean = unit_length(mean, width);
        for (summary, view) in
            [(Summary::Mean, mean), (Summary::Trend, trend), (Summary::Spread, spread)]
        {
            if let Some(index) = index(stream, summary) {
                self.0[index] = view;
            }
        }
    }

    /// The views of the same clip played backwards. A video encoder's own vector hardly changes.
    pub(crate) fn reversed(&self) -> Self {
        let mut reversed = self.clone();
        for (view, (stream, summary, _)) in reversed.0.iter_mut().zip(VIEWS) {
            if stream == Stream::Motion {
                motion::turn_around(view);
            }
            if summary == Summary::Trend {
                view.iter_mut().for_each(|slope| *slope = -*slope);
            }
        }
        reversed
    }

    /// The mean frame, at length 1.
    pub(crate) fn appearance(&self) -> &[f32] {
        &self.0[0]
    }

    /// The video encoder's vector of the clip, at length 1. Empty if there is none.
    pub(crate) fn as_video(&self) -> &[f32] {
        index(Stream::Video, Summary::Whole).map_or(&[], |index| &self.0[index])
    }
}

fn index(stream: Stream, summary: Summary) -> Option<usize> {
    VIEWS.iter().position(|view| (view.0, view.1) == (stream, summary))
}

/// Some views, as a model was trained on them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Views {
    views: Vec<View>,
    /// What made their streams, besides the backbone.
    models: Vec<StreamModel>,
}

#[derive(Clone, Serialize, Deserialize)]
struct View {
    stream: Stream,
    summary: Summary,
    length: f32,
    /// Of the training clips that have the view.
    mean: Vec<f32>,
}

impl View {
    fn of<'c>(&self, clip: &'c ClipViews) -> &'c [f32] {
        let own = index(self.stream, self.summary).map(|index| &clip.0[index][..]);
        own.filter(|own| own.len() == self.mean.len()).unwrap_or_default()
    }

    fn tells_of_time(&self) -> bool {
        (self.stream, self.summary) != (Stream::Image, Summary::Mean)
    }
}

impl Views {
    /// The appearance, and every other view that some of the `clips` have.
    pub(crate) fn fit(clips: &[ClipViews]) -> Self {
        let view = |(index, (stream, summary, length)): (usize, (Stream, Summary, f32))| {
            let own = clips.iter().map(|clip| &clip.0[index]);
            let own = Vec::from_iter(own.filter(|own| index == 0 || dot(own, own) > 0.0));
            let mut mean = vec![0.0; own.first()?.len()];
            own.iter().for_each(|view| add_scaled(&mut mean, (own.len() as f32).recip(), view));
            Some(View { stream, summary, length, mean })
        };
        Self { views: VIEWS.into_iter().enumerate().filter_map(view).collect(), models: vec![] }
    }

    /// 1 for each kind of view that these have, and 0 for the others.
    pub(crate) fn present(&self) -> Scales {
        let has =
            |stream| self.views.iter().any(|view| view.stream == stream && view.tells_of_time());
        STREAMS.map(|stream| f32::from(has(stream)))
    }

    /// Views that are scaled by 0 are left out.
    pub(crate) fn scaled(&self, scales: Scales) -> Self {
        let mut scaled = self.clone();
        for view in scaled.views.iter_mut().filter(|view| view.tells_of_time()) {
            let own = STREAMS.iter().zip(scales).find(|entry| *entry.0 == view.stream);
            view.length *= own.map_or(0.0, |entry| entry.1);
        }
        scaled.views.retain(|view| view.length > 0.0);
        scaled
    }

    /// All but the appearance, as the `store`'s models made them.
    pub(crate) fn dynamics(&self, store: &FeatureStore) -> Self {
        let views = Vec::from_iter(self.views.iter().filter(|view| view.tells_of_time()).cloned());
        let used =
            STREAMS.into_iter().filter(|&stream| views.iter().any(|own| own.stream == stream));
        Self { models: used.filter_map(|stream| store.stream_model(stream)).collect(), views }
    }

    /// In words, the kinds of view that tell of time.
    pub(crate) fn described(&self) -> Vec<&'static str> {
        let names = ["the video encoder", "optical flow", "the frames' change"];
        names.into_iter().zip(self.present()).filter(|own| own.1 > 0.0).map(|own| own.0).collect()
    }

    pub(super) fn models(&self) -> &[StreamModel] {
        &self.models
    }

    /// Refuses a store whose streams were made by other models.
    pub(super) fn check(&self, store: &FeatureStore) -> Result<()> {
        self.models.iter().try_for_each(|model| {
            let view = self.views.iter().find(|view| view.stream == model.stream);
            let first = store.side_stores(model.stream).take(1);
            streams::check_sides(first, store, model, view.map_or(0, |view| view.mean.len()))
        })
    }

    pub(crate) fn has_streams(&self) -> bool {
        self.views.iter().any(|view| view.stream != Stream::Image)
    }

    pub(crate) fn are_all_in(&self, clip: &ClipViews) -> bool {
        self.views.iter().all(|view| !view.of(clip).is_empty())
    }

    /// The training clips' mean appearance. Empty if these views leave it out.
    pub(crate) fn mean_appearance(&self) -> &[f32] {
        self.views.first().filter(|view| !view.tells_of_time()).map_or(&[], |view| &view.mean)
    }

    /// The same for [`ClipViews::as_video`].
    pub(crate) fn mean_video(&self) -> &[f32] {
        self.views.iter().find(|view| view.summary == Summary::Whole).map_or(&[], |view| &view.mean)
    }

    /// Where the video encoder's vector starts in the joined one, and its length there.
    pub(crate) fn place_of_video(&self) -> Option<(usize, f32)> {
        let index = self.views.iter().position(|view| view.summary == Summary::Whole)?;
        Some((
            self.views[..index].iter().map(|view| view.mean.len()).sum(),
            self.views[index].length,
        ))
    }

    /// The width of the joined vector.
    pub(crate) fn width(&self) -> usize {
        self.views.iter().map(|view| view.mean.len()).sum()
    }

    /// The length of the joined vector of a clip that has every view.
    pub(crate) fn length(&self) -> f32 {
        self.views.iter().map(|view| view.length.powi(2)).sum::<f32>().sqrt()
    }

    /// The clip's views, each centred and scaled to its length. One that it lacks is zeros.
    pub(crate) fn join(&self, clip: &ClipViews) -> Vec<f32> {
        let mut joined = Vec::with_capacity(self.width() + 1);
        for view in self.views.iter().filter(|view| !view.mean.is_empty()) {
            let (own, mut centred) = (view.of(clip), vec![0.0; view.mean.len()]);
            if dot(own, own) > 0.0 {
                centred.copy_from_slice(own);
                add_scaled(&mut centred, -1.0, &view.mean);
            }
            let centred = unit_length(centred, view.mean.len());
            joined.extend(centred.iter().map(|value| value * view.length));
        }
        joined
    }
}

#[cfg(test)]
mod tests {
    use nn::testing::assert_close;

    use super::*;

    #[test]
    fn only_the_trend_tells_a_clip_from_its_reverse_and_a_still_has_none() {
        let clips = [[1.0, 0.0, 0.0, 1.0], [0.0, 1.0, 1.0, 0.0], [1.0, 0.0, 1.0, 0.0]]
            .map(|frames| ClipViews::of_frames(&frames, 2));
        let views = Views::fit(&clips);
        assert_eq!(views.described(), ["the frames' change"]);
        let [forwards, backwards, still] = clips.each_ref().map(|clip| views.join(clip));
        let step = 0.7 * 0.5f32.sqrt();
        assert_close(&forwards[2..4], &[-step, step], "forwards");
        assert_close(&backwards[2..4], &[step, -step], "backwards");
        assert_eq!((&forwards[..2], &still[2..]), (&backwards[..2], &[0.0; 4][..]));
        assert_eq!(views.join(&clips[0].reversed()), backwards);
        assert_eq!(views.scaled([0.0; 3]).width(), 2);
    }
}
