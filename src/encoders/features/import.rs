//! Users' own arrays, brought into the shape of a store.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use base::{Error, Result, examples, quoted};
use nn::kernels::{add_scaled, sum_rows, unit_length};
use nn::matrix::Matrix;

use super::array_files::{ArrayFile, Parsed};
use super::array_names::{Locations, Stream, group};
use super::sources::Source;
use super::stacked::StoreMetadata;
use super::streams::SIDE_STREAMS;
use super::writer::StoreWriter;
use super::{Extraction, FeatureStore, UNNAMED};
use crate::encoders::{BackboneSettings, ClipFeatures, Pretrained};
use crate::inputs::arrays::Array;
use crate::job::{Events, cancel, storage};

/// Every stream is averaged over this many equal spans of time, which aligns them.
const SPANS: usize = 4;
const CLIPS_PER_COMMIT: usize = 256;

/// Keeps the last file open, since one often holds all the clips.
#[derive(Default)]
struct ArrayReader<'a> {
    open: Option<(&'a Path, ArrayFile)>,
}

pub(crate) fn import(
    files: &[PathBuf],
    backbone: &str,
    store: &Path,
    events: &mut Events,
) -> Result<Extraction> {
    let mut outcome = Extraction::default();
    let mut listed = Vec::new();
    for path in files {
        match ArrayFile::open(path).and_then(|file| file.names()) {
            Ok(names) => listed.push((path.as_path(), names)),
            Err(problem) => outcome.skip(&Error::in_file(path, problem), events),
        }
    }
    let clips = group(&listed, events)?;
    let name = match backbone {
        "" => UNNAMED.to_owned(),
        folder if Path::new(folder).is_dir() => {
            Pretrained::find(&BackboneSettings::of(folder), "", events)?.name
        }
        name => name.to_owned(),
    };
    let present: BTreeSet<Stream> = clips.iter().flat_map(|clip| clip.1.keys()).copied().collect();
    report(&clips, &present, events);
    let mut beside: Vec<Stream> =
        SIDE_STREAMS.into_iter().filter(|stream| present.contains(stream)).collect();
    // Motion or sound alone joins a store that is there, and otherwise stands for the image.
    let has_image = beside.len() < present.len() || beside.is_empty();
    let has_own_rows = has_image || !FeatureStore::is_stacked(store);
    if has_own_rows {
        let image = if has_image { Stream::Image } else { beside.remove(0) };
        let of_image = clips.iter().map(|(id, streams)| (id, seen_as_image(streams, image)));
        add(&of_image.collect::<Vec<_>>(), &name, store, &mut outcome, events)?;
    }
    for stream in beside {
        let having = clips.iter().filter_map(|(id, streams)| {
            Some((id, Locations::from([(Stream::Image, *streams.get(&stream)?)])))
        });
        let mut own = Extraction::default();
        add(&having.collect::<Vec<_>>(), UNNAMED, &store.join(stream.name()), &mut own, events)?;
        outcome.skipped.append(&mut own.skipped);
        if !has_own_rows {
            (outcome.added, outcome.present) = (outcome.added.max(own.added), own.present);
        }
    }
    Ok(outcome)
}

/// Keeps a clip's regions, and makes its stream `image` the image stream.
fn seen_as_image<'a>(streams: &Locations<'a>, image: Stream) -> Locations<'a> {
    let kept = [(Stream::Image, image), (Stream::Regions, Stream::Regions)];
    kept.into_iter().filter_map(|(seen, own)| Some((seen, *streams.get(&own)?))).collect()
}

/// Adds clips that have only an image stream and regions.
fn add(
    clips: &[(&String, Locations)],
    name: &str,
    store: &Path,
    outcome: &mut Extraction,
    events: &mut Events,
) -> Result<()> {
    let mut reader = ArrayReader::default();
    let width =
        clips.iter().find_map(|clip| reader.read(clip.1.get(&Stream::Image)?).ok()?.shape.pop());
    events.stage(format!("importing the features of {} clips", clips.len()), clips.len());
    let mut writer = None;
    for ((id, streams), done) in clips.iter().zip(1..) {
        let path = streams.values().next().map_or(store, |location| location.0);
        let in_clip = |problem| Error::in_file(path, format!("clip {}: {problem}", quoted(id)));
        let features = match reader.clip(streams, width) {
            Ok(features) => features,
            Err(problem) => {
                outcome.skip(&in_clip(problem), events);
                continue;
            }
        };
        let grid = features.regions.shape[0].isqrt();
        let metadata = StoreMetadata::imported(name, grid);
        let writer = match &mut writer {
            Some(writer) => writer,
            none => none.insert(StoreWriter::open(store, &metadata)?),
        };
        let bytes = Vec::from_iter(features.values().flat_map(f32::to_le_bytes));
        let source = Source::new(id, path, format!("{:016x}", storage::hash(&bytes)));
        let is_present = match writer.problem_with(&features) {
            Some(problem) => Err(in_clip(format!("it {problem}"))),
            None => writer.catalogue.has(&source),
        };
        match is_present {
            Ok(true) => outcome.present += 1,
            Ok(false) => {
                writer.add(source, &features)?;
                outcome.added += 1;
            }
            Err(error) => outcome.skip(&error, events),
        }
        if done % CLIPS_PER_COMMIT == 0 {
            writer.commit()?;
            cancel::check()?;
        }
        events.progress(done, None);
    }
    writer.as_mut().map_or(Ok(()), StoreWriter::commit)
}

/// Says how the arrays were understood, since a misread layout is no error.
fn report(clips: &[(String, Locations)], present: &BTreeSet<Stream>, events: &mut Events) {
    let ids: Vec<&String> = clips.iter().map(|clip| &clip.0).collect();
    let streams = Vec::from_iter(present.iter().map(|stream| stream.name())).join(", ");
    let (count, some) = (ids.len(), examples(&ids));
    events.note(format!("found {count} clips ({some}), with the streams {streams}"));
    if ids.len() == 1 {
        events.warn("the rows of an array are read as one clip's frames; if they are clips, use the stacked form");
    }
    for stream in present {
        let lacking: Vec<&String> =
            clips.iter().filter(|clip| !clip.1.contains_key(stream)).map(|clip| &clip.0).collect();
        if !lacking.is_empty() {
            let (count, ids) = (lacking.len(), examples(&lacking));
            events.warn(format!("{count} clips lack the {} stream ({ids})", stream.name()));
        }
    }
}

impl<'a> ArrayReader<'a> {
    /// Returns an array of two or three dimensions, none of them 0, with finite values.
    fn read(&mut self, &(path, name): &(&'a Path, &str)) -> Parsed<Array> {
        let file = match &mut self.open {
            Some((open, file)) if *open == path => file,
            other => &mut other.insert((path, ArrayFile::open(path)?)).1,
        };
        let Array { mut shape, values } = file.read(name)?;
        // A batch of one, or a pooled map, leaves sizes of 1.
        shape.retain(|&size| size != 1);
        shape.splice(..0, vec![1; 2usize.saturating_sub(shape.len())]);
        if values.is_empty() || shape.len() > 3 {
            return Err(format!("the shape is {shape:?}; save [frames, width] or [width]"));
        }
        if !values.iter().all(|value| value.is_finite()) {
            return Err("it has NaN or infinite values; extract it again".into());
        }
        Ok(Array { shape, values })
    }

    /// A clip that lacks the image stream, of `width`, gets zeros.
    fn clip(&mut self, streams: &Locations<'a>, width: Option<usize>) -> Parsed<ClipFeatures> {
        let mut read = |stream| streams.get(&stream).map(|at| self.read(at)).transpose();
        let (image, regions) = (read(Stream::Image)?, read(Stream::Regions)?.map(square));
        let (rows, width) = match (image, &regions, width) {
            (Some(Array { shape, values }), _, Some(width)) if shape[1..] == [width] => {
                (unit_length(values, width), width)
            }
            (Some(Array { shape, .. }), _, width) => {
                let width = width.unwrap_or_default();
                return Err(format!(
                    "the shape is {shape:?}; save [frames, {width}], and name a grid's array `regions`"
                ));
            }
            (None, _, Some(width)) => (vec![0.0; width], width),
            (None, Some(Array { shape, values }), None) => {
                (unit_length(sum_rows(values, shape[1]), shape[1]), shape[1])
            }
            (None, None, None) => {
                return Err("it has neither frames nor regions; add one of them".into());
            }
        };
        let values: Vec<f32> = (0..SPANS).flat_map(|span| span_mean(&rows, width, span)).collect();
        let whole = || Array::of_rows(unit_length(sum_rows(&values, width), width), width);
        let regions = regions.unwrap_or_else(whole);
        Ok(ClipFeatures { frames: Array { shape: vec![SPANS, width], values }, regions })
    }
}

/// The mean of `rows` over one of [`SPANS`] equal spans of time, each row weighted by its overlap.
fn span_mean(rows: &[f32], width: usize, span: usize) -> Vec<f32> {
    let (count, mut mean) = (rows.len() / width, vec![0.0; width]);
    for (number, row) in rows.chunks_exact(width).enumerate() {
        let end = ((number + 1) * SPANS).min((span + 1) * count);
        let overlap = end.saturating_sub((number * SPANS).max(span * count));
        add_scaled(&mut mean, overlap as f32 / count as f32, row);
    }
    mean
}

/// The regions of one frame, L2-normalised, and repeated until they fill a square grid.
fn square(Array { shape, mut values }: Array) -> Array {
    let mut width = shape[shape.len() - 1];
    match shape[..] {
        // PyTorch's maps are [width, rows, columns].
        [first, rows, columns] if rows == columns && first > rows => {
            (values, width) = (Matrix::new(&values, rows * columns).transposed().to_vec(), first);
        }
        [frames, regions, _] if frames != regions => values.truncate(regions * width),
        _ => {}
    }
    let cells = ((values.len() / width - 1).isqrt() + 1).pow(2);
    let values = unit_length(values, width).into_iter().cycle().take(cells * width).collect();
    Array { shape: vec![cells, width], values }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::inputs::arrays::npy;

    const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/arrays");

    fn rounded(values: Result<Vec<f32>>) -> Vec<f32> {
        values.unwrap().iter().map(|value| (value * 100.0).round() / 100.0).collect()
    }

    /// `scripts/array_fixtures.py` saves the same two clips with NumPy, h5py and safetensors.
    #[test]
    fn every_form_gives_the_same_features() {
        for form in ["npy", "npz", "all.npz", "all.safetensors", "all.h5", "chunked.hdf5"] {
            let store = FeatureStore::open(Path::new(FIXTURES).join(form)).unwrap();
            assert_eq!(store.ids(), ["007", "b"], "{form}");
            let frames = rounded(store.frames(0));
            assert_eq!(frames, [0.6, 0.8, 0.6, 0.8, 0.0, -1.0, 0.0, -1.0], "{form}");
            assert_eq!(rounded(store.regions(1)), [1.0, 0.0], "{form}");
            assert!(store.backbone.is_unnamed() && store.sampled_frames().is_none());
        }
    }

    #[test]
    fn streams_of_unequal_length_are_aligned_by_time_and_may_be_missing() {
        for form in ["streams.h5", "streams"] {
            let store = FeatureStore::open(Path::new(FIXTURES).join(form)).unwrap();
            assert_eq!((&*store.backbone.name, store.backbone.grid), ("imported", 2), "{form}");
            assert_eq!(rounded(store.frames(0))[..4], [0.6, 0.8, 0.6, 0.8], "{form}");
            // The audio has three rows, and changes direction after the first.
            let audio = rounded(store.stream(Stream::Audio, 0));
            assert_eq!(audio[..4], [1.0, 0.0, 0.45, 0.89], "{form}");
            assert!(store.stream(Stream::Audio, 1).unwrap().is_empty());
            assert_eq!(rounded(store.regions(0)), [1.0, 0.0, 0.0, 1.0, -1.0, 0.0, 1.0, 0.0]);
        }
    }

    #[test]
    fn sound_alone_joins_a_store_or_else_stands_for_the_image() {
        let (folder, events) = (tempfile::tempdir().unwrap(), &mut Events(&mut |_| {}));
        let sound = folder.path().join("007.npz");
        let mut archive = zip::ZipWriter::new(std::fs::File::create(&sound).unwrap());
        archive.start_file("audio.npy", zip::write::SimpleFileOptions::default()).unwrap();
        std::io::Write::write_all(&mut archive, &npy("|i1", "False", "(3,)", &[0, 0, 5])).unwrap();
        archive.finish().unwrap();
        let store = folder.path().join("store");
        import(&[Path::new(FIXTURES).join("all.h5")], "", &store, events).unwrap();
        assert_eq!(import(std::slice::from_ref(&sound), "", &store, events).unwrap().added, 1);
        let store = FeatureStore::open(store).unwrap();
        assert_eq!(rounded(store.stream(Stream::Audio, 0))[..3], [0.0, 0.0, 1.0]);
        assert_eq!(FeatureStore::open(sound).unwrap().backbone.frame_width, 3);
    }

    #[test]
    fn a_map_with_its_channels_first_is_turned() {
        let values = [[1.0, 0.0, 0.0, 0.0], [0.0, 2.0, 0.0, 0.0], [0.0, 0.0, 3.0, 4.0]].concat();
        let Array { shape, values } = square(Array { shape: vec![3, 2, 2], values });
        assert_eq!((shape, &values[3..9]), (vec![4, 3], &[0.0, 1.0, 0.0, 0.0, 0.0, 1.0][..]));
    }

    #[test]
    fn a_bad_clip_is_named_and_the_rest_are_imported() {
        let folder = tempfile::tempdir().unwrap();
        let two =
            |first: f32| npy("<f4", "False", "(2,)", &[first, 1.0].map(f32::to_le_bytes).concat());
        let files = [
            ("a.npy", two(1.0)),
            ("cut.npy", two(1.0)[..70].to_vec()),
            ("nan.npy", two(f32::NAN)),
            ("torn.h5", b"\x89HDF\r\n\x1a\n".to_vec()),
            ("wide.npy", npy("|i1", "False", "(3,)", &[1; 3])),
        ];
        let paths = files.map(|(name, bytes)| {
            std::fs::write(folder.path().join(name), bytes).unwrap();
            folder.path().join(name)
        });
        let message = FeatureStore::open(folder.path()).err().unwrap().to_string();
        assert!(message.contains("torn.h5: it cannot be read"));
        let store = folder.path().join("store");
        let run = || import(&paths, "mine", &store, &mut Events(&mut |_| {})).unwrap();
        let (first, second) = (run(), run());
        assert_eq!((first.added, second.added, second.present), (1, 0, 1));
        let causes = ["cannot be read", "do not fit", "\"nan\": it has NaN", "save [frames, 2]"];
        assert_eq!(first.skipped.len(), 4, "{first:?}");
        assert!(first.skipped.iter().zip(causes).all(|(said, cause)| said.contains(cause)));
    }
}
