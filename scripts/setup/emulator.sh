#!/usr/bin/env bash
# The gfx942 emulator in tests/gfx942 reads machine code through LLVM's disassembler.
set -euo pipefail
source "$(dirname "$0")/common.sh"

apt_install llvm-22
