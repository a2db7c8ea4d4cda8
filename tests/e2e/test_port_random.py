"""Random kernels, ported and emulated. See tests/random_kernels."""

import harness
import pytest
from porting import HIPCXX, needs_hip
from random_kernels import compare
from random_kernels.kernels import Kernel

pytestmark = needs_hip

RECORDED = harness.FIXTURES / "random_kernels.tsv"
# Only kernels of the first range have warps that wait for each other.
KERNELS = [Kernel(seed) for seed in [*range(10), *range(300, 320)]]


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    return compare.Unit(tmp_path_factory.mktemp("random"), KERNELS).on_emulator(harness.PROGRAM, HIPCXX)


def test_the_sample_ports_and_runs_with_no_fault(emulated):
    hashes, refused, faults = emulated
    assert (refused, faults) == ({}, "")
    assert len(set(hashes.values())) == len(KERNELS)


def test_the_sample_gives_nvidias_words(emulated):
    recorded = compare.read_results(RECORDED)
    ours = {kernel.seed: (compare.checksum(kernel), emulated[0][kernel.seed]) for kernel in KERNELS}
    assert ours == {seed: recorded[seed] for seed in ours}
