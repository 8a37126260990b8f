#!/usr/bin/env bash
# Compiles with the `rust-version` of Cargo.toml. Clippy misses trait impls that are newer than that.
# Needs micromamba or rustup.
set -euo pipefail

version=$(sed -nE 's/^rust-version = "(.*)"$/\1/p' Cargo.toml)
home="${XDG_CACHE_HOME:-$HOME/.cache}/brokerlab/rust-$version"
if command -v micromamba >/dev/null; then
    [[ -x "$home/bin/cargo" ]] || micromamba create --quiet --yes --prefix "$home" -c conda-forge "rust=$version"
    cargo=(env "PATH=$home/bin:$PATH" cargo)
else
    cargo=(rustup run --install "$version" cargo)
fi
"${cargo[@]}" check --quiet --locked --all-features --target-dir target/oldest-rust
