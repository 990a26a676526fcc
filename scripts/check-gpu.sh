#!/usr/bin/env bash
# Checks what scripts/build-cuda.sh built, on a machine with a GPU. It needs no Rust: only a CUDA 13
# driver and libraries, and for the last part a Python with torch, transformers and safetensors.
# Its arguments go to benches/compare.py.
set -euo pipefail
cd "$(dirname "$0")/.."
built=$PWD/target/gpu
python=${CAPSPROUT_PEERS:-python3}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# After the system's own: the toolkit's libraries, or those that came with PyTorch.
wheels=$("$python" -c 'import nvidia; print(*nvidia.__path__)' 2> /dev/null || true)
for folder in $(find $wheels target/cuda-toolkit -name 'libcublas.so.13' -printf '%h\n' 2> /dev/null); do
    export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$folder
done

echo "== The CPU and the GPU agree on outputs and gradients"
"$built/nn-tests" gpu --test-threads 1
"$built/tests" gpu --test-threads 1

echo "== The demo trains on the GPU, and captions alike on both"
"$built/capsprout" train demo --out "$work/run" --device cuda --quiet
for device in cpu cuda; do
    "$built/capsprout" caption "$work/run" --features "$work/run/demo/features" \
        --ids "$work/run/demo/test.ids" --device $device --quiet > "$work/$device.txt"
done
differing=$(diff "$work/cpu.txt" "$work/cuda.txt" | grep -c '^>' || true)
echo "$differing of 100 captions differ"
# Two captions can tie to within rounding.
[ "$differing" -le 2 ]
"$built/capsprout" score "$work/cuda.txt" "$work/run/demo/refs-test.json"

echo "== Beside PyTorch"
[ $# -gt 0 ] || set -- captioner-step rotate-step transformer-step beam siglip siglip-bf16 siglip-text
CAPSPROUT_PEERS=$python CAPSPROUT_BENCH=$built/ours benches/compare.sh --device cuda "$@"
