#!/usr/bin/env bash
# A virtual environment with the test runner and the Python linters.
set -euo pipefail
source "$(dirname "$0")/common.sh"

wanted=(pytest==9.2.0 pytest-xdist==3.9.0 ruff==0.17.8 mypy==2.5.0 jsonschema==4.26.0 mcp==2.4.1)
stamp=$deps/venv/installed
[[ $(cat "$stamp" 2>/dev/null) == "${wanted[*]}" ]] && exit 0

say "installing ${wanted[*]}"
apt_install python3-venv
python3 -m venv "$deps/venv"
"$deps/venv/bin/pip" install -q --disable-pip-version-check "${wanted[@]}"
echo "${wanted[*]}" >"$stamp"
