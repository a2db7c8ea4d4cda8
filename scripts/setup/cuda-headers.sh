#!/usr/bin/env bash
# Fetches, from NVIDIA's wheels, whatever the agent's build needs and no installed toolkit has: the headers
# of CUDA, CUPTI and the Sanitizer API, and nvcc for the probe of `threads`.
set -euo pipefail
source "$(dirname "$0")/common.sh"

target=$deps/cuda-tools
roots=("${CUDA_HOME:-/usr/local/cuda}" /usr/local/cuda /opt/cuda "$target/nvidia/cu13")

found() {
  local root path
  for root in "${roots[@]}"; do
    for path; do [[ -e $root/$path ]] && return 0; done
  done
  return 1
}

wheels=()
if ! found include/cuda.h || ! found bin/nvcc; then
  wheels+=(nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88 nvidia-cuda-cccl==13.0.85
    nvidia-cuda-nvcc==13.0.88 nvidia-nvvm==13.0.88)
fi
found {,extras/CUPTI/}include/cupti_range_profiler.h || wheels+=(nvidia-cuda-cupti==13.0.85)
found {,compute-sanitizer/}include/sanitizer.h || wheels+=(nvidia-cuda-sanitizer-api==13.0.85)
[[ ${#wheels[@]} -eq 0 ]] && exit 0

say "fetching ${wheels[*]}"
mkdir -p "$target"
staging=$(mktemp -d "$deps/cuda-tools.XXXXXX")
trap 'rm -rf "$staging"' EXIT
apt_install python3-venv
python3 -m venv "$staging/venv"
"$staging/venv/bin/pip" install --quiet --disable-pip-version-check --no-deps --target "$staging" "${wheels[@]}" >&2
cp -al --remove-destination "$staging/nvidia" "$target/"
