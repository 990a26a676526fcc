//! What settings were for the runs of format 1, so that those caption and resume as they began.

use super::Config;
use crate::Result;

/// Settings that came later, each with the value that does what was done before.
const ADDED: [(&str, &str); 10] = [
    ("demo.spanish", "false"),
    ("text.tower", "false"),
    ("labels.class_names", "false"),
    ("trees.references", "1"),
    ("trees.details", "false"),
    ("trees.caution", "0.0"),
    ("refine.guided_beam", "0"),
    ("refine.preference", "0.0"),
    ("refine.corpus_sentences", "0"),
    ("refine.own_captions", "1"),
];

/// Settings that have changed in the defaults or in a built-in config: from what, and to what.
const CHANGED: [(&str, &str, &str); 5] = [
    ("refine.learn_from_captions", "false", "true"),
    ("refine.iterations", "6", "5"),
    ("trees.pool_sharpness", "0.8", "0.6"),
    ("captioner.beam", "5", "20"),
    ("captioner.pool_weight", "2.0", "12.0"),
];

impl Config {
    /// With what runs of format 1 had no choice in set as it was for them.
    pub(crate) fn as_of_format_1(&self) -> Result<Self> {
        let mut config = self.clone();
        ADDED.iter().try_for_each(|(key, value)| config.set(key, value))?;
        config.0.links = config.0.links.for_ranking();
        config.0.captioner = config.0.captioner.with_beam(false);
        Ok(config)
    }

    /// The config that this one would have been when the `stored` run began: where it has today's
    /// value and the run has the one of its time, it takes the run's.
    pub(crate) fn with_defaults_of(&self, stored: &Self) -> Result<Self> {
        let mut config = self.as_of_format_1()?;
        for (key, earlier, today) in CHANGED {
            if self.has(key, today) && stored.has(key, earlier) {
                config.set(key, earlier)?;
            }
        }
        Ok(config)
    }

    fn has(&self, key: &str, value: &str) -> bool {
        self.values().contains(&(key.into(), value.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_default_gives_way_to_the_runs_but_a_chosen_value_does_not() {
        for mut given in [Config::default(), Config::load("labels-only").unwrap()] {
            let mut stored = given.as_of_format_1().unwrap();
            CHANGED.iter().for_each(|(key, earlier, _)| stored.set(key, earlier).unwrap());
            assert_eq!(given.with_defaults_of(&stored).unwrap(), stored);
            given.set("refine.iterations", "9").unwrap();
            let changes = stored.changes_to(&given.with_defaults_of(&stored).unwrap());
            assert_eq!(changes, ["refine.iterations was 6, is 9"]);
        }
    }
}
