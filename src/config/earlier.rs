//! What settings were for the runs of format 1, so that those caption and resume as they began.

use super::Config;
use crate::Result;

/// Settings that came later, each with the value that does what was done before.
const ADDED: [(&str, &str); 9] = [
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

/// Settings whose default has changed, each with the earlier one.
const CHANGED: [(&str, &str); 2] =
    [("refine.learn_from_captions", "false"), ("refine.iterations", "6")];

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
    /// default and the run has the default of its time, it takes the run's.
    pub(crate) fn with_defaults_of(&self, stored: &Self) -> Result<Self> {
        let (mut config, today) = (self.as_of_format_1()?, Self::default());
        for (key, earlier) in CHANGED {
            if self.value(key) == today.value(key) && stored.value(key).as_deref() == Some(earlier)
            {
                config.set(key, earlier)?;
            }
        }
        Ok(config)
    }

    fn value(&self, key: &str) -> Option<String> {
        self.values().into_iter().find(|entry| entry.0 == key).map(|entry| entry.1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_default_gives_way_to_the_runs_but_a_chosen_value_does_not() {
        let mut stored = Config::default().as_of_format_1().unwrap();
        CHANGED.iter().for_each(|(key, value)| stored.set(key, value).unwrap());
        let mut given = Config::default();
        assert_eq!(given.with_defaults_of(&stored).unwrap(), stored);
        given.set("refine.iterations", "9").unwrap();
        let changes = stored.changes_to(&given.with_defaults_of(&stored).unwrap());
        assert_eq!(changes, ["refine.iterations was 6, is 9"]);
    }
}
