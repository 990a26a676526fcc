//! Widths that attention heads must divide. They are checked before a job stores its settings,
//! since the models that need them are built long after.

use base::{Error, Result};

use super::Settings;
use crate::captioner::{DecoderKind, EncoderKind};

impl Settings {
    pub(crate) fn check_training_heads(&self) -> Result<()> {
        let captioner = &self.captioner;
        if captioner.decoder == DecoderKind::Transformer {
            let fix = "captioner.hidden a multiple of captioner.heads";
            divides(captioner.heads, captioner.hidden, fix)?;
        }
        if self.demo.clips > 0 && self.demo.spanish {
            self.check_transfer_heads()?;
        }
        if captioner.encoder == EncoderKind::Streams { self.check_mce_heads() } else { Ok(()) }
    }

    pub(crate) fn check_transfer_heads(&self) -> Result<()> {
        let own = &self.translator;
        if own.model.is_empty() {
            let heads = own.recipe().sizes.heads;
            divides(heads, own.width, &format!("translator.width a multiple of {heads}"))?;
        }
        self.check_mce_heads()
    }

    fn check_mce_heads(&self) -> Result<()> {
        let heads = if self.mce.enabled { self.mce.heads } else { 1 };
        divides(heads, self.mce.width, "mce.width a multiple of mce.heads")
    }
}

fn divides(heads: usize, width: usize, fix: &str) -> Result<()> {
    if width.is_multiple_of(heads) {
        return Ok(());
    }
    let problem = format!("a width of {width} cannot be shared among {heads} heads; make {fix}");
    Err(Error::Invalid(problem))
}
