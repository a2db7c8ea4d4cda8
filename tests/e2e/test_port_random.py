"""Random kernels, ported and emulated. See tests/random_kernels."""

import harness
from porting import HIPCXX, needs_hip, slow
from random_kernels import compare

pytestmark = needs_hip

RECORDED = compare.read_results(harness.FIXTURES / "random_kernels.tsv")
# Only kernels below 250 have warps that wait for each other.
SAMPLE = [*range(10), *range(300, 310)]
# One of each kind that differed or was refused at the first try. The file holds all of those.
MENDED = [36, 57, 102, 111, 142, 162, 619, 892, 1073, 1876, 2141, 2899, 3212, 3560, 4116, 5132]
MENDED += [10000, 10012, 10029, 10214, 10283]
# Each also has a call that needs lock step.
REFUSED = [2075, 2242, 5057, 5131]


def outcomes(folder, seeds):
    kernels = [compare.kernel_of(seed) for seed in seeds]
    hashes, refused, faults = compare.Unit(folder, kernels).on_emulator(harness.PROGRAM, HIPCXX, RECORDED)
    differing = [
        k.seed
        for k in kernels
        if k.seed not in refused and (compare.checksum(k), hashes.get(k.seed)) != RECORDED[k.seed]
    ]
    return differing, sorted(refused), faults


def test_the_sample_gives_nvidias_output(tmp_path):
    assert outcomes(tmp_path, SAMPLE + MENDED) == ([], [], "")


@slow
def test_the_flags_alone_avoid_the_faults_of_llvms_back_end(tmp_path, monkeypatch):
    monkeypatch.setenv("KERNWRIGHT_OPTIMIZER", "")
    assert outcomes(tmp_path, [3212, 4116]) == ([], [], "")


@slow
def test_every_recorded_kernel_gives_nvidias_output_or_is_refused(tmp_path):
    assert outcomes(tmp_path, RECORDED) == ([], REFUSED, "")
