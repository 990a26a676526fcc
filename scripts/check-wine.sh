#!/usr/bin/env bash
# Builds the command for Windows on Linux, and runs its tests under Wine. It takes the source of
# Rust's standard library from conda-forge, and needs Debian's wine, wine64 and
# g++-mingw-w64-x86-64-posix. Its arguments go to the tests.
set -euo pipefail
cd "$(dirname "$0")/.."
target=x86_64-pc-windows-gnu
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}/wine
tools=$CARGO_TARGET_DIR/tools
library=$tools/lib/rustlib/src/rust/library

# Only with this does a stable compiler build the standard library.
export RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT=$library
if [ ! -e "$tools/rsend.o" ]; then
    . scripts/conda.sh
    conda_create "$tools" --no-deps "rust-src=$(rustc --version | cut -d' ' -f2)"
    for name in rsbegin rsend; do
        rustc --target $target --emit "obj=$tools/$name.o" "$library/rtstartup/$name.rs"
    done
fi
# Wine 8 lacks the function from which Rust takes its random numbers.
x86_64-w64-mingw32-gcc -shared -o "$tools/bcryptprimitives.dll" -x c - << 'END'
#include <windows.h>
#include <ntsecapi.h>
BOOL WINAPI ProcessPrng(PBYTE bytes, SIZE_T count) { return RtlGenRandom(bytes, count); }
END
export WINEPREFIX=$CARGO_TARGET_DIR/prefix WINEPATH=$tools WINEDEBUG=-all LC_ALL=C.UTF-8
# The tests name their fixtures without a drive, so they must work on the same one.
wine reg add 'HKCU\Environment' /v TMP /d 'Z:\tmp' /f > /dev/null
wineserver --wait
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUNNER=wine
export CARGO_TARGET_X86_64_PC_WINDOWS_GNU_RUSTFLAGS="-L $tools" AWS_LC_SYS_PREBUILT_NASM=1
cargo test -Z build-std --locked --target $target --release --config .ci/build.toml --test it -- "$@"
