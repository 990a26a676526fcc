//! Decodes text of any encoding to UTF-8, and normalises accents.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Decoder, DecoderResult};
use unicode_normalization::{UnicodeNormalization, is_nfc};

pub(super) const SAVE_AS_UTF_8: &str = "save the file as UTF-8 (\"CSV UTF-8\" in a spreadsheet)";
/// How many bytes the encoding is guessed from, starting near the first that is not ASCII.
const SAMPLE_BYTES: u64 = 256 << 10;

/// Streams text as UTF-8. Bytes that are invalid in its encoding are never replaced: reading gives
/// all the text before them, and then an error of the kind `InvalidData`.
pub(super) struct Decoded {
    bytes: Box<dyn BufRead>,
    /// `None` while all has been ASCII, which says nothing about the encoding.
    decoder: Option<Decoder>,
    is_malformed: bool,
    has_ended: bool,
}

impl Decoded {
    /// Each read needs room for a whole character, so wrap the result in a `BufReader`.
    pub(super) fn new(bytes: impl BufRead + 'static) -> Self {
        Self { bytes: Box::new(bytes), decoder: None, is_malformed: false, has_ended: false }
    }
}

impl Read for Decoded {
    fn read(&mut self, text: &mut [u8]) -> io::Result<usize> {
        if self.decoder.is_none() && !self.bytes.fill_buf()?.is_ascii() {
            let mut rest = std::mem::replace(&mut self.bytes, Box::new(io::empty()));
            let mut sample = Vec::new();
            rest.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)?;
            let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
            detector.feed(&sample, false);
            // A byte-order mark overrides the guess.
            self.decoder = Some(detector.guess(None, Utf8Detection::Allow).new_decoder());
            self.bytes = Box::new(io::Cursor::new(sample).chain(rest));
        }
        let Some(decoder) = &mut self.decoder else { return self.bytes.read(text) };
        let mut written = 0;
        while written == 0 && !self.is_malformed && !self.has_ended {
            let bytes = self.bytes.fill_buf()?;
            self.has_ended = bytes.is_empty();
            let (outcome, used);
            (outcome, used, written) =
                decoder.decode_to_utf8_without_replacement(bytes, text, self.has_ended);
            self.bytes.consume(used);
            self.is_malformed = matches!(outcome, DecoderResult::Malformed(..));
        }
        if written == 0 && self.is_malformed {
            let name = decoder.encoding().name();
            let problem =
                format!("this line is not {name}, as the rest is; correct it, and {SAVE_AS_UTF_8}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, problem));
        }
        Ok(written)
    }
}

/// Unicode NFC. macOS stores accents apart from their letters, also in file names.
pub(crate) fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) { text.into() } else { text.nfc().collect() }
}
