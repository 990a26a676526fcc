//! A config as a commented file. Keys are written whole, as `--set` takes them, so that the common
//! ones can come first.

use super::Config;
use crate::job::Setting;

const COMMON: [&str; 20] = [
    "seed",
    "backbone.model",
    "clips.frames",
    "clips.image_folders",
    "streams.video",
    "streams.audio",
    "labels.class_names",
    "labels.lexicon",
    "labels.split",
    "text.tower",
    "text.sentences",
    "refine.iterations",
    "refine.epochs",
    "refine.batch",
    "refine.learning_rate",
    "captioner.language",
    "captioner.beam",
    "captioner.min_words",
    "captioner.max_words",
    "translator.model",
];

impl Config {
    /// Every setting with its value and a comment, as a config file. The twenty that are most often
    /// changed come first.
    pub fn to_toml(&self) -> String {
        let mut text = "# ---- The settings that are most often changed ----\n\n".to_owned();
        text.extend(COMMON.map(|common| self.lines_of(|key| key == common)));
        text += "\n# ---- The other settings, which docs/method.md explains ----\n";
        for (section, _) in self.sections() {
            let lines = self.lines_of(|key| section_of(key) == section && !COMMON.contains(&key));
            text += &if lines.is_empty() { lines } else { format!("\n{lines}") };
        }
        text.extend(self.0.data.iter().map(|set| format!("\n{}", set.to_toml())));
        text
    }

    /// Only what `transfer` reads.
    pub(crate) fn transfer_toml(&self) -> String {
        self.lines_of(|key| ["seed", "mce", "translator", "injection"].contains(&section_of(key)))
    }

    fn lines_of(&self, is_wanted: impl Fn(&str) -> bool) -> String {
        let wanted = self.settings().filter(|setting| is_wanted(&setting.key));
        let lines =
            |own: Setting| format!("#{}\n{} = {}\n", own.doc.join("\n#"), own.key, own.value);
        wanted.map(lines).collect()
    }
}

fn section_of(key: &str) -> &str {
    key.split('.').next().unwrap_or(key)
}
