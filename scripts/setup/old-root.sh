#!/usr/bin/env bash
# A small system as old as RHEL 8, on which the packages are tested: glibc 2.28, g++ 8, Python 3.9, and no LLVM.
# tests/e2e/test_packages.py enters it with bubblewrap.
set -euo pipefail
source "$(dirname "$0")/common.sh"

apt_install binutils bubblewrap
[[ $1 == x86_64 ]] || exit 0
dir=$deps/old-root
conda_create "$dir/gcc" gxx_impl_linux-64=8.5 libstdcxx-ng=8.5 libgcc-ng=8.5 sysroot_linux-64=2.28
conda_create "$dir/tools" bash coreutils curl gnupg pip python=3.9 tar

root=$dir/root
triple=x86_64-conda-linux-gnu
rm -rf "$root"
cp -al "$dir/gcc/$triple/sysroot" "$root"
mkdir -p "$root"/{etc,usr/{bin,include/c++,lib/gcc}}
cp -a "$dir"/gcc/lib/lib{stdc++,gcc_s}.so* "$root/lib64"
cp -a "$dir/gcc/lib/gcc/$triple" "$root/usr/lib/gcc"
cp -a "$dir/gcc/$triple/include/c++/8.5.0" "$root/usr/include/c++"
ln -sf "$dir"/tools/bin/* "$root/usr/bin"
ln -sfn usr/bin "$root/bin"
