//! Widths that attention heads must divide. They are checked before a job stores its settings,
//! since the models that need them are built long after.

use super::Settings;
use crate::captioner::{DecoderKind, EncoderKind};
use crate::{Error, Result};

impl Settings {
    pub(crate) fn check_training_heads(&self) -> Result<()> {
        let captioner = &self.captioner;
        if captioner.decoder == DecoderKind::Transformer {
            divides(("captioner.heads", captioner.heads), ("captioner.hidden", captioner.hidden))?;
        }
        if self.demo.clips > 0 && self.demo.spanish {
            self.check_transfer_heads()?;
        }
        if captioner.encoder == EncoderKind::Streams { self.check_mce_heads() } else { Ok(()) }
    }

    pub(crate) fn check_transfer_heads(&self) -> Result<()> {
        let own = &self.translator;
        if own.model.is_empty() {
            divides(("translator.heads", own.heads), ("translator.width", own.width))?;
        }
        self.check_mce_heads()
    }

    fn check_mce_heads(&self) -> Result<()> {
        let heads = if self.mce.enabled { self.mce.heads } else { 1 };
        divides(("mce.heads", heads), ("mce.width", self.mce.width))
    }
}

fn divides((heads_key, heads): (&str, usize), (width_key, width): (&str, usize)) -> Result<()> {
    if width.is_multiple_of(heads) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "a width of {width} cannot be shared among {heads} heads; make {width_key} a multiple of {heads_key}"
    )))
}
