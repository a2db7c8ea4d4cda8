"""One command's output is the next one's input. test_triage_tilelang.py follows triage into check."""

import shutil
import subprocess

import pytest
from harness import ROOT, report
from porting import HIPCXX, needs_hip


@needs_hip
@pytest.mark.skipif(not shutil.which("nvcc"), reason="nvcc is not installed")
def test_port_compile_inspect_and_compare_with_the_cuda_build(tmp_path):
    source, out = ROOT / "examples/attention", tmp_path / "out"
    report("port", source, "-o", out)
    hip = [
        HIPCXX,
        "-x",
        "hip",
        "-I",
        out,
        "-O3",
        "--offload-arch=gfx942",
        "-c",
        out / "main.cu",
        "-o",
        "hip.o",
    ]
    subprocess.run(hip, cwd=tmp_path, check=True)
    subprocess.run(
        ["nvcc", "-arch=sm_90", "-cubin", source / "main.cu", "-o", "cuda.cubin"], cwd=tmp_path, check=True
    )

    kernels = report("inspect", tmp_path / "hip.o")["kernels"]
    compared = report("compare", tmp_path / "cuda.cubin", tmp_path / "hip.o")
    assert (compared["matched"], compared["added"], compared["removed"]) == (len(kernels), [], [])
    assert {(change["old"]["arch"], change["new"]["arch"]) for change in compared["changes"]} == {
        ("sm_90", "gfx942")
    }
    assert sorted(change["new"]["registers"] for change in compared["changes"]) == sorted(
        k["registers"] for k in kernels
    )
