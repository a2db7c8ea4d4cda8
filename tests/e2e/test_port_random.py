"""Random kernels, ported and emulated. See tests/random_kernels."""

import os

import harness
import pytest
from porting import HIPCXX, needs_hip
from random_kernels import compare
from random_kernels.kernels import Kernel

pytestmark = needs_hip

RECORDED = compare.read_results(harness.FIXTURES / "random_kernels.tsv")
# Only kernels below 250 have warps that wait for each other.
SAMPLE = [*range(10), *range(300, 310)]
# One of each kind that differed or was refused at the first try. The file holds all of those.
MENDED = [36, 57, 102, 111, 142, 162, 619, 892, 1073, 2141, 2899, 3212, 3560, 5132]
# Each also has a call that needs lock step.
REFUSED = [2075, 2242, 5057, 5131]


def outcomes(folder, seeds):
    kernels = [Kernel(seed) for seed in seeds]
    hashes, refused, faults = compare.Unit(folder, kernels).on_emulator(harness.PROGRAM, HIPCXX)
    differing = [
        k.seed
        for k in kernels
        if k.seed not in refused and (compare.checksum(k), hashes.get(k.seed)) != RECORDED[k.seed]
    ]
    return differing, sorted(refused), faults


def test_the_sample_gives_nvidias_output(tmp_path):
    assert outcomes(tmp_path, SAMPLE + MENDED) == ([], [], "")


@pytest.mark.skipif("KERNWRIGHT_SLOW_TESTS" not in os.environ, reason="set KERNWRIGHT_SLOW_TESTS=1")
def test_every_recorded_kernel_gives_nvidias_output_or_is_refused(tmp_path):
    assert outcomes(tmp_path, RECORDED) == ([], REFUSED, "")
