#!/usr/bin/env bash
# package-tools.sh PROCESSOR installs what the packages are made with: conda-forge's g++, whose C library is
# glibc 2.28, and the programs that make a wheel. It prints the compiler's path.
set -euo pipefail
source "$(dirname "$0")/common.sh"

processor=$1
case $processor in
  x86_64) conda_create "$deps/g++-$processor" gxx_impl_linux-64=12.4 sysroot_linux-64=2.28 ;;
  aarch64)
    conda_create "$deps/g++-$processor" gxx_impl_linux-aarch64=14.3 sysroot_linux-aarch64=2.28
    [[ $(uname -m) == aarch64 ]] || apt_install qemu-user
    ;;
  *) say "there are packages for x86_64 and aarch64, not for $processor" && exit 2 ;;
esac
# These specs would put this folder on the search path of every program that is linked.
rm -f "$deps/g++-$processor"/lib/gcc/*/*/specs
venv_create "$deps/wheel-tools" scikit-build-core==0.11.6 wheel==0.45.1
echo "$deps/g++-$processor/bin/$processor-conda-linux-gnu-g++"
