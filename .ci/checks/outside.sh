#!/usr/bin/env bash
# What users do outside the checkout: install from Git, build without madsim's cfg, and follow the docs.
# Arguments name the parts to run, and without any it runs all.
set -euo pipefail

checkout=$PWD
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# All builds share one folder and one profile, so that few dependencies compile twice.
export CARGO_TARGET_DIR="$scratch/target" CARGO_INCREMENTAL=0
export CARGO_PROFILE_DEV_DEBUG=false CARGO_PROFILE_DEV_OPT_LEVEL=0 CARGO_PROFILE_DEV_LTO=off
unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS

install_and_run() {
    mkdir "$scratch/empty"
    cd "$scratch/empty"
    cargo install --quiet --locked --debug --root "$scratch/installed" \
        --git "file://$checkout" --rev "$(git -C "$checkout" rev-parse HEAD)" brokerlab
    "$scratch/installed/bin/brokerlab" init lock-renewal
    "$scratch/installed/bin/brokerlab" run lock-renewal.toml --seeds 2
    test -n "$(find reports -name report.html)"
}

# An empty RUSTFLAGS overrides .cargo/config.toml. Unoptimised, the model is too slow for the tests.
test_without_madsim() {
    cd "$checkout"
    RUSTFLAGS='' cargo test --quiet --locked --config profile.dev.package.brokerlab.opt-level=1
}

# Makes a crate of a page's code blocks. A block's first line may name its file, in a comment.
# Otherwise a Rust block is a test file of its own.
crate_of() {
    local page=$1 crate="$scratch/$1"
    mkdir -p "$crate"/{.cargo,src,tests}
    cd "$crate"
    touch src/lib.rs
    cp "$checkout/Cargo.lock" .
    printf '[package]\nname = "follows_%s"\nedition = "2024"\n' "$page" >Cargo.toml
    awk '
        /^```/ { language = substr($0, 4); is_first = 1; file = ""; next }
        is_first && language ~ /^(rust|toml)$/ {
            if ($0 ~ /^(#|\/\/) [^ ]+\.(rs|toml)$/) file = $2
            else if (language == "rust") file = "tests/line_" NR ".rs"
        }
        { is_first = 0 }
        file { print >>file }
    ' "$checkout/docs/$page.md"
}

passes_some_test() {
    cargo test --quiet | tee log
    grep -q 'test result: ok. [1-9]' log
}

follow_library() {
    crate_of library
    passes_some_test
}

follow_madsim() {
    crate_of madsim
    passes_some_test
}

ln -s "$checkout" "$scratch/brokerlab"
if (($# == 0)); then
    set -- install_and_run test_without_madsim follow_library follow_madsim
fi
for part; do
    ("$part")
done
