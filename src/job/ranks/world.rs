//! The calls to MPI. A call that fails ends the whole job, which is MPI's default.

use std::time::Duration;

use base::{Error, Result};
use candle_core::Tensor;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use nn::fused::{values, with_values_mut};

/// MPI counts in 32 bits.
const LONGEST_MESSAGE: usize = 1 << 28;

pub(super) struct World {
    #[cfg(feature = "nccl")]
    gpus: super::nccl::Gpus,
    #[cfg(feature = "cuda")]
    local_rank: usize,
    all: SimpleCommunicator,
    /// Dropped last, since that ends MPI.
    _universe: Universe,
}

impl World {
    pub(super) fn join(size: usize) -> Result<Self> {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled)
            .ok_or_else(|| Error::Invalid("this process has joined its ranks before".into()))?;
        let all = universe.world();
        if all.size() as usize != size {
            return Err(Error::Invalid(format!(
                "{size} processes were started, but MPI sees {}; use Open MPI's mpirun, or \
                 `srun --mpi=pmix`",
                all.size()
            )));
        }
        Ok(Self {
            #[cfg(feature = "nccl")]
            gpus: super::nccl::Gpus::default(),
            #[cfg(feature = "cuda")]
            local_rank: all.split_shared(0).rank() as usize,
            all,
            _universe: universe,
        })
    }

    pub(super) fn rank(&self) -> usize {
        self.all.rank() as usize
    }

    pub(super) fn count(&self) -> usize {
        self.all.size() as usize
    }

    #[cfg(feature = "cuda")]
    pub(super) fn local_rank(&self) -> usize {
        self.local_rank
    }

    pub(super) fn gather(&self, own: &[u8]) -> Vec<Vec<u8>> {
        let mut lengths = vec![0u64; self.count()];
        self.all.all_gather_into(&(own.len() as u64), &mut lengths[..]);
        let of_rank = |(length, rank): (u64, i32)| {
            let mut bytes =
                if rank == self.all.rank() { own.to_vec() } else { vec![0; length as usize] };
            for part in bytes.chunks_mut(LONGEST_MESSAGE) {
                self.all.process_at_rank(rank).broadcast_into(part);
            }
            bytes
        };
        lengths.into_iter().zip(0..).map(of_rank).collect()
    }

    pub(super) fn add_up(&self, tensor: &Tensor) -> Result<()> {
        #[cfg(feature = "nccl")]
        if self.gpus.add_up(tensor)? {
            return Ok(());
        }
        let own = values(tensor)?;
        let sum_into = |sums: &mut [f32]| {
            for (own, sums) in own.chunks(LONGEST_MESSAGE).zip(sums.chunks_mut(LONGEST_MESSAGE)) {
                self.all.all_reduce_into(own, sums, SystemOperation::sum());
            }
        };
        if tensor.device().is_cpu() {
            return Ok(with_values_mut(tensor, sum_into)?);
        }
        let mut sums = vec![0.0; own.len()];
        sum_into(&mut sums);
        Ok(tensor.flatten_all()?.slice_set(&Tensor::new(sums, tensor.device())?, 0, 0)?)
    }

    /// A barrier that sleeps, since MPI's busy wait would take a core from a leader on the same machine.
    pub(super) fn wait_for_all(&self) {
        let mut request = self.all.immediate_barrier();
        while let Err(pending) = request.test() {
            request = pending;
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    pub(super) fn abort(&self, status: u8) -> ! {
        self.all.abort(status.into())
    }
}
