//! Asks for memory before it is read, so that a product does not wait for its next panel of weights
//! or for the rows of its result.

/// The bytes of a cache line.
const LINE: usize = 64;

/// Moves through memory in even steps, and fetches what it passes into the second-level cache.
pub(super) struct Prefetcher {
    next: *const u8,
    stride: usize,
}

impl Prefetcher {
    /// Covers the block of the same size that follows `current`, in `steps` steps.
    #[inline(always)]
    pub(super) fn after<T>(current: &[T], steps: usize) -> Self {
        let stride = size_of_val(current).div_ceil(steps.max(1)).min(LINE);
        Self { next: current.as_ptr_range().end.cast(), stride }
    }

    #[inline(always)]
    pub(super) fn step(&mut self) {
        fetch(self.next);
        self.next = self.next.wrapping_add(self.stride);
    }
}

#[inline(always)]
pub(super) fn prefetch(values: &[f32]) {
    for line in values.chunks(LINE / size_of::<f32>()) {
        fetch(line.as_ptr().cast());
    }
}

#[inline(always)]
fn fetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has the instruction, which is a hint and faults at no address.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}
