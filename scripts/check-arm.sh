#!/usr/bin/env bash
# Builds the kernels for 64-bit Arm on x86-64 Linux, and runs their tests, with NEON, under QEMU.
# It takes Rust from conda-forge, and needs Debian's g++-aarch64-linux-gnu and qemu-user.
#
#   scripts/check-arm.sh [RUST_VERSION]         by default, this machine's version
set -euo pipefail
cd "$(dirname "$0")/.."
target=aarch64-unknown-linux-gnu
version=${1:-$(rustc --version | cut -d' ' -f2)}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/arm
tools=$CARGO_TARGET_DIR/rust-$version

if [ ! -d "$tools/lib/rustlib/$target" ]; then
    . scripts/conda.sh
    conda_create "$tools" --no-deps {rust,rust-std-x86_64-unknown-linux-gnu,rust-std-$target}="$version"
fi
export PATH=$tools/bin:$PATH CARGO_PROFILE_DEV_DEBUG=0
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc
export CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu"
# The GPU's emulator would be compiled for this machine, so its tests are left out.
cargo test --locked --ignore-rust-version --target $target -p capsprout-nn --lib -- --skip gpu
