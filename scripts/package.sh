#!/usr/bin/env bash
# package.sh PROCESSOR builds once against glibc 2.28, and puts the wheel, the .deb and the tarball in dist/.
set -euo pipefail
cd "$(dirname "$0")/.."
source scripts/setup/common.sh

processor=$1
folder=build-manylinux-$processor
tag=manylinux_2_28_$processor
apt_install cmake ninja-build dpkg-dev file
compiler=$(bash scripts/setup/package-tools.sh "$processor")
prefix=$(bash scripts/setup/libraries.sh "$processor")
tools=$deps/wheel-tools/bin

rm -rf "$folder/wheel"
"$tools/pip" wheel -v --disable-pip-version-check --no-build-isolation --no-deps -w "$folder/wheel" . \
  --config-settings=build-dir="$folder" \
  --config-settings=cmake.define.CMAKE_TOOLCHAIN_FILE="$PWD/cmake/manylinux.cmake" \
  --config-settings=cmake.define.CMAKE_CXX_COMPILER="$compiler" \
  --config-settings=cmake.define.KERNWRIGHT_LIBRARIES="$prefix"
"$tools/wheel" tags --remove --platform-tag "$tag" "$folder"/wheel/*.whl
mkdir -p dist
mv "$folder"/wheel/*-"$tag".whl dist/
cpack --config "$folder/CPackConfig.cmake" -B "$folder/cpack"
mv "$folder"/cpack/*.{deb,tar.gz} dist/
