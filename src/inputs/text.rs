//! The one way that text files are read: gzip, encodings and line endings end here.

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
/// Past so many bytes, gzip may expand at most so many times. Text shrinks by 3 to 20 times.
const MAX_EXPANSION: (u64, u64) = (64 << 20, 100);
/// How a zip archive starts, and so the workbooks and documents of today.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";
/// How those of before 2007 start.
const OLD_OFFICE_MAGIC: &[u8] = b"\xd0\xcf\x11\xe0";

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
        match reader.by_ref().take(START_BYTES).read_to_end(&mut bytes) {
            // Invalid bytes are reported again when the lines are read, with their line's number.
            Err(cause) if cause.kind() != io::ErrorKind::InvalidData => {
                return Err(unreadable(path, 1, is_gzip, cause));
            }
            _ => {}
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
            is_workbook: false,
        })
    }

    /// Built-in text, which messages call `name`.
    pub(crate) fn built_in(name: &str, text: &'static str) -> Self {
        let start = text.lines().next().unwrap_or_default().into();
        Self {
            path: name.into(),
            start,
            reader: Box::new(text.as_bytes()),
            is_gzip: false,
            is_workbook: false,
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it may be an xlsx workbook. Such a file has no start, and reading its text fails.
    pub(super) fn is_workbook(&self) -> bool {
        self.is_workbook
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

fn not_text(path: &Path) -> Error {
    let problem =
        format!("this is a workbook, a document or an archive, not text; {SAVE_AS_UTF_8}");
    Error::in_file(path, problem)
}

fn unreadable(path: &Path, line: usize, is_gzip: bool, cause: io::Error) -> Error {
    if cause.kind() == io::ErrorKind::FileTooLarge {
        Error::in_file(path, cause.to_string())
    } else if cause.kind() == io::ErrorKind::InvalidData {
        Error::at_line(path, line, cause.to_string())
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
        let Some(text) = str::from_utf8(&line).ok().filter(|text| !text.contains('\0')) else {
            let problem = format!(
                "this is not text, or is UTF-16 without a byte-order mark; {SAVE_AS_UTF_8}"
            );
            return Err(Error::at_line(path, number, problem));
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

#[cfg(test)]
mod tests;
