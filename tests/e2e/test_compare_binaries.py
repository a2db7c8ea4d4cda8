"""`compare` on two builds. The worse one spills more, takes more shared memory and lacks a kernel."""

import json

import binaries as b
import pytest
from harness import FIXTURES, report, rules, run

HERE = FIXTURES / "inspect"
GOOD, WORSE = HERE / "sm_90.cubin", HERE / "sm_90_worse.cubin"


@pytest.fixture
def saved(tmp_path):
    """A saved report of a binary, after `edit` has had each kernel."""

    def save(binary, edit=lambda kernel: None, encoding="utf-8", **layout):
        found = report("inspect", binary)
        for kernel in found["kernels"]:
            edit(kernel)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        path.write_text(json.dumps(found, **layout), encoding=encoding)
        return path

    return save


def test_changes_are_listed_worst_first():
    found = report("compare", GOOD, WORSE)
    assert [change["changed"] for change in found["changes"]] == [
        ["spill_bytes", "stack_bytes", "code_bytes"],
        *[["shared_bytes", "occupancy_percent"]] * 2,
    ]
    assert [found["changes"][1][side]["shared_bytes"] for side in ("old", "new")] == [400, 48000]
    assert ([kernel["name"] for kernel in found["removed"]], found["added"]) == (["_Z9clear_tooPj"], [])


@pytest.mark.parametrize(
    ("gate", "objections"),
    [
        *[("registers", 0), ("spills", 1), ("shared", 2), ("stack", 1), ("occupancy", 2), ("size", 1)],
        *[("missing", 1), ("any", 4), ("spills,missing", 2), ("spills=447", 1), ("spills=448", 0)],
        *[("occupancy=49", 2), ("occupancy=50", 0), ("size=130", 1), ("size=140%", 0), ("stack=300%", 0)],
    ],
)
def test_the_gate_objects_only_to_what_got_worse(gate, objections):
    found = report("compare", GOOD, WORSE, "--fail-on", gate, status=int(objections > 0))
    assert rules(found) == ["inspect.regression"] * objections
    run("compare", WORSE, GOOD, "--fail-on", gate, "--strict")


@pytest.mark.parametrize("gate", ["slower", "spills=-1", "size=big", "missing=1", "registers=nan"])
def test_a_faulty_gate_is_refused(gate):
    assert "--fail-on" in run("compare", GOOD, WORSE, "--fail-on", gate, status=2).stderr


@pytest.mark.parametrize("name", ["cuda.o", "hip.o", "ascend_add.o", "sm_90_worse.cubin"])
def test_saved_json_stands_for_its_binary(saved, name):
    for baseline in (saved(HERE / name), saved(HERE / name, encoding="utf-16", indent=4, sort_keys=True)):
        found = report("compare", baseline, HERE / name, "--fail-on", "any", "--strict")
        assert found["changes"] == [] and found["matched"] == found["new"]["kernels"]


def test_new_spills_beside_a_local_array_fail_the_gate(saved):
    def only_an_array(kernel):
        if kernel["stack_bytes"]:
            kernel.update(spill_store_bytes=None, spill_load_bytes=None)

    found = report("compare", saved(GOOD, only_an_array), WORSE, "--fail-on=spills", status=1)
    assert rules(found) == ["inspect.regression"]
    # An older compiler marks nothing, so marks in a frame that has not grown prove no change.
    run("compare", saved(WORSE, only_an_array), WORSE, "--fail-on=spills")


def test_two_build_folders(tmp_path):
    for name, binary in (("old", GOOD), ("new", WORSE)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "kernels.cubin").write_bytes(binary.read_bytes())
    assert len(report("compare", tmp_path / "old", tmp_path / "new")["changes"]) == 3


def test_a_cuda_build_and_its_port():
    found = report(
        "compare", HERE / "cuda.o", HERE / "hip.o", "--fail-on", "spills,shared,missing", "--strict"
    )
    assert (found["matched"], found["added"], found["removed"]) == (6, [], [])
    assert {(change["old"]["arch"], change["new"]["arch"]) for change in found["changes"]} == {
        ("sm_90a", "gfx942")
    }
    assert [change["changed"] for change in found["changes"] if change["changed"]] == [
        ["spilling", "stack_bytes"]
    ]
    unjudged = report("compare", GOOD, HERE / "hip.o", "--fail-on", "registers", status=1)
    assert [finding["rule"] for finding in unjudged["findings"]] == ["inspect.nothing-judged"]


def test_a_port_that_starts_to_spill_fails_the_gate(saved):
    def spill(kernel):
        if kernel["name"] == "add":
            kernel.update(
                spilled_vector_registers=9, spill_store_bytes=None, spill_load_bytes=None, stack_bytes=40
            )

    port = saved(HERE / "gfx942_v5.hsaco", spill)
    for old, change in ((GOOD, "spills no → yes"), (HERE / "gfx942_v5.hsaco", "spilled VGPRs 0 → 9")):
        (finding,) = report("compare", old, port, "--fail-on", "spills", status=1)["findings"]
        assert change in finding["message"]


def test_spills_that_become_unknown_do_not_pass_a_strict_gate(saved):
    unknown = saved(GOOD, lambda kernel: kernel.update(spill_store_bytes=None, stack_bytes=512))
    assert (
        "spills"
        in report("compare", GOOD, unknown, "--fail-on", "spills", "--strict", status=1)["skipped"][0]["what"]
    )


def test_link_order_and_file_hashes_change_nothing(saved, tmp_path):
    for name, order in (("one.a", (GOOD, WORSE)), ("two.a", (WORSE, GOOD))):
        (tmp_path / name).write_bytes(b.archive({path.name: path.read_bytes() for path in order}))
    assert report("compare", tmp_path / "one.a", tmp_path / "two.a")["changes"] == []

    def hashed(digits):
        return saved(
            GOOD,
            lambda k: k.update(name=f"__nv_static_25__{digits}_4_k_cu_{digits}__Z1fILi{len(k['name'])}EEvv"),
        )

    assert report("compare", hashed("0123abcd"), hashed("4567cdef"), "--fail-on", "any")["matched"] == 6


def test_a_new_signature_is_a_change_and_not_a_new_kernel(saved):
    def widen(kernel):
        if "crowded" in kernel["name"]:
            kernel.update(name="_Z7crowdedPVfi", params=[*kernel["params"], {"offset": 8, "size": 4}])

    assert [change["changed"] for change in report("compare", GOOD, saved(GOOD, widen))["changes"]] == [
        ["params"]
    ]


def test_a_gate_cannot_pass_on_nothing(saved, tmp_path):
    assert rules(report("compare", GOOD, HERE / "ascend_add.o", "--fail-on", "spills", status=1)) == [
        "inspect.nothing-in-common"
    ]
    (tmp_path / "host.o").write_bytes(b.host({}))
    assert "holds no kernels" in run("compare", GOOD, tmp_path / "host.o", status=2).stderr
    assert (
        "not a count"
        in run("compare", saved(GOOD, lambda k: k.update(registers="32")), GOOD, status=2).stderr
    )
    (tmp_path / "cut.cubin").write_bytes(GOOD.read_bytes()[:9000])
    assert "inspect.corrupt" in rules(report("compare", GOOD, tmp_path / "cut.cubin", status=1))
