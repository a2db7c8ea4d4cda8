#!/usr/bin/env bash
# libraries.sh [PROCESSOR] unpacks Debian 12's builds of our libraries, without root, and prints their prefix.
# They serve the packages, `pip install` of the source, and systems whose own apt lacks them. With no processor,
# the system's own are taken if all are installed.
set -euo pipefail
source "$(dirname "$0")/common.sh"

if ! command -v apt-get >/dev/null || [[ $# -eq 0 && -z $(not_installed "${libraries[@]}") ]]; then
  echo /usr
  exit
fi
processor=${1:-$(uname -m)}
dir=$deps/libraries-$processor
wanted=("${libraries[@]}" libllvm22 libclang-cpp22)
if [[ $(cat "$dir/stamp" 2>/dev/null) != "${wanted[*]}" ]]; then
  say "unpacking libraries for $processor into $dir"
  rm -rf "$dir"
  unpack_debian "$dir" "$processor" "${wanted[@]}" >&2
  # Of LLVM's gigabyte of archives, one is linked.
  find "$dir/usr/lib/llvm-22/lib" -name '*.a' ! -name libLLVMDemangle.a -delete
  echo "${wanted[*]}" >"$dir/stamp"
fi
echo "$dir/usr"
