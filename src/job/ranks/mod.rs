//! One job on several processes. Every rank runs the same code and holds the same state. They
//! split the work on clips, and the first, the leader, alone writes files.
//!
//! All ranks must call these functions in the same order, on the thread that joined. On any other
//! thread, and inside [`lead`], there is just one rank.

#[cfg(feature = "nccl")]
mod nccl;
#[cfg_attr(not(feature = "mpi"), path = "without_mpi.rs")]
mod world;

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use base::{Error, Result};
use candle_core::Tensor;
use nn::even_part;
use serde::Serialize;
use serde::de::DeserializeOwned;

use world::World;

/// What launchers set to the number of processes: Open MPI's, MPICH's and Slurm's `srun`.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

thread_local! {
    static WORLD: RefCell<Option<Rc<World>>> = const { RefCell::new(None) };
}

/// This process's rank among those that `mpirun` or `srun` started. While it lives,
/// [`train`](crate::train), [`transfer`](crate::transfer()) and [`extract`](crate::extract) on this
/// thread share their work with the same calls in the other processes.
pub struct Ranks(Rc<World>);

impl Ranks {
    /// Joins the other processes, once. `None` if a launcher started no others.
    ///
    /// # Errors
    ///
    /// If there are others and this build lacks the `mpi` feature, or MPI cannot reach them.
    pub fn join() -> Result<Option<Self>> {
        let size = SIZE_VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.parse().ok());
        let Some(size) = size.filter(|&size: &usize| size > 1) else { return Ok(None) };
        let world = Rc::new(World::join(size)?);
        WORLD.set(Some(world.clone()));
        Ok(Some(Self(world)))
    }

    /// Whether this is the first rank. The others' events and results repeat its own.
    pub fn is_leader(&self) -> bool {
        self.0.rank() == 0
    }

    /// Ends every rank's process. Call it after an error, since the others may wait for this one.
    pub fn abort(&self, status: u8) -> ! {
        self.0.abort(status)
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.abort(101);
        }
        WORLD.take();
    }
}

fn world() -> Option<Rc<World>> {
    WORLD.with_borrow(Clone::clone)
}

pub(crate) fn count() -> usize {
    world().map_or(1, |world| world.count())
}

fn rank() -> usize {
    world().map_or(0, |world| world.rank())
}

pub(crate) fn is_leader() -> bool {
    rank() == 0
}

/// This rank's index among the ranks on its machine.
#[cfg(feature = "cuda")]
pub(crate) fn local_rank() -> usize {
    world().map_or(0, |world| world.local_rank())
}

/// This rank's part of 0..`length`.
pub(crate) fn share(length: usize) -> Range<usize> {
    even_part(length, rank(), count())
}

/// Every rank's value, in rank order.
pub(crate) fn gather<T: Serialize + DeserializeOwned>(own: T) -> Result<Vec<T>> {
    let Some(world) = world() else { return Ok(vec![own]) };
    let garbled = |cause: &dyn std::fmt::Display| {
        Error::Invalid(format!("the ranks misread each other ({cause}); start one build for all"))
    };
    let all = world.gather(&rmp_serde::to_vec_named(&own).map_err(|cause| garbled(&cause))?);
    all.iter().map(|bytes| rmp_serde::from_slice(bytes).map_err(|cause| garbled(&cause))).collect()
}

/// Broadcasts the leader's value, for decisions that must be the same on every machine.
pub(crate) fn leaders<T: Serialize + DeserializeOwned>(own: T) -> Result<T> {
    Ok(gather(own)?.swap_remove(0))
}

/// Replaces a contiguous f32 tensor's values with their sums over the ranks.
pub(crate) fn add_up(tensor: &Tensor) -> Result<()> {
    world().map_or(Ok(()), |world| world.add_up(tensor))
}

/// Does `work` as if there were no other rank.
pub(crate) fn alone<T>(work: impl FnOnce() -> T) -> T {
    let world = WORLD.take();
    let result = work();
    WORLD.set(world);
    result
}

/// After a barrier, the leader does `work` alone, and every rank gets its result or its error.
pub(crate) fn lead<T: Serialize + DeserializeOwned>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    let Some(world) = world() else { return work() };
    world.wait_for_all();
    let own = is_leader().then(|| alone(work));
    world.wait_for_all();
    match own {
        Some(Ok(value)) => leaders(Ok::<T, String>(value))?.map_err(Error::Invalid),
        Some(Err(error)) => leaders(Err::<T, _>(error.to_string())).and(Err(error)),
        None => leaders(Err(String::new()))?.map_err(Error::Invalid),
    }
}

/// The batches that [`in_turns`] gives this rank.
pub(crate) fn own_turns<B>(batches: &[B]) -> impl Iterator<Item = &B> {
    batches.iter().skip(rank()).step_by(count())
}

/// Deals the batches' `work` out round-robin. Every rank calls `take` on every result, in order.
pub(crate) fn in_turns<B, R: Serialize + DeserializeOwned>(
    batches: &[B],
    mut work: impl FnMut(&B) -> Result<R>,
    mut take: impl FnMut(&B, R) -> Result<()>,
) -> Result<()> {
    batches.chunks(count()).try_for_each(|round| {
        let own = Vec::from_iter(round.get(rank()).map(&mut work).transpose()?);
        let results = gather(own)?.into_iter().flatten();
        round.iter().zip(results).try_for_each(|(batch, result)| take(batch, result))
    })
}
