//! Reads every text file, and hides gzip, encodings and line endings from the callers.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use base::{Error, Result};
use flate2::bufread::MultiGzDecoder;

use super::encoding::{Decoded, SAVE_AS_UTF_8};

const MEBIBYTE: usize = 1 << 20;
/// The longest line of a streamed file, in bytes.
const MAX_LINE_BYTES: usize = 4 * MEBIBYTE;
/// The largest file that is read whole, in bytes after decompression.
const MAX_TEXT_BYTES: usize = 512 * MEBIBYTE;
/// How much of a file is looked at to tell its form.
const START_BYTES: u64 = 32 << 10;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Past `SMALL_BYTES`, gzip may expand at most so many times. Text compresses 3 to 20 times.
const MAX_EXPANSION: u64 = 100;
const SMALL_BYTES: u64 = 64 << 20;
/// The first bytes of a zip archive, and so of xlsx and docx files.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// The first bytes of xls and doc files.
const OLD_OFFICE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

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
    is_workbook: bool,
}

impl TextFile {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let (bytes, is_gzip) = decompressed(path).map_err(Error::io(path))?;
        let mut bytes = BufReader::new(bytes);
        let first = bytes.fill_buf().map_err(|cause| unreadable(path, 1, is_gzip, cause))?;
        if first.starts_with(OLD_OFFICE_MAGIC) {
            return Err(not_text(path));
        }
        if first.starts_with(ZIP_MAGIC) {
            let (start, reader) = (String::new(), Box::new(io::empty()));
            return Ok(Self { path: path.into(), start, reader, is_gzip, is_workbook: true });
        }
        let (mut reader, mut bytes) = (BufReader::new(Decoded::new(bytes)), Vec::new());
        // Invalid bytes are reported later, when the lines are read and their number is known.
        if let Err(cause) = reader.by_ref().take(START_BYTES).read_to_end(&mut bytes)
            && cause.kind() != io::ErrorKind::InvalidData
        {
            return Err(unreadable(path, 1, is_gzip, cause));
        }
        // Excel's hint of the delimiter becomes a blank line.
        if let [b's', b'e', b'p', b'=', b',' | b';' | b'\t', b'\r' | b'\n', ..] = bytes[..] {
            bytes.drain(..5);
        }
        let start = String::from_utf8_lossy(&bytes).replace('\r', "\n");
        let reader = Box::new(io::Cursor::new(bytes).chain(reader));
        Ok(Self { path: path.into(), start, reader, is_gzip, is_workbook: false })
    }

    /// Built-in text, which messages call `name`.
    pub(crate) fn built_in(name: &str, text: &'static str) -> Self {
        let start = text.lines().next().unwrap_or_default().into();
        let reader = Box::new(text.as_bytes());
        Self { path: name.into(), start, reader, is_gzip: false, is_workbook: false }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether the file may be an xlsx workbook. If so, `start` is empty and reading its text
    /// fails.
    pub(super) fn is_workbook(&self) -> bool {
        self.is_workbook
    }

    pub(super) fn start(&self) -> &str {
        &self.start
    }

    /// Streams the lines, numbered from 1 and without their endings, until `each` fails.
    pub(crate) fn lines(self, each: impl FnMut(usize, &str) -> Result<()>) -> Result<()> {
        stream_lines(self, MAX_LINE_BYTES, each)
    }

    pub(super) fn text(self) -> Result<String> {
        let (mut text, path) = (String::new(), self.path.clone());
        stream_lines(self, MAX_TEXT_BYTES, |_, line| {
            if text.len() + line.len() > MAX_TEXT_BYTES {
                let limit = MAX_TEXT_BYTES / MEBIBYTE;
                let problem = format!("the text is over the limit of {limit} MiB");
                return Err(Error::in_file(&path, problem + "; use a part of it"));
            }
            text.push_str(line);
            text.push('\n');
            Ok(())
        })?;
        Ok(text)
    }
}

fn not_text(path: &Path) -> Error {
    let problem = "this is a workbook, a document or an archive, not text";
    Error::in_file(path, format!("{problem}; {SAVE_AS_UTF_8}"))
}

fn unreadable(path: &Path, line: usize, is_gzip: bool, cause: io::Error) -> Error {
    let problem = match cause.kind() {
        io::ErrorKind::FileTooLarge => return Error::in_file(path, cause.to_string()),
        io::ErrorKind::InvalidData => cause.to_string(),
        _ if is_gzip => format!("the gzip data is damaged ({cause}); copy the file again"),
        _ => return Error::io(path)(cause),
    };
    Error::at_line(path, line, problem)
}

fn stream_lines(
    file: TextFile,
    max_line_bytes: usize,
    mut each: impl FnMut(usize, &str) -> Result<()>,
) -> Result<()> {
    if file.is_workbook() {
        return Err(not_text(&file.path));
    }
    let (path, mut reader, is_gzip) = (&*file.path, file.reader, file.is_gzip);
    let mut line = Vec::new();
    let mut number = 1;
    let mut after_carriage_return = false;
    loop {
        let error = move |cause| unreadable(path, number, is_gzip, cause);
        let buffer = reader.fill_buf().map_err(error)?;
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
        let Some(text) = str::from_utf8(&line).ok().filter(|text| !text.contains('\0')) else {
            let problem = "this is not text, or is UTF-16 without a byte-order mark";
            return Err(Error::at_line(path, number, format!("{problem}; {SAVE_AS_UTF_8}")));
        };
        // Joining files leaves byte-order marks at the start of later lines.
        each(number, text.trim_start_matches('\u{feff}'))?;
        line.clear();
        number += 1;
    }
}

/// A file's bytes, and whether it is gzipped.
pub(super) fn decompressed(path: &Path) -> io::Result<(Box<dyn Read>, bool)> {
    let mut file = BufReader::new(File::open(path)?);
    if !file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        return Ok((Box::new(file), false));
    }
    let decoder = MultiGzDecoder::new(file.take(u64::MAX));
    Ok((Box::new(Gunzipped { decoder, unpacked: 0 }), true))
}

/// A gzip stream that refuses to expand without bound. `Take` counts the packed bytes.
struct Gunzipped {
    decoder: MultiGzDecoder<io::Take<BufReader<File>>>,
    unpacked: u64,
}

impl Read for Gunzipped {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.decoder.read(buffer)?;
        self.unpacked += count as u64;
        let packed = u64::MAX - self.decoder.get_ref().limit();
        if self.unpacked > SMALL_BYTES.max(MAX_EXPANSION * packed) {
            let fix = "if that is right, unpack it first";
            let problem = format!("it expands over the limit of {MAX_EXPANSION} times; {fix}");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
        }
        Ok(count)
    }
}

#[cfg(test)]
mod tests;
