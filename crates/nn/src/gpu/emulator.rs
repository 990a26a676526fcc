//! Compiles the kernels for the CPU, with `cuda/emulator.h`, and calls them there.

use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::process::Command;
use std::sync::LazyLock;

use candle_core::{CpuStorage, Device, Result, Storage, Tensor};
use libloading::Library;

use super::THREADS_PER_BLOCK;

type Entry = unsafe extern "C" fn(u32, u32, *const c_char, *const *const u64) -> *const c_char;

static KERNELS: LazyLock<Library> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("kernels.so");
    let flags = "-std=c++17 -O1 -g -shared -fPIC -include emulator.h -x c++ kernels.cu -o";
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/cuda");
    let status =
        Command::new("c++").args(flags.split(' ')).arg(&library).current_dir(sources).status();
    assert!(status.expect("a C++ compiler").success(), "the kernels do not compile");
    // SAFETY: the library runs nothing when it is loaded.
    unsafe { Library::new(&library) }.unwrap()
});

thread_local! {
    static IS_ON: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn is_on() -> bool {
    IS_ON.get()
}

/// Runs `work` with this thread treating the CPU as a GPU.
pub(crate) fn emulating<T>(work: impl FnOnce() -> T) -> T {
    IS_ON.set(true);
    let result = work();
    IS_ON.set(false);
    result
}

pub(super) fn address(tensor: &Tensor) -> Result<u64> {
    match &*tensor.storage_and_layout().0 {
        Storage::Cpu(CpuStorage::F32(values)) => Ok(values.as_ptr() as u64),
        Storage::Cpu(CpuStorage::U32(values)) => Ok(values.as_ptr() as u64),
        _ => candle_core::bail!("the emulator needs its input on the CPU"),
    }
}

pub(super) fn launch(kernel: &str, _: &Device, blocks: u32, arguments: &[(u8, u64)]) -> Result<()> {
    let letters = CString::new(Vec::from_iter(arguments.iter().map(|pair| pair.0))).unwrap();
    let values = Vec::from_iter(arguments.iter().map(|argument| &raw const argument.1));
    // SAFETY: every entry has this type, checks the letters, and returns null or a literal.
    unsafe {
        let entry = KERNELS.get::<Entry>(format!("emulate_{kernel}").as_bytes()).unwrap();
        let error = entry(blocks, THREADS_PER_BLOCK, letters.as_ptr(), values.as_ptr());
        assert!(error.is_null(), "{kernel}: {:?}", CStr::from_ptr(error));
    }
    Ok(())
}
