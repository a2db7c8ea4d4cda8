#!/usr/bin/env bash
# Programs that the end-to-end tests drive or compare with.
set -euo pipefail
source "$(dirname "$0")/common.sh"

apt_install binutils ccache dpkg-dev file fish gdb gpg gpg-agent gpgv groff-base make meson zsh
# Ubuntu has it only as a snap, so there its few tests are skipped.
if is_debian; then apt_install chromium; fi
