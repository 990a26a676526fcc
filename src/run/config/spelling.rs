//! Suggestions for a key that is unknown.

use strsim::osa_distance;

use super::Config;

const DATA_KEYS: [&str; 8] =
    ["name", "videos", "features", "labels", "classes", "captions", "val", "corpus"];

/// "did you mean …?" for a section, a `section.key` or a bare key, or else where to look.
pub(super) fn advice(unknown: &str) -> String {
    let config = Config::default();
    let keys = config.settings().map(|setting| setting.key);
    let sections =
        config.sections().map(|entry| entry.0).into_iter().chain(["data"]).map(String::from);
    let known = keys.chain(DATA_KEYS.map(|key| format!("data.{key}"))).chain(sections);
    let unknown: String = unknown.to_lowercase().replace('-', "_").chars().take(100).collect();
    let last = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    // The right key in the wrong section counts as two edits.
    let edits = |key: &String| {
        osa_distance(key, &unknown).min(osa_distance(&last(key), &last(&unknown)) + 2)
    };
    match known.min_by_key(edits).filter(|key| edits(key) <= 2.max(last(&unknown).len() / 3)) {
        Some(key) => format!("did you mean {key}?"),
        None => "`capsprout config` lists them".into(),
    }
}

/// serde's message of an unknown field, in our words. `before` is the file up to that field.
pub(super) fn reworded(message: &str, before: &str) -> Option<String> {
    let name = message.strip_prefix("unknown field `")?.split('`').next()?;
    let (earlier, own_line) = before.rsplit_once('\n').unwrap_or(("", before));
    let header = earlier.lines().map(str::trim).rfind(|line| line.starts_with('['));
    let section = match own_line.trim().trim_start_matches('[').strip_suffix('.') {
        Some(dotted) => Some(dotted),
        None if own_line.contains('[') => None,
        None => header.and_then(|line| line.trim_start_matches('[').split(']').next()),
    };
    let key = section.map_or(name.into(), |section| format!("{}.{name}", section.trim()));
    Some(format!("there is no setting or section {}; {}", base::quoted(&key), advice(&key)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typos_and_wrong_sections_get_the_key_that_was_meant() {
        let whole = ":2: there is no setting or section \"trees.kep\"; did you mean trees.keep?";
        for (text, expected) in [
            ("[trees]\nkep = 3", whole),
            ("[trees]\nkeep = 3\n[captoiner]", "did you mean captioner?"),
            ("[trees]\nmax_words = 3", "did you mean captioner.max_words?"),
            ("refine.Learning-Rate = 0.1", "did you mean refine.learning_rate?"),
            ("[[data]]\nvideo = 'a'", "did you mean data.videos?"),
            ("[trees]\nzzzzzz = 3", "`capsprout config` lists them"),
        ] {
            let message = Config::parse("my.toml".as_ref(), text).unwrap_err().to_string();
            assert!(message.ends_with(expected), "{message}");
        }
        let message = Config::default().set("refine.iteratons", "3").unwrap_err().to_string();
        assert!(message.ends_with("did you mean refine.iterations?"), "{message}");
    }
}
