//! Users' own arrays, brought into the shape of a store.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::array_files::ArrayFile;
use super::array_names::{Places, Stream, group};
use super::catalogue::Source;
use super::stacked::{Description, GROWING};
use super::writer::StoreWriter;
use super::{Extraction, UNNAMED};
use crate::backbone::Pretrained;
use crate::data::arrays::Array;
use crate::data::quoted;
use crate::events::{Events, examples};
use crate::nn::kernels::{Matrix, add_scaled, sum_rows, unit_length};
use crate::{Error, Result, storage};

/// Every stream is averaged over this many equal spans of time, which aligns them.
const SPANS: usize = 4;
const CLIPS_A_COMMIT: usize = 256;

type Parsed<T> = std::result::Result<T, String>;

/// Keeps the last file open, since one often holds all the clips.
#[derive(Default)]
struct Reader<'a> {
    open: Option<(&'a Path, ArrayFile)>,
}

pub(super) fn import(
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
    let (clips, mut reader) = (group(&listed, events)?, Reader::default());
    let widths = reader.widths(&clips);
    let mut name = match backbone {
        "" => UNNAMED.to_owned(),
        folder if Path::new(folder).is_dir() => Pretrained::find(folder, "", events)?.name,
        name => name.to_owned(),
    };
    // Frames with more in them are no longer the backbone's own.
    name.extend(
        widths
            .keys()
            .filter(|&&stream| stream != Stream::Image)
            .map(|stream| format!("+{}", stream.name())),
    );
    report(&clips, &widths, events);

    events.stage(format!("importing the features of {} clips", clips.len()), clips.len());
    let mut writer = None;
    for ((id, places), done) in clips.iter().zip(1..) {
        let path = places.values().next().map_or(store, |place| place.0);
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
        match writer.fault(&arrays).map_or_else(
            || writer.catalogue.has(&source),
            |problem| Err(fault(format!("it {problem}"))),
        ) {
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

/// Says how the arrays were understood, since a misread layout is no error.
fn report(clips: &[(String, Places)], widths: &BTreeMap<Stream, usize>, events: &mut Events) {
    let ids: Vec<&String> = clips.iter().map(|clip| &clip.0).collect();
    let streams: Vec<String> = widths
        .iter()
        .map(|(stream, width)| format!(", {} of width {width}", stream.name()))
        .collect();
    events.note(format!("found {} clips ({}){}", ids.len(), examples(&ids), streams.concat()));
    if ids.len() == 1 {
        events.warn("the rows of an array are read as one clip's frames; if they are clips, use the stacked form");
    }
    for stream in widths.keys() {
        let lacking: Vec<&String> =
            clips.iter().filter(|clip| !clip.1.contains_key(stream)).map(|clip| &clip.0).collect();
        if !lacking.is_empty() {
            events.warn(format!(
                "{} clips lack the {} stream, and get zeros ({})",
                lacking.len(),
                stream.name(),
                examples(&lacking)
            ));
        }
    }
}

impl<'a> Reader<'a> {
    /// With two or three sizes, none 0, and finite values.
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

    /// The width of each stream in time, from the first clip that has it.
    fn widths(&mut self, clips: &[(String, Places<'a>)]) -> BTreeMap<Stream, usize> {
        let streams: BTreeSet<Stream> =
            clips.iter().flat_map(|clip| clip.1.keys()).copied().collect();
        let width = |stream: Stream| {
            let mut arrays = clips.iter().filter_map(|clip| self.read(clip.1.get(&stream)?).ok());
            Some((stream, arrays.next()?.shape.pop()?))
        };
        streams.into_iter().filter(|&stream| stream != Stream::Regions).filter_map(width).collect()
    }

    /// Frames hold the streams side by side, with zeros for one that the clip lacks.
    fn clip(
        &mut self,
        places: &Places<'a>,
        widths: &BTreeMap<Stream, usize>,
    ) -> Parsed<[Array; 2]> {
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
