#!/usr/bin/env bash
# Writes the files that are made from the code, under FOLDER. A test holds the checked-in ones to these.
# Usage: generate.sh PROGRAM FOLDER
set -euo pipefail
scripts=$(dirname "$(realpath "$0")")
source "$scripts/setup/common.sh"
program=$1 types=$2/python/kernwright/reports

"$program" rule --all --no-config --format markdown --report "$2/docs/rules.md"

"$deps/venv/bin/python" "$scripts/generate_report_types.py" "$types"
ruff=("$deps/venv/bin/ruff" --config "$scripts/../pyproject.toml")
"${ruff[@]}" check -q --fix-only --unsafe-fixes --select F401,I "$types"
"${ruff[@]}" format -q "$types"
