#!/usr/bin/env bash
# The compiler and the libraries that the program and its unit tests are built from.
set -euo pipefail
source "$(dirname "$0")/common.sh"

apt_install g++ cmake ninja-build lld git libgtest-dev libgmock-dev
# The default of Ubuntu 22.04 is g++ 11.
(($(g++ -dumpversion | cut -d. -f1) >= 12)) || apt_install g++-12
# Elsewhere libraries.sh unpacks them.
if is_debian; then apt_install "${libraries[@]}" libclang-common-22-dev; fi
