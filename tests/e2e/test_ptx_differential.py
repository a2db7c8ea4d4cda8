"""Each lowering gives what the real instruction gave on an NVIDIA GPU. See tests/differential."""

import functools
import os

import harness
import pytest
from differential import recording, replay
from differential.probes import all_probes

PARTS = 4


@functools.cache
def catalogue():
    return harness.report("ptx")


def recorded(forms):
    return list(filter(recording.is_recorded, all_probes({"forms": forms})))


def disagreements(results):
    return [found for probe, result in results if (found := recording.disagreement(probe, result))]


def test_every_form_has_been_recorded():
    missing = {
        form["syntax"]
        for form in catalogue()["forms"]
        if all_probes({"forms": [form]}) and not recorded([form])
    }
    # Without .sync, these need a GPU older than CUDA 13 builds for.
    assert missing == {"shfl.(up|down|bfly|idx).b32", "vote.(all|any|uni).pred", "vote.ballot.b32"}
    assert len(recorded(catalogue()["forms"])) == len(recording.checksums()) + len(
        recording.approximate_results()
    )


@pytest.mark.parametrize("part", range(PARTS))
def test_scalar_instructions_on_the_cpu(part, tmp_path):
    probes = [probe for probe in recorded(catalogue()["forms"]) if probe.is_scalar]
    share = len(probes) // PARTS + 1
    assert disagreements(replay.on_cpu(tmp_path, probes[part * share :][:share])) == []


def test_warp_instructions_and_one_of_each_other_form_as_gfx942_code(tmp_path):
    chosen = {}
    for form in catalogue()["forms"]:
        probes = recorded([form])
        takes_all = form["family"] == "Warp" or "matrix" in form["syntax"]
        chosen |= {probe.name: probe for probe in (probes if takes_all else probes[len(probes) // 2 :][:1])}
    assert disagreements(replay.on_gfx942(tmp_path, list(chosen.values()))) == []


@pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="slow; set KERNWRIGHT_SLOW_TESTS=1")
@pytest.mark.parametrize("part", range(PARTS))
def test_every_instruction_as_gfx942_code(part, tmp_path):
    assert disagreements(replay.on_gfx942(tmp_path, recorded(catalogue()["forms"])[part::PARTS])) == []
