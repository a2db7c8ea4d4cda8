"""What the tests of `port` share."""

import os
import shutil
from pathlib import Path

import harness
import pytest
from harness import BUILD, DEPS

# The compiler of `setup` knows the pass of whichever build set it up. The tests are of this one.
os.environ.setdefault("KERNWRIGHT_OPTIMIZER", str(BUILD / "lib/kernwright/libkernwright-optimizer.so"))

HIPCXX = shutil.which(os.environ.get("HIPCXX") or "hipcc") or shutil.which(DEPS / "rocm/bin/hipcc")
needs_hip = pytest.mark.skipif(not HIPCXX, reason="there is no HIP compiler")
slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="needs KERNWRIGHT_SLOW_TESTS=1")

PROGRAM_CU = """\
#include <cuda_runtime.h>

__global__ void fill(int* p) { p[threadIdx.x] = 1; }

int main() {
  int* p;
  cudaMalloc(&p, 512);
  fill<<<1, 128>>>(p);
  return cudaDeviceSynchronize();
}
"""

# Plain C that prints what a CUDA unit's launch() stores.
MAIN_C = """\
#include <cuda_runtime.h>
#include <stdio.h>
void launch(int* out, cudaStream_t stream);
int main(void) {
  int *out, value = 0;
  cudaMalloc((void**)&out, sizeof value);
  launch(out, 0);
  cudaMemcpy(&value, out, sizeof value, cudaMemcpyDeviceToHost);
  printf("%d\\n", value);
}
"""


def run(command, *arguments, **options):
    """harness.run() for tests of what needs no compiler, which would take a second for each port."""
    return harness.run(command, *_scan(arguments), **options)


def report(command, *arguments, **options):
    return harness.report(command, *_scan(arguments), **options)


def _scan(arguments):
    return ("--verify=scan", *arguments) if "-o" in arguments else arguments


def no_compiler(empty: Path):
    """An environment in which `port` finds no HIP compiler."""
    return {"HIPCXX": None, "ROCM_PATH": None, "PATH": empty, "KERNWRIGHT_DEPS": empty}


def tree(root: Path, files) -> Path:
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def snapshot(root: Path):
    """Every file and link under `root`, with its content."""
    return {
        str(path.relative_to(root)): os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in root.rglob("*")
        if path.is_symlink() or path.is_file()
    }


def script(path: Path, body: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return path


def found(a_report):
    """The rule, file name and line of each finding."""
    return [
        (f["rule"], Path(f["location"]["file"]).name, f["location"]["line"]) for f in a_report["findings"]
    ]
