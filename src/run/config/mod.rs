//! A run's settings. Each section is declared beside the code that it steers.

mod data_sets;
mod heads;
mod memory;
mod printing;
mod removed;
mod spelling;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use base::{Error, Result};
use serde::Deserialize;
use toml::de::DeTable;

use crate::captioner::{CaptionerSettings, EncoderKind, MceSettings};
use crate::concepts::{ConceptSettings, TextSettings};
use crate::encoders::BackboneSettings;
use crate::encoders::features::StreamSettings;
use crate::inputs::media::{ClipSettings, Layout};
use crate::inputs::read_text;
use crate::job::{Event, Events, Setting, storage};
use crate::knowledge::{GraphSettings, LabelSettings, LinkSettings, WordSettings};
use crate::model::ModelSettings;
use crate::refine::RefineSettings;
use crate::run::demo::DemoSettings;
use crate::transfer::{InjectionSettings, TransferSettings, TranslatorSettings};
use crate::trees::TreeSettings;
pub(crate) use data_sets::DataSet;

const BUILT_IN: [(&str, &str); 8] = [
    ("demo", include_str!("../../../configs/demo.toml")),
    ("labels-only", include_str!("../../../configs/labels-only.toml")),
    ("paper", include_str!("../../../configs/paper.toml")),
    ("uvc-vi", include_str!("../../../configs/uvc-vi.toml")),
    ("hmdb51", include_str!("../../../configs/hmdb51.toml")),
    ("ucf101", include_str!("../../../configs/ucf101.toml")),
    ("msvd", include_str!("../../../configs/msvd.toml")),
    ("msrvtt", include_str!("../../../configs/msrvtt.toml")),
];

/// Every setting of a run. [`Config::to_toml`] lists and explains them.
///
/// ```
/// let mut config = capsprout::Config::load("paper")?;
/// config.set("captioner.beam", "3")?;
/// assert!(config.to_toml().contains("beam = 3"));
/// # Ok::<(), capsprout::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Config(pub(crate) Settings);

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub(crate) seed: u64,
    pub(crate) demo: DemoSettings,
    pub(crate) clips: ClipSettings,
    pub(crate) backbone: BackboneSettings,
    pub(crate) streams: StreamSettings,
    pub(crate) text: TextSettings,
    pub(crate) labels: LabelSettings,
    pub(crate) graph: GraphSettings,
    pub(crate) words: WordSettings,
    pub(crate) links: LinkSettings,
    pub(crate) concepts: ConceptSettings,
    pub(crate) trees: TreeSettings,
    pub(crate) captioner: CaptionerSettings,
    pub(crate) refine: RefineSettings,
    pub(crate) mce: MceSettings,
    pub(crate) translator: TranslatorSettings,
    pub(crate) injection: InjectionSettings,
    pub(crate) data: Vec<DataSet>,
    #[serde(skip)]
    unheeded: removed::Unheeded,
}

impl Settings {
    /// How folders are searched for clips. With `has_classes`, their names are labels.
    pub(super) fn layout(&self, has_classes: bool) -> Layout {
        Layout { image_folders: self.clips.image_folders, has_classes }
    }

    pub(crate) fn of_model(&self) -> ModelSettings {
        let Self { seed, text, concepts, trees, captioner, mce, .. } = self.clone();
        ModelSettings { seed, text, concepts, trees, captioner, mce }
    }

    pub(crate) fn of_transfer(&self) -> TransferSettings {
        let Self { seed, mce, translator, injection, .. } = self.clone();
        TransferSettings { seed, mce, translator, injection }
    }
}

impl From<TransferSettings> for Config {
    fn from(TransferSettings { seed, mce, translator, injection }: TransferSettings) -> Self {
        Self(Settings { seed, mce, translator, injection, ..Settings::default() })
    }
}

impl Config {
    /// Reads a TOML file or, if there is none of that name, a built-in config: `demo`,
    /// `labels-only`, `paper`, `uvc-vi`, `hmdb51`, `ucf101`, `msvd` or `msrvtt`. Omitted settings
    /// keep their defaults. The paths of a file's `[[data]]` entries start from its own folder.
    pub fn load(file_or_name: impl AsRef<Path>) -> Result<Self> {
        let path = file_or_name.as_ref();
        if path.is_file() {
            return Self::anchored(path, &read_text(path)?);
        }
        let is_named = |name: &str| {
            path == Path::new(name) || path == Path::new(&format!("configs/{name}.toml"))
        };
        if let Some((_, text)) = BUILT_IN.iter().find(|(name, _)| is_named(name)) {
            return Self::parse(path, text);
        }
        let names = BUILT_IN.map(|(name, _)| name).join(", ");
        Err(Error::in_file(path, format!("no such config file; the built-in configs are {names}")))
    }

    /// Changes one setting, such as `trees.keep`. The value is written as in TOML, but text needs
    /// no quotes.
    pub fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let refuse = |problem: &str| Error::Invalid(format!("cannot set {key}={value}: {problem}"));
        if let Some(fixed) = self.0.fixed_value(key) {
            return removed::conflict(key, value, &fixed)
                .map_or(Ok(()), |problem| Err(refuse(&problem)));
        }
        let mut table: toml::Table =
            toml::from_str(&self.to_toml()).map_err(|error| refuse(error.message()))?;
        let slot = match key.split_once('.') {
            Some((section, name)) => table.get_mut(section).and_then(|keys| keys.get_mut(name)),
            None => table.get_mut(key).filter(|slot| !slot.is_table()),
        };
        let unknown = || refuse(&format!("there is no such setting; {}", spelling::advice(key)));
        let slot = slot.ok_or_else(unknown)?;
        *slot = match value.parse::<toml::Value>() {
            Ok(parsed) if parsed.is_str() || !slot.is_str() => parsed,
            _ => value.into(),
        };
        let changed: Settings =
            table.try_into().map_err(|error: toml::de::Error| refuse(error.message()))?;
        let Settings { data, unheeded, .. } = self.0.clone();
        let changed = Self(Settings { data, unheeded, ..changed });
        if let Some((_, problem)) = changed.out_of_range() {
            return Err(refuse(&problem));
        }
        *self = changed;
        Ok(())
    }

    /// Takes from `other` the settings that only `transfer` reads.
    pub(crate) fn transferring_as(mut self, other: &Self) -> Self {
        let Settings { mce, translator, injection, .. } = other.0.clone();
        (self.0.translator, self.0.injection) = (translator, injection);
        if self.0.captioner.encoder != EncoderKind::Streams {
            self.0.mce = mce;
        }
        self
    }

    /// With the `other`'s values, where this leaves at its default a setting whose default has
    /// changed: a run that was begun under the former one goes on with the same command.
    pub(crate) fn begun_as(mut self, other: &Self) -> Self {
        let (own, other, usual) = (&mut self.0, &other.0, Settings::default());
        if own.clips.frames == usual.clips.frames {
            own.clips.frames = other.clips.frames;
        }
        if own.streams.motion == usual.streams.motion {
            own.streams.motion = other.streams.motion;
        }
        for (own, other, usual, former) in [
            (&mut own.refine.iterations, other.refine.iterations, usual.refine.iterations, 5),
            (&mut own.text.sentences, other.text.sentences, usual.text.sentences, 8000),
        ] {
            if (*own, other) == (usual, former) {
                *own = other;
            }
        }
        self
    }

    /// For each removed setting to which its file gave a value that no longer holds, a message that
    /// names it. Jobs report these as [`Event::Warning`]s.
    pub fn warnings(&self) -> &[String] {
        &self.0.unheeded.warnings
    }

    /// Its warnings about settings of which `other` has none.
    pub(crate) fn warnings_beyond<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = &'a String> {
        let all = self.0.unheeded.keys.iter().zip(self.warnings());
        all.filter(|(key, _)| !other.0.unheeded.keys.contains(key)).map(|(_, warning)| warning)
    }

    /// The events of a job with this config, which begin with its warnings.
    pub(crate) fn warning<'a>(&self, on_event: &'a mut dyn FnMut(&Event)) -> Events<'a> {
        let mut events = Events(on_event);
        self.warnings().iter().for_each(|warning| events.warn(warning));
        events
    }

    /// Reads a config that we wrote.
    pub(crate) fn read_stored(path: &Path) -> Result<Self> {
        Self::anchored(path, &storage::read_text(path)?)
    }

    /// Parses the text of the file at `path`, whose folder its data sets' paths start from.
    fn anchored(path: &Path, text: &str) -> Result<Self> {
        let mut config = Self::parse(path, text)?;
        let whole = std::path::absolute(path).map_err(Error::io(path))?;
        config.0.data.iter_mut().for_each(|set| set.anchor(whole.parent().unwrap_or(&whole)));
        Ok(config)
    }

    /// The settings in which `other` differs, as "key was this, is that".
    pub(crate) fn changes_to(&self, other: &Self) -> Vec<String> {
        let pairs =
            self.settings().zip(other.settings()).filter(|(old, new)| old.value != new.value);
        pairs.map(|(old, new)| format!("{} was {}, is {}", old.key, old.value, new.value)).collect()
    }

    fn settings(&self) -> impl Iterator<Item = Setting> {
        let (key, value) = ("seed".into(), self.0.seed.to_string());
        let seed =
            Setting { key, doc: &[" All randomness comes from this."], value, outside: None };
        let of_section = |(section, settings): (&'static str, Vec<Setting>)| {
            let qualified =
                move |own: Setting| Setting { key: format!("{section}.{}", own.key), ..own };
            settings.into_iter().map(qualified)
        };
        [seed].into_iter().chain(self.sections().into_iter().flat_map(of_section))
    }

    fn parse(path: &Path, text: &str) -> Result<Self> {
        let line = |offset| text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        let at =
            |offset: Option<usize>, problem: &str| Error::at_line(path, offset.map(line), problem);
        let mut given = Vec::new();
        let parsed = DeTable::parse(text).and_then(|mut table| {
            given = removed::take(table.get_mut(), text);
            Settings::deserialize(toml::de::Deserializer::from(table))
        });
        let mut config = Self(parsed.map_err(|error| {
            let offset = error.span().map(|span| span.start);
            let before = offset.and_then(|offset| text.get(..offset)).unwrap_or_default();
            let reworded = spelling::reworded(error.message(), before);
            at(offset, reworded.as_deref().unwrap_or(error.message()))
        })?);
        config.0.warn_of_removed(&given, path);
        let Some((key, problem)) = config.out_of_range() else { return Ok(config) };
        let offset = DeTable::parse(text).ok().and_then(|table| {
            let (section, name) = key.split_once('.')?;
            Some(table.get_ref().get(section)?.get_ref().get(name)?.span().start)
        });
        Err(at(offset, &problem))
    }

    /// The first setting that is out of range: its key, and a message.
    fn out_of_range(&self) -> Option<(String, String)> {
        self.settings().find_map(|own| {
            Some((own.key.clone(), format!("{} must be from {}", own.key, own.outside?)))
        })
    }

    fn sections(&self) -> [(&'static str, Vec<Setting>); 16] {
        macro_rules! described {
            ($($section:ident),+) => {{
                let Settings { seed: _, data: _, unheeded: _, $($section),+ } = &self.0;
                [$((stringify!($section), $section.describe())),+]
            }};
        }
        described!(
            demo, clips, backbone, streams, text, labels, graph, words, links, concepts, trees,
            captioner, refine, mce, translator, injection
        )
    }
}

/// How two sets of digests, by their inputs' roles, differ.
pub(crate) fn changed_inputs(
    old: &BTreeMap<String, String>,
    new: &BTreeMap<String, String>,
) -> Vec<String> {
    let change = |role: &String| match (old.get(role), new.get(role)) {
        (None, _) => Some(format!("it had no {role}")),
        (_, None) => Some(format!("it had {role}")),
        (old, new) => (old != new).then(|| format!("the {role} changed")),
    };
    BTreeSet::from_iter(old.keys().chain(new.keys())).into_iter().filter_map(change).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_configs_survive_printing() {
        for (name, _) in BUILT_IN {
            let config = Config::load(name).unwrap();
            assert_ne!(config, Config::default(), "{name}");
            assert_eq!(Config::parse(Path::new(name), &config.to_toml()).unwrap(), config);
        }
    }

    #[test]
    fn there_are_at_most_110_settings_and_the_common_ones_come_first() {
        let text = Config::default().to_toml();
        let lines = text.lines().filter(|line| !line.starts_with('#'));
        let keys = Vec::from_iter(lines.filter_map(|line| line.split_once(" = ")));
        assert!(keys.len() <= 110 && keys.len() == Config::default().settings().count());
        assert_eq!([keys[0].0, keys[19].0], ["seed", "translator.model"]);
    }

    #[test]
    fn a_run_that_was_begun_under_former_defaults_goes_on_with_the_same_command() {
        let conflicts = |iterations: &str| {
            let mut stored = Config::default();
            stored.set("text.sentences", "8000").unwrap();
            stored.set("refine.iterations", iterations).unwrap();
            stored.conflicts_with(&Config::default().begun_as(&stored)).len()
        };
        assert_eq!([conflicts("5"), conflicts("6")], [0, 1]);
    }

    #[test]
    fn errors_name_the_line_and_the_cause() {
        for (text, expected) in [
            ("seed = 1\n[trees]\nkep = 3\n", "my.toml:3: there is no setting"),
            ("[trees]\n\nkeep = \"many\"\n", "my.toml:3: invalid type"),
            ("[links]\nsteps = 5\n[trees]\nkeep = 0\n", "my.toml:4: trees.keep must be from 1 to"),
            ("[captioner]\ndropout = nan\n", "my.toml:2: captioner.dropout must be from"),
        ] {
            let message = Config::parse(Path::new("my.toml"), text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }

    #[test]
    fn set_takes_bare_text_and_leaves_the_config_alone_on_an_error() {
        let mut config = Config::default();
        for (key, value) in
            [("seed", "4"), ("words.file", "007"), ("trees.growth", "best"), ("links.margin", "9")]
        {
            config.set(key, value).unwrap();
        }
        let Settings { seed, words, links, .. } = &config.0;
        assert_eq!((*seed, words.file.as_str(), links.margin), (4, "007", 9.0));
        let before = config.clone();
        for (key, value) in [("trees.kep", "1"), ("trees", "1"), ("trees.keep", "0"), ("seed", "x")]
        {
            assert!(config.set(key, value).unwrap_err().to_string().contains(key));
        }
        assert_eq!(config, before);
        assert_eq!(Config::default().changes_to(&config)[0], "seed was 0, is 4");
    }
}
