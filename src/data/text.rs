//! The one way that text files are read: gzip, encodings and line endings end here.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::encoding::{self, SAVE_AS_UTF_8};
use crate::{Error, Result};

const MEBIBYTE: usize = 1 << 20;
/// The longest line of a streamed file, in bytes.
const MAX_LINE_BYTES: usize = 4 * MEBIBYTE;
/// The largest file that is read whole, in bytes after decompression.
const MAX_TEXT_BYTES: usize = 512 * MEBIBYTE;
/// How much of a file is looked at to tell its form.
const START_BYTES: u64 = 32 << 10;
/// How much is looked at to tell its encoding.
const SAMPLE_BYTES: u64 = 256 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Past so many bytes, gzip may expand at most so many times. Text shrinks by 3 to 20 times.
const MAX_EXPANSION: (u64, u64) = (64 << 20, 100);
/// How workbooks and documents start: those of today, and those of before 2007.
const OFFICE_MAGIC: [&[u8]; 2] = [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"];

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
        if OFFICE_MAGIC.iter().any(|magic| bytes.starts_with(magic)) {
            let problem =
                format!("this is a workbook, a document or an archive, not text; {SAVE_AS_UTF_8}");
            return Err(Error::in_file(path, problem));
        }
        // Excel's hint of the delimiter becomes a blank line.
        if let [b's', b'e', b'p', b'=', b',' | b';' | b'\t', b'\r' | b'\n', ..] = bytes[..] {
            bytes.drain(..5);
        }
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
    if cause.kind() == io::ErrorKind::FileTooLarge {
        Error::in_file(path, cause.to_string())
    } else if is_gzip {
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
    let (mut number, mut encoding) = (1, None);
    let mut after_carriage_return = false;
    loop {
        let fault = move |cause| unreadable(path, number, is_gzip, cause);
        let buffer = reader.fill_buf().map_err(fault)?;
        if buffer.is_empty() && line.is_empty() {
            return Ok(());
        }
        if std::mem::take(&mut after_carriage_return) && buffer.first() == Some(&b'\n') {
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
        let is_whole = end.is_some() || buffer.is_empty();
        after_carriage_return = buffer.get(length) == Some(&b'\r');
        reader.consume(length + usize::from(end.is_some()));
        if !is_whole {
            continue;
        }
        if encoding.is_none() && !line.is_ascii() {
            let mut ahead = Vec::new();
            reader.by_ref().take(SAMPLE_BYTES).read_to_end(&mut ahead).map_err(fault)?;
            let detected = encoding::detect(&[&line[..], b"\n", &ahead].concat());
            encoding = Some(detected.map_err(|problem| Error::at_line(path, number, problem))?);
            reader = Box::new(io::Cursor::new(ahead).chain(reader));
        }
        let text = decode(&line, encoding.unwrap_or(encoding_rs::UTF_8));
        // Joining files leaves byte-order marks at the start of later lines.
        each(
            number,
            text.map_err(|problem| Error::at_line(path, number, problem))?
                .trim_start_matches('\u{feff}'),
        )?;
        line.clear();
        number += 1;
    }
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
    Ok((
        if is_gzip {
            Box::new(Gunzipped(MultiGzDecoder::new(file.take(u64::MAX)), 0))
        } else {
            Box::new(file)
        },
        is_gzip,
    ))
}

/// With the count of the bytes that it has given. `Take` counts those that it has used.
struct Gunzipped(MultiGzDecoder<io::Take<BufReader<File>>>, u64);

impl Read for Gunzipped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, (free, times)) = (self.0.read(buffer)?, MAX_EXPANSION);
        self.1 += count as u64;
        if self.1 > free.max(times * (u64::MAX - self.0.get_ref().limit())) {
            let problem = format!(
                "it expands over the limit of {times} times; if that is right, unpack it first"
            );
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
        Ok(count)
    }
}

fn decode<'a>(
    line: &'a [u8],
    encoding: &'static Encoding,
) -> std::result::Result<Cow<'a, str>, String> {
    if line.contains(&0) {
        return Err(format!(
            "this is not text, or is UTF-16 without a byte-order mark; {SAVE_AS_UTF_8}"
        ));
    }
    encoding.decode_without_bom_handling_and_without_replacement(line).ok_or_else(|| {
        format!(
            "this line is not {}, as others are; correct it, and {SAVE_AS_UTF_8}",
            encoding.name()
        )
    })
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
            b"caf\xe9\r\n\r\ntwo".into(),
            utf16().flat_map(u16::to_be_bytes).collect(),
            gzip(&little_endian),
            little_endian,
            [gzip("café\n".as_bytes()), gzip(b"\ntwo\n")].concat(),
        ] {
            assert_eq!(read_text(file_with(bytes).path()).unwrap(), text);
        }
    }

    #[test]
    fn windows_encodings_are_told_apart_however_late_they_show() {
        use encoding_rs::{GBK, WINDOWS_1252};
        for (text, encoding) in [
            ("v1,piñata\n", WINDOWS_1252),
            ("a man’s “dog” – café\n", WINDOWS_1252),
            ("Ein Hund läuft über die Straße\n", WINDOWS_1252),
            ("v1\t一个男人在弹吉他\nv2\t一只小猫\n", GBK),
        ] {
            let text = "plain\n".repeat(100_000) + text;
            assert!(read_text(file_with(encoding.encode(&text).0).path()).unwrap() == text);
        }
        assert_eq!(read_text(file_with("sep=;\r\na;b").path()).unwrap(), "\na;b\n");
    }

    #[test]
    fn a_line_ending_split_between_two_reads_is_one_ending() {
        let text = read_text(file_with("a\r\n".repeat(20_000)).path()).unwrap();
        assert_eq!(text, "a\n".repeat(20_000));
    }

    #[test]
    fn faults_name_their_line() {
        assert!(error_of(b"caf\xc3\xa9\ncaf\xe9\n").contains(":2: this line is not UTF-8"));
        let russian = encoding_rs::WINDOWS_1251.encode("a\nсобака бежит по траве").0;
        assert!(
            error_of(&russian)
                .contains(":2: this is not UTF-8, Windows-1252 or GBK, but perhaps windows-1251")
        );
        assert!(error_of(b"o\0n\0e\0").contains(":1: this is not text"));
        assert!(error_of(b"PK\x03\x04\x14\0").contains("a workbook"));
        assert!(error_of(&vec![b'a'; MAX_LINE_BYTES + 1]).contains(":1: the line is over"));
        assert!(error_of(&gzip(b"one\ntwo\n")[..14]).contains("gzip data is damaged"));
    }
}
