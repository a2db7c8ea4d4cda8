#!/usr/bin/env bash
# Installs the real TileLang-Ascend compiler in $deps/tilelang-ascend, whose bin/python imports it.
#
# The only wheel is for Arm and needs glibc 2.38, so this unpacks an Arm Python with a newer C library
# and, on any other processor, runs it under qemu-user. The result lowers kernels and cannot run them:
# tilelang-standins/ takes the place of the slow or device-bound parts that lowering never calls.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
source "$here/common.sh"
dir=$deps/tilelang-ascend
stamp=$(cat "$here/tilelang.sh" "$here"/tilelang-standins/*.py | sha256sum)
[[ -f $dir/stamp && $(<"$dir/stamp") == "$stamp" ]] && exit 0

say "installing TileLang-Ascend"
apt_install python3-venv
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$dir/root
site=$root/usr/local/lib/python3.11/dist-packages
rm -rf "$root" "$dir/stamp"
mkdir -p "$dir/bin" "$site"

emulator=
if [[ $(uname -m) != aarch64 ]]; then
  apt_install qemu-user
  # The default processor model emulates pointer authentication, which makes every call slow.
  emulator="qemu-aarch64 -cpu cortex-a72"
fi

unpack_debian "$root" aarch64 {libc6,libstdc++6,libgcc-s1}/trixie \
  {python3.11-minimal,libpython3.11-minimal,libpython3.11-stdlib}/bookworm \
  {libexpat1,zlib1g,libffi8,libssl3,libbz2-1.0,liblzma5,libuuid1}/bookworm

python3 -m venv "$work/venv"
"$work/venv/bin/pip" install -q --disable-pip-version-check --no-compile --no-deps --only-binary=:all: \
  --target "$site" --platform manylinux2014_aarch64 --python-version 3.11 \
  tilelang-ascend==0.1.4 numpy==1.26.4 ml_dtypes==0.4.1 psutil==7.0.0 cloudpickle==3.1.1 \
  decorator==5.2.1 attrs==25.3.0 tqdm==4.67.1 typing_extensions==4.14.0
rm -rf "$site"/tilelang/3rdparty/{cutlass,composable_kernel}/*
cp "$here"/tilelang-standins/{torch,cython_wrapper}.py "$site"
for package in "$site"/tilelang/3rdparty/tvm/python/tvm/{relay,relax}; do
  rm -r "$package"
  cp "$here/tilelang-standins/graph_compiler.py" "$package.py"
done

# On first import TileLang compiles its launcher, unless this cache says that it already has.
launcher=$site/tilelang/jit/adapter/cython
mkdir -p "$launcher/.cycache/py311"
sha256sum <"$launcher/cython_wrapper.pyx" | cut -d' ' -f1 >"$launcher/.cycache/py311/md5.txt"
touch "$launcher/.cycache/py311/cython_wrapper.so"

cat >"$dir/bin/python" <<WRAPPER
#!/bin/sh
export PYTHONHOME="$root/usr" OPENBLAS_NUM_THREADS=1
exec $emulator "$root/usr/lib/aarch64-linux-gnu/ld-linux-aarch64.so.1" --argv0 "$dir/bin/python" \\
  --library-path "$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}" \\
  "$root/usr/bin/python3.11" "\$@"
WRAPPER
chmod +x "$dir/bin/python"

# Bytecode does not depend on the processor, and the host writes it many times faster.
if python3 -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))'; then
  python3 -m compileall -qq -x '/tests?/|/tvm/(?!python/)' "$root/usr/lib/python3.11" "$site" || true
fi
"$dir/bin/python" -c 'import tilelang.language'
echo "$stamp" >"$dir/stamp"
