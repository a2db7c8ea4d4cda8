#!/usr/bin/env bash
# Programs that the end-to-end tests drive or compare with.
set -euo pipefail
source "$(dirname "$0")/common.sh"

apt_install binutils ccache chromium dpkg-dev file fish gdb groff-base make meson zsh
