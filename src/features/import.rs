//! Users' own arrays, brought into the shape of a store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::array_files::ArrayFile;
use super::stacked::{Description, GROWING};
use super::writer::{Source, StoreWriter};
use super::{Extraction, UNNAMED};
use crate::backbone::Pretrained;
use crate::data::arrays::Array;
use crate::data::ids::{distinct_ids, without_media_ending};
use crate::data::quoted;
use crate::events::Events;
use crate::nn::kernels::{add_scaled, sum_rows, unit_length};
use crate::{Error, Result, storage};

/// Every stream is averaged over this many equal spans of time, which aligns them.
const SPANS: usize = 4;
const CLIPS_A_COMMIT: usize = 256;

type Parsed<T> = std::result::Result<T, String>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stream {
    Image,
    Motion,
    Audio,
    Regions,
}

impl Stream {
    const NAMES: [(&str, Self); 5] = [
        ("image", Self::Image),
        ("motion", Self::Motion),
        ("audio", Self::Audio),
        ("regions", Self::Regions),
        ("frames", Self::Image),
    ];

    fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|entry| name.eq_ignore_ascii_case(entry.0)).map(|entry| entry.1)
    }
}

/// A clip's streams: for each, the number of its file and the array's name there.
type Places = BTreeMap<Stream, (usize, String)>;

/// Keeps the last file open, since one often holds all the clips.
struct Reader<'a> {
    files: &'a [PathBuf],
    open: Option<(usize, ArrayFile)>,
}

pub(super) fn import(
    files: &[PathBuf],
    backbone: &str,
    store: &Path,
    events: &mut Events,
) -> Result<Extraction> {
    let mut outcome = Extraction::default();
    let clips = list_clips(files, &mut outcome, events)?;
    let mut reader = Reader { files, open: None };
    let widths = reader.widths(&clips);
    let mut name = match backbone {
        "" => UNNAMED.to_owned(),
        folder if Path::new(folder).is_dir() => Pretrained::find(folder, "", events)?.name,
        name => name.to_owned(),
    };
    // Frames with more in them are no longer the backbone's own.
    for (stream, _) in Stream::NAMES[1..3].iter().filter(|entry| widths.contains_key(&entry.1)) {
        name += &format!("+{stream}");
    }

    events.stage(format!("importing the features of {} clips", clips.len()), clips.len());
    let mut writer = None;
    for ((id, places), done) in clips.iter().zip(1..) {
        let path = &files[places.values().next().map_or(0, |place| place.0)];
        let fault = |problem| Error::in_file(path, format!("clip {}: {problem}", quoted(id)));
        let arrays = match reader.clip(places, &widths) {
            Ok(arrays) => arrays,
            Err(problem) => {
                outcome.skip(&fault(problem), events);
                continue;
            }
        };
        let grid = arrays[1].shape[0].isqrt();
        let description =
            Description { version: GROWING, backbone: name.clone(), grid, sampled_frames: None };
        let writer = match &mut writer {
            Some(writer) => writer,
            none => none.insert(StoreWriter::open(store, &description)?),
        };
        let bytes: Vec<u8> = arrays
            .iter()
            .flat_map(|array| &array.values)
            .flat_map(|value| value.to_le_bytes())
            .collect();
        let source = Source::new(id, path, format!("{:016x}", storage::hash(&bytes)));
        match writer
            .fault(&arrays)
            .map_or_else(|| writer.has(&source), |problem| Err(fault(format!("it {problem}"))))
        {
            Ok(true) => outcome.present += 1,
            Ok(false) => {
                writer.add(source, &arrays)?;
                outcome.added += 1;
            }
            Err(fault) => outcome.skip(&fault, events),
        }
        if done % CLIPS_A_COMMIT == 0 {
            writer.commit()?;
        }
        events.progress(done, None);
    }
    writer.as_mut().map_or(Ok(()), StoreWriter::commit)?;
    Ok(outcome)
}

/// An array's name gives its clip, its stream, or both as `clip/stream`. A file's name or its
/// folder's gives the rest.
fn list_clips(
    files: &[PathBuf],
    outcome: &mut Extraction,
    events: &mut Events,
) -> Result<Vec<(String, Places)>> {
    let mut clips: BTreeMap<PathBuf, Places> = BTreeMap::new();
    for (number, path) in files.iter().enumerate() {
        let names = match ArrayFile::open(path).and_then(|file| file.names()) {
            Ok(names) => names,
            Err(problem) => {
                outcome.skip(&Error::in_file(path, problem), events);
                continue;
            }
        };
        let stem = path.with_extension("");
        for name in &names {
            let is_own =
                name.is_empty() || (names.len() == 1 && (files.len() > 1 || name == "arr_0"));
            let is_stream = |part: &std::ffi::OsStr| part.to_str().and_then(Stream::named);
            let own_name = is_own
                .then(|| is_stream(name.as_ref()).map(|_| name.as_str()))
                .unwrap_or(Some(name));
            let whole = stem.join(own_name.unwrap_or_default().trim_start_matches('/'));
            // The last three parts are the array's name, the file's and the folder's, or fewer.
            let mut parts: Vec<_> = whole.iter().collect();
            let place = (parts.len().saturating_sub(3)..parts.len())
                .rev()
                .find(|&place| is_stream(parts[place]).is_some());
            let stream =
                place.and_then(|place| is_stream(parts.remove(place))).unwrap_or(Stream::Image);
            let mut clip: PathBuf = parts.into_iter().collect();
            let last = clip.file_name().unwrap_or_default().to_string_lossy().into_owned();
            clip.set_file_name(without_media_ending(&last));
            if let Some((other, _)) =
                clips.entry(clip).or_default().insert(stream, (number, name.clone()))
            {
                let problem = format!(
                    "{} also has features of {}; keep one",
                    files[other].display(),
                    quoted(&last)
                );
                return Err(Error::in_file(path, problem));
            }
        }
    }
    let names: Vec<_> = clips.keys().map(|clip| (clip.clone(), true)).collect();
    Ok(distinct_ids(&names).into_iter().zip(clips.into_values()).collect())
}

impl Reader<'_> {
    /// With two or three sizes, none 0, and finite values.
    fn read(&mut self, (number, name): &(usize, String)) -> Parsed<Array> {
        let file = match &mut self.open {
            Some((open, file)) if open == number => file,
            other => &mut other.insert((*number, ArrayFile::open(&self.files[*number])?)).1,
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

    /// The width of each stream in time, from the first clip that has it.
    fn widths(&mut self, clips: &[(String, Places)]) -> BTreeMap<Stream, usize> {
        let streams: BTreeSet<Stream> =
            clips.iter().flat_map(|clip| clip.1.keys()).copied().collect();
        let width = |stream: Stream| {
            let mut arrays = clips.iter().filter_map(|clip| self.read(clip.1.get(&stream)?).ok());
            Some((stream, arrays.next()?.shape.pop()?))
        };
        streams.into_iter().filter(|&stream| stream != Stream::Regions).filter_map(width).collect()
    }

    /// Frames hold the streams side by side, with zeros for one that the clip lacks.
    fn clip(&mut self, places: &Places, widths: &BTreeMap<Stream, usize>) -> Parsed<[Array; 2]> {
        let mut arrays = BTreeMap::new();
        for (&stream, place) in places {
            arrays.insert(stream, self.read(place)?);
        }
        let regions = arrays.remove(&Stream::Regions).map(square);
        let mut spans = vec![vec![]; SPANS];
        for (stream, &width) in widths {
            let values = match arrays.remove(stream) {
                Some(Array { shape, values }) if shape[1..] == [width] => {
                    unit_length(values, width)
                }
                Some(Array { shape, .. }) => {
                    return Err(format!(
                        "the shape is {shape:?}; save [frames, {width}], and name a grid's array `regions`"
                    ));
                }
                None => vec![0.0; width],
            };
            spans
                .iter_mut()
                .enumerate()
                .for_each(|(span, row)| row.extend(span_mean(&values, width, span)));
        }
        if let Some(Array { shape, values }) = regions.as_ref().filter(|_| widths.is_empty()) {
            spans.fill(unit_length(sum_rows(values, shape[1]), shape[1]));
        }
        let (width, values) = (spans[0].len(), spans.concat());
        let whole = || Array {
            shape: vec![1, width],
            values: unit_length(sum_rows(&values, width), width),
        };
        let regions = regions.unwrap_or_else(whole);
        Ok([Array { shape: vec![SPANS, width], values }, regions])
    }
}

/// The mean over one of [`SPANS`] of rows that share the clip's time equally.
fn span_mean(rows: &[f32], width: usize, span: usize) -> Vec<f32> {
    let (count, mut mean) = (rows.len() / width, vec![0.0; width]);
    for (number, row) in rows.chunks_exact(width).enumerate() {
        let overlap = ((number + 1) * SPANS)
            .min((span + 1) * count)
            .saturating_sub((number * SPANS).max(span * count));
        add_scaled(&mut mean, overlap as f32 / count as f32, row);
    }
    mean
}

/// The regions of one frame, at length 1, repeated until they fill a square.
fn square(Array { shape, mut values }: Array) -> Array {
    let width = shape[shape.len() - 1];
    if let [frames, regions, _] = shape[..]
        && frames != regions
    {
        values.truncate(regions * width);
    }
    let cells = ((values.len() / width - 1).isqrt() + 1).pow(2);
    let values = unit_length(values, width).into_iter().cycle().take(cells * width).collect();
    Array { shape: vec![cells, width], values }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::FeatureStore;
    use crate::data::arrays::npy;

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
            assert_eq!(
                rounded(store.frames(0)),
                [0.6, 0.8, 0.6, 0.8, 0.0, -1.0, 0.0, -1.0],
                "{form}"
            );
            assert_eq!(rounded(store.regions(1)), [1.0, 0.0], "{form}");
            assert!(store.backbone.is_unnamed() && store.sampled_frames().is_none());
        }
    }

    #[test]
    fn streams_of_unequal_length_are_aligned_by_time_and_may_be_missing() {
        for form in ["streams.h5", "streams"] {
            let store = FeatureStore::open(Path::new(FIXTURES).join(form)).unwrap();
            assert_eq!(
                (&*store.backbone.name, store.backbone.grid),
                ("imported+audio", 2),
                "{form}"
            );
            // Two rows of the image, and three of sound that turns after the first.
            let frames = rounded(store.frames(0));
            assert_eq!(frames[..8], [0.6, 0.8, 1.0, 0.0, 0.6, 0.8, 0.33, 0.67], "{form}");
            assert_eq!(rounded(store.frames(1))[..4], [1.0, 0.0, 0.0, 0.0]);
            assert_eq!(rounded(store.regions(0)), [1.0, 0.0, 0.0, 1.0, -1.0, 0.0, 1.0, 0.0]);
        }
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
        assert!(
            FeatureStore::open(folder.path())
                .err()
                .unwrap()
                .to_string()
                .contains("torn.h5: it cannot be read")
        );
        let run = || {
            import(&paths, "mine", &folder.path().join("store"), &mut Events(&mut |_| {})).unwrap()
        };
        let (first, second) = (run(), run());
        assert_eq!((first.added, second.added, second.present), (1, 0, 1));
        let causes = ["cannot be read", "do not fit", "\"nan\": it has NaN", "save [frames, 2]"];
        assert!(
            first.skipped.len() == 4
                && first.skipped.iter().zip(causes).all(|(said, cause)| said.contains(cause)),
            "{first:?}"
        );
    }
}
