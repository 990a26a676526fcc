//! The part of a call that finds, cuts and encodes files and frames.

use std::path::PathBuf;

use base::{Error, Result};

use super::call::{Call, Remarks};
use super::sink::{Joining, Sink};
use super::{Clips, Cut};
use crate::inputs::media::{Clip, Cutting, ImageFolders, Layout, find_clips};
use crate::job::{Events, cancel};
use crate::run::{Known, KnownLabels};

const SHORTEST_WINDOW: f64 = 0.1;

impl Call<'_> {
    pub(super) fn find(&self, clips: Clips, events: &mut Events) -> Result<Known<Clip>> {
        let (labels, model) = (&self.options.labels, &self.loaded.model);
        let refuse = |problem: &str| Err(Error::Invalid(problem.into()));
        match clips {
            Clips::Files(paths) => labels.of_files(paths, &self.settings, model, events),
            _ if *labels != KnownLabels::None => {
                refuse("only files and stored clips can be given labels")
            }
            Clips::Frames(clips) if !clips.iter().any(Vec::is_empty) => {
                let clip = |(given, number): (Vec<_>, usize)| Clip {
                    id: number.to_string(),
                    given,
                    ..Clip::default()
                };
                Ok(Known::unlabelled(clips.iter().cloned().zip(0..).map(clip).collect()))
            }
            _ => refuse("a clip has no frames; give each at least one"),
        }
    }

    pub(super) fn of_media(
        &self,
        Known { mut clips, labels, skipped }: Known<Clip>,
        stage: &str,
        remarks: &mut Remarks,
        events: &mut Events,
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>> {
        clips.retain(|clip| !sink.has(&clip.id, Some(clip)));
        if clips.is_empty() {
            return Ok(skipped);
        }
        let given = self.loaded.model.given(&labels, events)?;
        let (encoders, mut done) = (self.encoders(&clips, events)?, 0);
        events.stage(stage, clips.len());
        let unread = encoders.encode(&clips, events, |batch, features, events| {
            if let Some(features) = features {
                let ids = Vec::from_iter(features.ids().iter().zip(0..));
                let predictions = self.of_batch(&features, &ids, &given, remarks)?;
                for ((id, _), found) in ids.iter().zip(predictions) {
                    sink.add(id, batch.iter().find(|clip| clip.id == **id), found)?;
                }
            }
            done += batch.len();
            events.progress(done, None);
            sink.flush()
        })?;
        Ok([skipped, unread].concat())
    }

    /// Captions the segments of one video after another.
    pub(super) fn of_videos(
        &self,
        paths: &[PathBuf],
        cut: Cut,
        remarks: &mut Remarks,
        events: &mut Events,
        sink: &mut dyn Sink,
    ) -> Result<Vec<String>> {
        let cutting = self.cutting(cut)?;
        let mut videos = find_videos(paths, events)?;
        videos.retain(|video| !sink.has(&video.id, Some(video)));
        let mut skipped = Vec::new();
        for (video, number) in videos.iter().zip(1..) {
            let name = format!("{} ({number} of {})", video.id, videos.len());
            events.stage(format!("cutting {name}"), 0);
            let segments = video.segments(cutting);
            let segments = match cancel::check().and(segments) {
                Ok(segments) => Known::unlabelled(segments),
                Err(error @ (Error::Input { .. } | Error::Io { .. })) => {
                    events.warn(format!("skipped {error}"));
                    skipped.push(error.to_string());
                    continue;
                }
                Err(error) => return Err(error),
            };
            let stage = &format!("captioning {name}");
            let unread = if cutting == Cutting::AtShots {
                let mut joining = Joining { video, sink, open: None };
                let unread = self.of_media(segments, stage, remarks, events, &mut joining)?;
                remarks.blank.clear();
                joining.close().map(|()| unread)?
            } else {
                self.of_media(segments, stage, remarks, events, sink)?
            };
            sink.end_video(video, unread.is_empty())?;
            skipped.extend(unread);
        }
        Ok(skipped)
    }

    fn cutting(&self, cut: Cut) -> Result<Cutting> {
        match cut {
            _ if self.options.labels != KnownLabels::None => Err(Error::Invalid(
                "a video that is cut into windows or shots cannot be given labels".into(),
            )),
            Cut::Shots => Ok(Cutting::AtShots),
            Cut::Windows(seconds @ SHORTEST_WINDOW..f64::INFINITY) => Ok(Cutting::Every(seconds)),
            Cut::Windows(seconds) => Err(Error::Invalid(format!(
                "a window cannot last {seconds} seconds; give {SHORTEST_WINDOW} or more"
            ))),
        }
    }
}

fn find_videos(paths: &[PathBuf], events: &mut Events) -> Result<Vec<Clip>> {
    let layout = Layout { image_folders: ImageFolders::Stills, has_classes: false };
    let (videos, images): (Vec<Clip>, Vec<Clip>) =
        find_clips(paths, layout, events)?.into_iter().partition(Clip::needs_ffmpeg);
    match (&videos[..], &images[..]) {
        ([], [image, ..]) => {
            return Err(Error::in_file(
                &image.path,
                "only a video has times; name videos, or folders of them",
            ));
        }
        (_, []) => {}
        _ => events.warn(format!("{} images have no times, and are left out", images.len())),
    }
    Ok(videos)
}
