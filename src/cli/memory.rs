//! The allocator, which ends the program with a message when memory runs out.

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;

use mimalloc::MiMalloc;

/// Training allocates and frees large buffers at every step, which mimalloc does faster than the
/// system. Where it fails, Rust would abort with no advice.
pub(crate) struct Allocator;

// SAFETY: every call goes to mimalloc unchanged, and none unwinds.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        checked(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        checked(unsafe { MiMalloc.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn checked(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() { out_of_memory(size) } else { block }
}

/// Allocates nothing. It keeps the lock, so that only one thread gives the message.
#[cold]
fn out_of_memory(size: usize) -> ! {
    let mut errors = std::io::stderr().lock();
    let _ = writeln!(
        errors,
        "error: out of memory ({} MiB more were needed); give the command more memory, or lower \
         --threads or the batch of the stage above, and it goes on from its last save",
        size.div_ceil(1 << 20)
    );
    std::process::exit(1)
}
