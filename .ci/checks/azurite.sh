#!/usr/bin/env bash
# Compares the Storage Queue and ETag models with Azurite, Microsoft's emulator. Needs Node 20.
set -euo pipefail

version=3.35.0
home="${XDG_CACHE_HOME:-$HOME/.cache}/brokerlab/azurite-$version"
if [[ ! -e "$home/installed" ]]; then
    mkdir -p "$home"
    npm install --prefix "$home" --ignore-scripts --no-audit --no-fund --loglevel error "azurite@$version"
    touch "$home/installed"
fi
cargo test --locked --test suite --no-run

# An account of its own for this run, on ports that the system picks.
AZURITE_ACCOUNTS="brokerlab:$(head -c 32 /dev/urandom | base64)"
export AZURITE_ACCOUNTS
scratch=$(mktemp -d)
touch "$scratch/log"
(cd "$scratch" && exec node "$home/node_modules/azurite/dist/src/azurite.js" \
    --disableTelemetry --inMemoryPersistence --skipApiVersionCheck --silent \
    --blobHost 127.0.0.1 --queueHost 127.0.0.1 --tableHost 127.0.0.1 \
    --blobPort 0 --queuePort 0 --tablePort 0 >log 2>&1) &
azurite=$!
trap 'kill "$azurite" 2>/dev/null || true; wait "$azurite" || true; rm -rf "$scratch"' EXIT

port() { sed -n "s|.*$1 service is successfully listening at http://127.0.0.1:\([0-9]*\).*|\1|p" "$scratch/log"; }
waited=0
until [[ -n "$(port Blob)" && -n "$(port Queue)" ]]; do
    if ! kill -0 "$azurite" 2>/dev/null || ((++waited > 120)); then
        echo "Azurite did not start:" >&2
        cat "$scratch/log" >&2
        exit 1
    fi
    sleep 0.5
done

AZURITE_BLOB_PORT=$(port Blob) AZURITE_QUEUE_PORT=$(port Queue) \
    cargo test --locked --test suite azurite -- --ignored --nocapture --test-threads 1
