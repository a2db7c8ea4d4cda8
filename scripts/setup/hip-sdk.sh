#!/usr/bin/env bash
# Sets up DIR/bin/hipcxx, a HIP compiler that needs no AMD GPU and no ROCm install.
#
# Debian 12's own HIP (5.2) has no bf16, fp8, hipCUB or *_sync functions, so the headers and AMD's
# device libraries are unpacked into DIR from Debian's newer suites. Only clang is installed
# system-wide, from the system's own suite. The result compiles; it has no libraries to link.
#
# Usage: hip-sdk.sh [DIR]
set -euo pipefail
source "$(dirname "$0")/common.sh"
dir=$(realpath -m "${1:-$deps/hip-sdk}")

required=(libamdhip64-dev rocm-device-libs-21 librocprim-dev libhipcub-dev librocthrust-dev)
# Without one of these, only the code that includes it fails to compile.
optional=(libhipblas-dev libhipblas-common-dev libhipblaslt-dev libhiprand-dev librocrand-dev
  libhipfft-dev libhipsparse-dev libhipsolver-dev librccl-dev libroctx-dev hipify-perl)
suites=(forky sid)

wanted="${required[*]} ${optional[*]} omp.h"
[[ -x $dir/bin/hipcxx && -f $dir/packages && $(<"$dir/packages") == "$wanted" ]] && exit 0

say "setting up a HIP compiler in $dir"
apt_install clang-22 lld-22 clang-tools-22 llvm-22

# A private apt state, so that the system never learns of the newer suites.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir -p "$work"/{lists/partial,cache/archives/partial,parts,root} "$dir/bin"
mirror=$(debian_mirror)
if [[ -z $mirror ]]; then
  say "apt knows no Debian mirror. Install ROCm and set HIPCXX."
  exit 1
fi
for suite in "${suites[@]}"; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
done >"$work/sources.list"
apt=(apt-get -qq "-oDir::Etc::SourceList=$work/sources.list" "-oDir::Etc::SourceParts=$work/parts"
  "-oDir::State::Lists=$work/lists" "-oDir::Cache=$work/cache" -oDir::Cache::pkgcache=pkgcache.bin
  "-oAPT::Sandbox::User=$(id -un)")
"${apt[@]}" update

download() {
  for suite in "${suites[@]}"; do
    (cd "$work" && "${apt[@]}" download "$1/$suite" 2>/dev/null) && return 0
  done
  say "Debian's ${suites[*]} suites have no $1"
  return 1
}
for package in "${required[@]}"; do download "$package"; done
for package in "${optional[@]}"; do download "$package" || true; done
for deb in "$work"/*.deb; do dpkg -x "$deb" "$work/root"; done
# ROCm's compiler has omp.h. Installing Debian's would remove the system's own OpenMP.
if (cd "$work" && apt-get -qq "-oAPT::Sandbox::User=$(id -un)" download libomp-22-dev); then
  dpkg -x "$work"/libomp-22-dev*.deb "$work/openmp"
  find "$work/openmp" -name omp.h -exec cp {} "$work/root/usr/include" \;
fi
# Unchanged files are not rewritten, so a compile that is running is not disturbed.
cp -au "$work/root/." "$dir"

bitcode=$(dirname "$(find "$dir" -name ocml.bc | sed -n 1p)")
cat >"$dir/bin/hipcxx.new" <<WRAPPER
#!/bin/sh
# These headers read a macro that clang 22 no longer defines.
case "\$*" in *=gfx1[0-9][0-9][0-9]*) wave=32 ;; *) wave=64 ;; esac
exec clang++-22 -x hip -std=c++17 --rocm-path="$dir/usr" --rocm-device-lib-path="$bitcode" \\
  -isystem "$dir/usr/include" -D__AMDGCN_WAVEFRONT_SIZE=\$wave -D__AMDGCN_WAVEFRONT_SIZE__=\$wave "\$@"
WRAPPER
chmod +x "$dir/bin/hipcxx.new"
mv "$dir/bin/hipcxx.new" "$dir/bin/hipcxx"
echo "$wanted" >"$dir/packages"
