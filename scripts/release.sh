#!/usr/bin/env bash
# Builds this platform's release files into dist/: the wheel, an archive with the plain command, and
# their checksums. It needs Rust and Python. On Linux it links with Zig, so that both run on any
# glibc from 2.17 on.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$(rustc -vV | sed -n 's/^host: //p')
name=capsprout-$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)-$target
built=${CARGO_TARGET_DIR:-$PWD/target}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

python3 -m venv "$scratch/tools"
PATH=$scratch/tools/bin:$scratch/tools/Scripts:$PATH
pip install --quiet maturin==1.17.3
# Panic messages would otherwise name the builder's folders.
export RUSTFLAGS="${RUSTFLAGS:-} --remap-path-prefix=${CARGO_HOME:-$HOME/.cargo}=cargo"
export CARGO_PROFILE_RELEASE_STRIP=true
if [[ $target == *-linux-gnu ]]; then
    pip install --quiet ziglang cargo-zigbuild
    maturin build --release --target "$target" --zig --compatibility manylinux2014 --out "$scratch/files"
    cargo zigbuild --release --locked --target "$target.2.17" --bin capsprout
else
    maturin build --release --target "$target" --out "$scratch/files"
    cargo build --release --locked --target "$target" --bin capsprout
fi

command=capsprout
[[ $target != *-windows-* ]] || command=capsprout.exe
mkdir -p dist "$scratch/$name"
cp "$built/$target/release/$command" README.md LICENSE-* "$scratch/$name"
cp kg/README.md "$scratch/$name/PARSER-LICENCE.md"
"$scratch/$name/$command" --version
tar -czf "$scratch/files/$name.tar.gz" -C "$scratch" "$name"
sum=(sha256sum)
command -v sha256sum > /dev/null || sum=(shasum -a 256)
(cd "$scratch/files" && "${sum[@]}" -- *) > "dist/$name.sha256"
cp "$scratch/files"/* dist/
cat "dist/$name.sha256"
