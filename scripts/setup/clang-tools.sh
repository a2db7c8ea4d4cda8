#!/usr/bin/env bash
# Clang, for the sanitized tests, the fuzzers and the C++ linters. With these, `kernwright setup` downloads none.
set -euo pipefail
source "$(dirname "$0")/common.sh"

tools=(clang-22 clang-format-22 clang-tidy-22 libclang-rt-22-dev clang-tools-22 lld-22 llvm-22)
if is_debian || ! command -v apt-get >/dev/null || apt-cache show clang-22 &>/dev/null; then
  apt_install "${tools[@]}"
  exit
fi

# Ubuntu 24.04 has no clang 22, but can run Debian's. ./dev puts it on the PATH.
dir=$deps/clang-22
[[ -f $dir/stamp ]] && exit 0
say "unpacking clang 22 into $dir"
apt_install libedit2 libffi8 libxml2 libz3-4 libzstd1
unpack_debian "$dir" "$(uname -m)" "${tools[@]}" libclang-common-22-dev libclang-cpp22 libllvm22 llvm-22-linker-tools
if ! "$dir/usr/bin/clang-22" --version >/dev/null; then
  say "Debian's clang 22 needs glibc 2.36. On Ubuntu 22.04, add LLVM's own repository (apt.llvm.org) to apt"
  exit 2
fi
touch "$dir/stamp"
