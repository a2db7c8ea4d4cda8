"""Each case, ported and run as gfx942 code, leaves the words that it left on an NVIDIA GPU."""

import os
import subprocess
import sys

import gfx942
import harness
import port_cases
import pytest

CASES = sorted(port_cases.FOLDER.glob("*.cu"))
BEYOND_TINYGRAD = {
    # It runs a wavefront until its next s_barrier, so one that polls another never stops.
    *("named_barriers", "groups_wide_tiles"),
    # It crashes on cache write-backs, and where masked-off lanes hold a large LDS address or lane number.
    *("atomic_intrinsics", "atomics_and_barriers", "libcu_sync"),
    *("cub_sum_order", "ragged_block", "warp_votes", "wmma_shapes"),
    # It lacks s_getpc and s_memtime.
    *("address_spaces", "other_spaces", "hints_and_counters"),
    # It errs in 24-bit products, row_bcast, conversions that saturate, and f16 NaNs.
    *("macro_texts", "row_per_warp", "scalar_intrinsics", "cub_primitives", "half_edges", "mma_every_fp8"),
}


@pytest.fixture(scope="module")
def ported(tmp_path_factory):
    out = tmp_path_factory.mktemp("cases") / "out"
    harness.run("port", port_cases.FOLDER, "-o", out, timeout=900)
    return out


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.stem)
def test_case_gives_its_words(case, ported):
    if not case.with_suffix(".expected").exists():
        pytest.skip("not yet recorded on an NVIDIA GPU; see tests/differential/record.py")
    words = gfx942.run_case(gfx942.compile_hip(ported / case.name), port_cases.block_of(case.read_text()))
    assert port_cases.to_text(words) == port_cases.to_text(port_cases.expected_words(case))


@pytest.mark.skipif(
    "TINYGRAD" not in os.environ, reason="set TINYGRAD to a tinygrad tree for a second opinion"
)
def test_cases_on_an_independent_emulator(ported):
    wrong = []
    for case in CASES:
        if case.stem in BEYOND_TINYGRAD or not case.with_suffix(".expected").exists():
            continue
        command = [
            sys.executable,
            harness.ROOT / "tests" / "run_on_tinygrad.py",
            gfx942.compile_hip(ported / case.name),
        ]
        command += map(str, port_cases.block_of(case.read_text()))
        result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
        if result.stdout != case.with_suffix(".expected").read_text():
            wrong.append(case.stem)
    assert wrong == []
