#!/usr/bin/env bash
# Prints messages per second of CPU time for each variant of speed.toml, the best of several rounds.
# A program's own CPU time is included.
set -euo pipefail
cd "$(dirname "$0")/../.."

rounds=${ROUNDS:-5}
program=${HANDLER_SPEED:-${CARGO_TARGET_DIR:-target}/release/examples/handler_speed}
[[ -n ${HANDLER_SPEED:-} ]] || cargo build --quiet --locked --release --example handler_speed

export RAYON_NUM_THREADS=1 LC_ALL=C TIMEFORMAT='%U %S'
for ((round = 0; round < rounds; round++)); do
    for variant in steps rust-write rust-insert python-insert python-get-put madsim; do
        measured=$({ time "$program" "$variant"; } 2>&1) || { echo "$measured" >&2; exit 1; }
        echo "$variant ${measured//$'\n'/ }"
    done
done | awk '
    !($1 in best) { order[++variants] = $1 }
    { rate = $2 / ($3 + $4); if (rate > best[$1]) best[$1] = rate }
    END {
        for (at = 1; at <= variants; at++) printf "%-16s %10.0f messages/s\n", order[at], best[order[at]]
        if (best["rust-write"]) printf "rust-write takes %.0f%% more time than steps\n", 100 * (best["steps"] / best["rust-write"] - 1)
    }'
