"""The verdicts on recordings of planted kernels, against the speed-ups that their cures really gave.

Each NAME.kwrun is `kernwright profile` of tests/gpu/NAME.cu, and NAME.times is the output of `NAME time`.
"""

import csv
import functools

import pytest
from harness import FIXTURES, ROOT, report

PROGRAMS = ["planted", "planted_more", "planted_everyday"]
RECORDINGS = FIXTURES / "explain"

# Known misses of the model.
OUT_OF_RANGE = {"tiny_launch", "pairs", "tickets", "activation", "roots", "many_syncs"}
# Their cures are partial: rows still overlap, and each warp still updates one address.
KEEP_THEIR_CAUSE = {"stencil", "tickets"}


def plants():
    for program in PROGRAMS:
        with (ROOT / "tests" / "gpu" / f"{program}.tsv").open() as file:
            for row in csv.DictReader(file, delimiter="\t"):
                yield pytest.param(program, row, id=row["kernel"])


@functools.cache
def kernels_of(program):
    return {k["name"]: k for k in report("explain", RECORDINGS / f"{program}.kwrun")["kernels"]}


@pytest.mark.parametrize(("program", "plant"), list(plants()))
def test_the_planted_cause_is_named_and_its_gain_foreseen(program, plant):
    name, cure = plant["kernel"], plant["cure"]
    verdict = kernels_of(program)[name]["verdict"]
    assert verdict["cause"] == plant["cause"]
    assert 3 <= len(verdict["evidence"]) <= 5
    low, high = verdict["speedup"]
    assert high <= 3 * low
    if cure == "-":
        assert low == 1
        return
    times = dict(line.split() for line in (RECORDINGS / f"{program}.times").read_text().splitlines())
    assert (low <= float(times[name]) / float(times[cure]) <= high) == (name not in OUT_OF_RANGE)
    assert (kernels_of(program)[cure]["verdict"]["cause"] == plant["cause"]) == (name in KEEP_THEIR_CAUSE)


@pytest.mark.parametrize(
    ("number", "change"),
    [
        ("01", "sector_waste_factor"),
        ("02", "threads"),
        ("03", "bank_conflict_factor"),
        ("04", "fp64_busy_pct"),
        ("05", "active_lanes"),
        ("06", "global_atomics_per_block"),
        ("07", "local_share_pct"),
        ("08", "theoretical_occupancy_pct"),
        ("09", "load_instructions"),
    ],
)
def test_compare_names_the_change_that_cured_it(number, change):
    compared = report("compare", RECORDINGS / "planted.kwrun", "--pair", f"a{number}=b{number}")
    (pair,) = compared["pairs"]
    assert (pair["outcome"], pair["bottleneck_moved"], pair["changes"][0]["key"]) == ("faster", True, change)
    assert compared["findings"] == []  # the GPU, the clocks and the problem are the same
