#!/usr/bin/env bash
# Builds capsprout for NVIDIA GPUs, on an x86-64 Linux machine that need not have one. It takes CUDA
# 13.0 from conda-forge, and puts the command, its tests and its benchmark in target/gpu.
#
#   CUDA_COMPUTE_CAP=80 scripts/build-cuda.sh   for an A100 or later; the default, 90, is an H100
#   scripts/build-cuda.sh nccl                  with MPI and NCCL, which needs Open MPI and libclang
set -euo pipefail
cd "$(dirname "$0")/.."
features=bench,${1:-cuda}

toolkit=$PWD/target/cuda-toolkit
if [ ! -x "$toolkit/bin/nvcc" ]; then
    . scripts/conda.sh
    conda_create "$toolkit" cuda-version=13.0 cuda-nvcc-tools cuda-nvcc-impl cuda-cudart-dev \
        cuda-driver-dev cuda-nvrtc-dev libcublas-dev libcurand-dev nccl
fi
export CUDA_ROOT=$toolkit/targets/x86_64-linux CUDA_COMPUTE_CAP=${CUDA_COMPUTE_CAP:-90}
export PATH=$PATH:$toolkit/bin LIBRARY_PATH=$CUDA_ROOT/lib:$CUDA_ROOT/lib/stubs:$toolkit/lib

mkdir -p target/gpu
# build NAME TARGET CARGO_ARGUMENT...: keeps the program of cargo's TARGET as target/gpu/NAME.
build() {
    local made
    made=$(cargo "${@:3}" --release --locked --features "$features" --message-format json-render-diagnostics |
        sed -n '/"name":"'"$2"'"/s/.*"executable":"\([^"]*\)".*/\1/p')
    strip -o "target/gpu/$1" "$made"
}
build ours ours build --bench ours
build capsprout capsprout build --bin capsprout
build tests capsprout test --lib --no-run
build nn-tests capsprout_nn test --lib --no-run
echo "Copy this folder with target/gpu to a machine with a GPU, and run scripts/check-gpu.sh there."
