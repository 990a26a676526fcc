//! The one way that text files are read: gzip, byte-order marks and line endings end here.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::{Error, Result};

const MEBIBYTE: usize = 1 << 20;
/// The longest line of a streamed file, in bytes.
const MAX_LINE_BYTES: usize = 4 * MEBIBYTE;
/// The largest file that is read whole, in bytes after decompression.
const MAX_TEXT_BYTES: usize = 512 * MEBIBYTE;
/// How much of a file is looked at to tell its form.
const START_BYTES: u64 = 32 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Streams a file's lines, numbered from 1 and without their endings, until `each` fails.
pub(crate) fn for_each_line(
    path: &Path,
    each: impl FnMut(usize, &str) -> Result<()>,
) -> Result<()> {
    TextFile::open(path)?.lines(each)
}

/// A whole file, each line ending in `\n`. One line may fill it, as is usual for JSON.
pub(crate) fn read_text(path: &Path) -> Result<String> {
    TextFile::open(path)?.text()
}

/// A file whose start can be seen before it is read, even if it is a pipe.
pub(crate) struct TextFile {
    path: PathBuf,
    start: String,
    reader: Box<dyn BufRead>,
    is_gzip: bool,
}

impl TextFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let (mut reader, is_gzip) = open(path).map_err(Error::io(path))?;
        let mut bytes = Vec::new();
        let outcome = reader.by_ref().take(START_BYTES).read_to_end(&mut bytes);
        outcome.map_err(|cause| unreadable(path, 1, is_gzip, cause))?;
        let start = String::from_utf8_lossy(&bytes).replace('\r', "\n");
        Ok(Self {
            path: path.into(),
            start,
            reader: Box::new(io::Cursor::new(bytes).chain(reader)),
            is_gzip,
        })
    }

    /// Built-in text, which messages call `name`.
    pub(crate) fn built_in(name: &str, text: &'static str) -> Self {
        let start = text.lines().next().unwrap_or_default().into();
        Self { path: name.into(), start, reader: Box::new(text.as_bytes()), is_gzip: false }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn start(&self) -> &str {
        &self.start
    }

    pub(crate) fn lines(self, each: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
        stream_lines(self, MAX_LINE_BYTES, each)
    }

    pub(super) fn text(self) -> Result<String> {
        let (mut text, path) = (String::new(), self.path.clone());
        stream_lines(self, MAX_TEXT_BYTES, |_, line| {
            if text.len() + line.len() > MAX_TEXT_BYTES {
                let limit = MAX_TEXT_BYTES / MEBIBYTE;
                let problem =
                    format!("the text is over the limit of {limit} MiB; use a part of it");
                return Err(Error::in_file(&path, problem));
            }
            text.push_str(line);
            text.push('\n');
            Ok(())
        })?;
        Ok(text)
    }
}

fn unreadable(path: &Path, line: usize, is_gzip: bool, cause: io::Error) -> Error {
    if is_gzip {
        Error::at_line(
            path,
            line,
            format!("the gzip data is damaged ({cause}); copy the file again"),
        )
    } else {
        Error::io(path)(cause)
    }
}

/// The start of a value from a file, in quotes and short enough for a message.
pub(crate) fn quoted(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &value[..end]),
        None => format!("{value:?}"),
    }
}

fn stream_lines(
    file: TextFile,
    max_line_bytes: usize,
    mut each: impl FnMut(usize, &str) -> Result<()>,
) -> Result<()> {
    let (path, mut reader, is_gzip) = (&*file.path, file.reader, file.is_gzip);
    let mut line = Vec::new();
    let mut number = 1;
    let mut after_carriage_return = false;
    loop {
        let buffer = match reader.fill_buf() {
            Ok([]) => break,
            Ok(buffer) => buffer,
            Err(cause) => return Err(unreadable(path, number, is_gzip, cause)),
        };
        if std::mem::take(&mut after_carriage_return) && buffer[0] == b'\n' {
            reader.consume(1);
            continue;
        }
        let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let length = end.unwrap_or(buffer.len());
        if line.len() + length > max_line_bytes {
            let limit = max_line_bytes / MEBIBYTE;
            let problem = format!("the line is over the limit of {limit} MiB; split it");
            return Err(Error::at_line(path, number, problem));
        }
        line.extend_from_slice(&buffer[..length]);
        if end.is_some() {
            after_carriage_return = buffer[length] == b'\r';
            each(number, decode(path, number, &line)?)?;
            line.clear();
            number += 1;
        }
        reader.consume(length + usize::from(end.is_some()));
    }
    if line.is_empty() { Ok(()) } else { each(number, decode(path, number, &line)?) }
}

fn open(path: &Path) -> io::Result<(impl BufRead + use<>, bool)> {
    let (bytes, is_gzip) = decompressed(path)?;
    // UTF-8 passes through unchecked, so that a bad byte can be reported with its line.
    let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    Ok((BufReader::new(decoded), is_gzip))
}

/// A file's bytes, and whether it is gzipped.
pub(super) fn decompressed(path: &Path) -> io::Result<(Box<dyn Read>, bool)> {
    let mut file = BufReader::new(File::open(path)?);
    let is_gzip = file.fill_buf()?.starts_with(&GZIP_MAGIC);
    Ok((if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) }, is_gzip))
}

fn decode<'a>(path: &Path, number: usize, line: &'a [u8]) -> Result<&'a str> {
    match std::str::from_utf8(line) {
        // Joining files leaves byte-order marks at the start of later lines.
        Ok(text) if !text.contains('\0') => Ok(text.trim_start_matches('\u{feff}')),
        _ => Err(Error::at_line(
            path,
            number,
            "this is not UTF-8 text; save the file as UTF-8 (\"CSV UTF-8\" in a spreadsheet), \
             or convert it, as in `iconv -f WINDOWS-1252 -t UTF-8`",
        )),
    }
}

/// A temporary file with the given content, for the tests of every reader.
#[cfg(test)]
pub(crate) fn file_with(content: impl AsRef<[u8]>) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), content).unwrap();
    file
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn gzip(bytes: &[u8]) -> Vec<u8> {
        let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(bytes).unwrap();
        encoder.finish().unwrap()
    }

    fn error_of(bytes: &[u8]) -> String {
        for_each_line(file_with(bytes).path(), |_, _| Ok(())).unwrap_err().to_string()
    }

    #[test]
    fn every_way_of_saving_gives_the_same_text() {
        let text = "café\n\ntwo\n";
        let utf16 = || "\u{feff}café\r\n\r\ntwo".encode_utf16();
        let little_endian: Vec<u8> = utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [
            text.into(),
            "\u{feff}café\r\n\r\n\u{feff}two".into(),
            "café\r\rtwo\r".into(),
            utf16().flat_map(u16::to_be_bytes).collect(),
            gzip(&little_endian),
            little_endian,
            [gzip("café\n".as_bytes()), gzip(b"\ntwo\n")].concat(),
        ] {
            assert_eq!(read_text(file_with(bytes).path()).unwrap(), text);
        }
    }

    #[test]
    fn a_line_ending_split_between_two_reads_is_one_ending() {
        let text = read_text(file_with("a\r\n".repeat(20_000)).path()).unwrap();
        assert_eq!(text, "a\n".repeat(20_000));
    }

    #[test]
    fn faults_name_their_line() {
        assert!(error_of(b"one\ncaf\xe9\n").contains(":2: this is not UTF-8"));
        assert!(error_of(b"o\0n\0e\0").contains(":1: this is not UTF-8"));
        assert!(error_of(&vec![b'a'; MAX_LINE_BYTES + 1]).contains(":1: the line is over"));
        assert!(error_of(&gzip(b"one\ntwo\n")[..14]).contains("gzip data is damaged"));
    }
}
