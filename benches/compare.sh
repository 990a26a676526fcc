#!/usr/bin/env bash
# Times capsprout beside PyTorch, spaCy and pycocoevalcap, and prints a JSON line for each row.
# It installs the peers with micromamba, mamba or conda, unless CAPSPROUT_PEERS names a Python that
# has them. Its arguments are those of compare.py, after an optional --avx2, which hides AVX-512 from
# both sides.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

python=${CAPSPROUT_PEERS:-$root/target/peers/bin/python}
if [ -z "${CAPSPROUT_PEERS:-}" ] && ! "$python" -c 'import pycocoevalcap, torchvision' 2> /dev/null; then
    . "$root/scripts/conda.sh"
    conda_create "$root/target/peers" python=3.11 pip pytorch-cpu torchvision transformers \
        num2words safetensors spacy spacy-model-en_core_web_md
    "$python" -m pip install --quiet --no-deps pycocoevalcap==1.2 >&2
fi

ours=${CAPSPROUT_BENCH:-}
if [ -z "$ours" ]; then
    ours=$(cargo build --manifest-path "$root/Cargo.toml" --release --locked --features bench \
        --bench ours --message-format json-render-diagnostics |
        sed -n '/"name":"ours"/s/.*"executable":"\([^"]*\)".*/\1/p')
fi
if [ "${1:-}" = --avx2 ]; then
    mkdir -p "$root/target"
    cc -O2 -shared -fPIC -o "$root/target/avx2_only.so" "$root/benches/avx2_only.c"
    export LD_PRELOAD=$root/target/avx2_only.so
    # torch.compile starts a compiler, which would take over the handler that hides it.
    set -- --eager "${@:2}"
fi
exec "$python" "$root/benches/compare.py" --ours "$ours" "$@"
