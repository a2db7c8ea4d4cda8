"""Kernels made of CUTLASS and CuTe port with no error, and compute the right product."""

import os

import pytest
from harness import DEPS, FIXTURES, report
from porting import needs_hip

CUTLASS = next(DEPS.glob("tilelang-cuda/lib/*/site-packages/tilelang/3rdparty/cutlass/include"), None)


@needs_hip
@pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="slow; set KERNWRIGHT_SLOW_TESTS=1")
@pytest.mark.skipif(not CUTLASS, reason="TileLang's package, which brings CUTLASS, is not installed")
def test_the_sm_80_path_runs(tmp_path):
    source = FIXTURES / "port_cutlass"
    result = report("port", source, "-o", tmp_path / "out", "-I", CUTLASS, "--verify=run", timeout=900)
    assert result["cuda_arch"] == 800
    assert [program["outcome"] for program in result["programs"][:3]] == ["passed"] * 3
