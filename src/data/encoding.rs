//! Which encoding a file without a byte-order mark is in, and one spelling for accents.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GBK, UTF_8, WINDOWS_1252};
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub(super) const SAVE_AS_UTF_8: &str = "save the file as UTF-8 (\"CSV UTF-8\" in a spreadsheet)";

/// `sample` starts with the first line that is not ASCII, and may end within a letter. The error is
/// the cause and the fix.
pub(super) fn detect(sample: &[u8]) -> Result<&'static Encoding, String> {
    // Another encoding is seldom valid UTF-8, so a file that mostly is has a fault of its own.
    let (mut letters, mut faults) = (0, 0);
    for chunk in sample.utf8_chunks() {
        letters += chunk.valid().chars().filter(|letter| !letter.is_ascii()).count();
        faults += usize::from(!chunk.invalid().is_empty());
    }
    if letters >= faults {
        return Ok(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    let guess = detector.guess(None, Utf8Detection::Deny);
    let reads_alike = |known: &&'static Encoding| {
        known.decode_without_bom_handling(sample).0 == guess.decode_without_bom_handling(sample).0
    };
    [WINDOWS_1252, GBK].into_iter().find(reads_alike).ok_or_else(|| {
        format!(
            "this is not UTF-8, Windows-1252 or GBK, but perhaps {}; {SAVE_AS_UTF_8}",
            guess.name()
        )
    })
}

/// With each accent joined to its letter. macOS keeps them apart, in names of files too.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}
