#!/usr/bin/env bash
# The shell scripts pass ShellCheck, the mutation script its linters, and the peers of the
# benchmarks are formatted.
set -euo pipefail

command -v shellcheck >/dev/null || { apt-get update -qq && apt-get install -y -qq shellcheck; }
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
cargo fmt --check --all --manifest-path benches/peers/Cargo.toml

python_tools=(ruff==0.17.8 mypy==2.5.0)
home="${XDG_CACHE_HOME:-$HOME/.cache}/brokerlab/scripts"
[[ -x "$home/bin/pip" ]] || python3 -m venv "$home"
"$home/bin/pip" install --quiet --disable-pip-version-check "${python_tools[@]}"
ruff_options=(--quiet --no-cache --config clients/ruff.toml --target-version py311)
"$home/bin/ruff" check "${ruff_options[@]}" tests/mutants.py
"$home/bin/ruff" format --diff "${ruff_options[@]}" tests/mutants.py
"$home/bin/mypy" --strict --cache-dir "$home/mypy" tests/mutants.py
