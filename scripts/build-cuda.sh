#!/usr/bin/env bash
# Builds capsprout for NVIDIA GPUs, on an x86-64 Linux machine that need not have one. It takes CUDA
# 13.0 from conda-forge, and puts the command, its tests and its benchmark in target/gpu.
#
#   scripts/build-cuda.sh                       for compute capability 8.0 (an A100) and later
#   scripts/build-cuda.sh nccl                  with MPI and NCCL, which needs Open MPI and libclang
set -euo pipefail
cd "$(dirname "$0")/.."
features=bench,${1:-cuda}

toolkit=$PWD/target/cuda-toolkit
if [ ! -x "$toolkit/bin/nvcc" ] || [ ! -x "$toolkit/bin/patchelf" ]; then
    . scripts/conda.sh
    conda_create "$toolkit" cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev \
        cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev nccl patchelf
fi
export CUDA_ROOT=$toolkit/targets/x86_64-linux CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-80}
export PATH=$PATH:$toolkit/bin LIBRARY_PATH=$CUDA_ROOT/lib:$CUDA_ROOT/lib/stubs:$toolkit/lib

mkdir -p target/gpu
# The programs look for CUDA's libraries in target/gpu/lib, and then where the system keeps its own.
ln -sfn ../cuda-toolkit/lib target/gpu/lib
cargo_for_gpu() { cargo "$@" --release --locked --features "$features" --message-format json-render-diagnostics; }
# keep MESSAGES TARGET NAME: keeps the program of cargo's TARGET as target/gpu/NAME.
keep() {
    strip -o "target/gpu/$3" "$(sed -n '/"name":"'"$2"'"/s/.*"executable":"\([^"]*\)".*/\1/p' <<< "$1")"
    "$toolkit/bin/patchelf" --force-rpath --set-rpath '$ORIGIN/lib' "target/gpu/$3"
}
made=$(cargo_for_gpu build --bin capsprout --bench ours)
keep "$made" capsprout capsprout
keep "$made" ours ours
made=$(cargo_for_gpu test --lib --no-run)
keep "$made" capsprout tests
keep "$made" capsprout_nn nn-tests
echo "Copy this folder with target/gpu to a machine with a GPU, and run scripts/check-gpu.sh there."
