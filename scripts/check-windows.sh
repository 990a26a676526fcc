#!/usr/bin/env bash
# Type-checks the command for Windows, on Linux. It takes Rust's standard library for Windows from
# conda-forge. Nothing is linked or run, so a stand-in takes the place of the C compiler.
set -euo pipefail
cd "$(dirname "$0")/.."
target=x86_64-pc-windows-msvc
tools=${CARGO_TARGET_DIR:-$PWD/target}/windows-tools

if [ ! -d "$tools/lib/rustlib/$target" ]; then
    . scripts/conda.sh
    conda_create "$tools" --no-deps "rust-std-$target=$(rustc --version | cut -d' ' -f2)"
fi
cat > "$tools/stand-in" << 'END'
#!/bin/sh
for word; do
    case $word in -Fo*) touch "${word#-Fo}" ;; -out:*) touch "${word#-out:}" ;; *.[oa]) touch "$word" ;; esac
done
END
chmod +x "$tools/stand-in"
export CC_x86_64_pc_windows_msvc=$tools/stand-in CXX_x86_64_pc_windows_msvc=$tools/stand-in
export AR_x86_64_pc_windows_msvc=$tools/stand-in AWS_LC_SYS_PREBUILT_NASM=1
export CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_RUSTFLAGS="--sysroot $tools"
cargo clippy --locked --target $target -- -D warnings
