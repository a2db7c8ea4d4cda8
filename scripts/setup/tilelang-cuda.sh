#!/usr/bin/env bash
# Installs the real mainline TileLang in $deps/tilelang-cuda, whose bin/python lowers kernels for CUDA.
# PyTorch would add gigabytes that lowering never uses, so a stand-in takes its place.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
source "$here/common.sh"
dir=$deps/tilelang-cuda
stamp=$(cat "$here/tilelang-cuda.sh" "$here/tilelang-standins/torch.py" | sha256sum)
[[ $(cat "$dir/stamp" 2>/dev/null) == "$stamp" ]] && exit 0

say "installing TileLang"
apt_install python3-venv
python3 -m venv --clear "$dir"
# TileLang allows a later apache-tvm-ffi, and aborts on import with it.
"$dir/bin/pip" install -q --disable-pip-version-check --no-compile --no-deps --only-binary=:all: \
  tilelang==0.1.11 apache-tvm-ffi==0.1.11 z3-solver==4.15.4.0 numpy==1.26.4 ml_dtypes==0.5.1 \
  psutil==7.0.0 cloudpickle==3.1.1 tqdm==4.67.1 typing_extensions==4.14.0
cp "$here/tilelang-standins/torch.py" "$dir"/lib/python3*/site-packages
"$dir/bin/python" -c 'import tilelang.language'
echo "$stamp" >"$dir/stamp"
