//! A build without MPI, in which there is no world to join.

use base::{Error, Result};
use candle_core::Tensor;

pub(super) enum World {}

impl World {
    pub(super) fn join(size: usize) -> Result<Self> {
        Err(Error::Invalid(format!(
            "{size} processes were started, but this build has no MPI; start one, or build with \
             `--features mpi`"
        )))
    }

    pub(super) fn rank(&self) -> usize {
        match *self {}
    }

    pub(super) fn count(&self) -> usize {
        match *self {}
    }

    #[cfg(feature = "cuda")]
    pub(super) fn local_rank(&self) -> usize {
        match *self {}
    }

    pub(super) fn gather(&self, _: &[u8]) -> Vec<Vec<u8>> {
        match *self {}
    }

    pub(super) fn add_up(&self, _: &Tensor) -> Result<()> {
        match *self {}
    }

    pub(super) fn wait_for_all(&self) {
        match *self {}
    }

    pub(super) fn abort(&self, _: u8) -> ! {
        match *self {}
    }
}
