#!/usr/bin/env bash
# A virtual environment with the test runner and the Python linters.
set -euo pipefail
source "$(dirname "$0")/common.sh"

venv_create "$deps/venv" pytest==9.2.0 pytest-xdist==3.9.0 ruff==0.17.8 mypy==2.5.0 jsonschema==4.26.0 mcp==2.4.1
