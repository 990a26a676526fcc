//! With the `cuda` feature, compiles the kernels in `cuda/` to PTX, which the driver finishes.

use std::path::Path;
use std::process::Command;
use std::{env, error};

fn main() -> Result<(), Box<dyn error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CUDA").is_none() {
        return Ok(());
    }
    println!("cargo::rerun-if-changed=cuda");
    let status = Command::new("nvcc")
        .args(["--ptx", "-arch=compute_75", "-std=c++17", "-O3", "cuda/kernels.cu", "-o"])
        .arg(Path::new(&env::var("OUT_DIR")?).join("kernels.ptx"))
        .status()
        .map_err(|cause| format!("cannot run nvcc ({cause}); see scripts/build-cuda.sh"))?;
    if status.success() { Ok(()) } else { Err("nvcc could not compile cuda/kernels.cu".into()) }
}
