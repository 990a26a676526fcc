#!/usr/bin/env bash
# fuzz/run.sh TARGET [LIBFUZZER_OPTION...] fuzzes for ten minutes, on stable Rust with a C++ compiler.
# The targets are conllu, word_vectors, arrays, stored, tokenizer and tables. An input that fails is
# left in fuzz/artifacts; once the fault is mended, make it a test of that reader.
set -euo pipefail
cd "$(dirname "$0")"
export FUZZ_TARGET=${1:?name a target}

host=$(rustc -vV | sed -n 's/^host: //p')
coverage=-Cllvm-args=-sanitizer-coverage
cp -n ../Cargo.lock . 2> /dev/null || true
RUSTFLAGS="--cfg fuzzing -Cpasses=sancov-module $coverage-level=4 $coverage-inline-8bit-counters \
    $coverage-pc-table $coverage-trace-compares" \
    cargo build --quiet --release --target "$host" --examples

mkdir -p "corpus/$1" artifacts
[ ! -d /dev/shm ] || export TMPDIR=/dev/shm
RAYON_NUM_THREADS=1 HF_HUB_OFFLINE=1 exec "target/$host/release/examples/capsprout-fuzz" "corpus/$1" \
    -max_total_time=600 -timeout=30 -rss_limit_mb=4096 -artifact_prefix="artifacts/$1-" "${@:2}"
