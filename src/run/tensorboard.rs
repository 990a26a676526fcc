//! Scalars for TensorBoard: `Event` protocol buffers, each framed as a TFRecord.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base::{Error, Result};

use super::log::now;
use crate::job::{Event, IterationSummary};

pub(super) struct Board {
    folder: PathBuf,
    /// Created at the first scalar. Each process has its own, so a torn end spoils nothing later.
    file: Option<File>,
    stage: String,
}

impl Board {
    pub(super) fn new(run: &Path) -> Self {
        Self { folder: run.join("tensorboard"), file: None, stage: String::new() }
    }

    pub(super) fn note(&mut self, event: &Event) -> Result<()> {
        let written = match event {
            Event::Stage { name, .. } => {
                self.stage.clone_from(name);
                Ok(())
            }
            Event::Progress { done, loss: Some(loss) } => {
                self.add(&format!("loss by step/{}", self.stage), *done, *loss)
            }
            Event::Iteration(summary) => figures(summary).try_for_each(|(name, value)| {
                self.add(&format!("by iteration/{name}"), summary.iteration, value as f32)
            }),
            _ => Ok(()),
        };
        written.map_err(Error::io(&self.folder))
    }

    fn add(&mut self, tag: &str, step: usize, value: f32) -> io::Result<()> {
        let time = now();
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                fs::create_dir_all(&self.folder)?;
                // TensorBoard reads a folder's files in the order of their names.
                let (seconds, nanos) = (time.as_secs(), time.subsec_nanos());
                let name = format!("events.out.tfevents.{seconds}.{nanos:09}.capsprout");
                let file = unopened.insert(File::create(self.folder.join(name))?);
                let version = field(3, b"brain.Event:2");
                file.write_all(&framed(&event(time.as_secs_f64(), 0, &version)))?;
                file
            }
        };
        file.write_all(&framed(&event(time.as_secs_f64(), step, &scalar(tag, value))))
    }
}

fn figures(summary: &IterationSummary) -> impl Iterator<Item = (&'static str, f64)> {
    let has_captioner = summary.iteration > 1;
    let loss = if has_captioner { "caption loss" } else { "concept loss" };
    let figures = [
        (loss, Some(f64::from(summary.loss))),
        ("sentences", has_captioner.then_some(summary.sentences as f64)),
        ("new sentences", has_captioner.then_some(summary.new_sentences as f64)),
        ("held-out captions that name their class", summary.named),
        ("agreement", summary.agreement),
        ("validation CIDEr", summary.validation_cider),
        ("best trees CIDEr", summary.tree_cider),
    ];
    figures.into_iter().filter_map(|(name, value)| Some((name, value?)))
}

/// `Event { double wall_time = 1; int64 step = 2; … }`. A key is its number × 8 + its wire type.
fn event(seconds: f64, step: usize, content: &[u8]) -> Vec<u8> {
    [&[8 + 1][..], &seconds.to_le_bytes(), &[2 * 8], &varint(step), content].concat()
}

/// `Summary summary = 5`, which holds `Value value = 1`: `{ string tag = 1; float simple_value = 2 }`.
fn scalar(tag: &str, value: f32) -> Vec<u8> {
    let entry = [&field(1, tag.as_bytes())[..], &[2 * 8 + 5], &value.to_le_bytes()].concat();
    field(5, &field(1, &entry))
}

/// A string or a message.
fn field(number: u8, content: &[u8]) -> Vec<u8> {
    [&[number * 8 + 2][..], &varint(content.len()), content].concat()
}

fn varint(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// The length and the content, each followed by its masked CRC-32C.
fn framed(content: &[u8]) -> Vec<u8> {
    let checksum = |bytes: &[u8]| {
        crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8).to_le_bytes()
    };
    let length = (content.len() as u64).to_le_bytes();
    [&length[..], &checksum(&length), content, &checksum(content)].concat()
}
