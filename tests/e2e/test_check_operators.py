"""`kernwright check --run-host` on operators whose host code accepts no plain shape."""

import shutil

import pytest
from harness import FIXTURES, PROGRAM, report, rules, run

pytestmark = pytest.mark.skipif(
    not (PROGRAM.parent.parent / "lib/kernwright/kernwright-semantic").exists(),
    reason="this build has no clang",
)

GATHER = FIXTURES / "check/operators/gather_heads"
DOUBLE = FIXTURES / "check/operators/double_rows"


def test_the_shapes_attributes_and_indices_that_an_operator_needs_are_found():
    checked = report("check", GATHER, "--run-host", "--strict")
    assert [kernel["chosen"][0] for kernel in checked["kernels"]] == [
        f"cache=half[{rows}x4x576]" for rows in (48, 1, 101)
    ]
    assert checked["kernels"][0]["chosen"][1:] == [
        "slots=int32_t[48]",
        "y=half[48x4x576]",
        "layout=TND",
        "slots=0,1,2,…",
    ]


def test_a_race_that_any_indices_lead_to_is_reported(tmp_path):
    kernel = shutil.copytree(GATHER, tmp_path / "op") / "op_kernel/gather_heads.cpp"
    text = kernel.read_text().replace("    queue.EnQue(row);\n    row = queue.DeQue<half>();\n", "")
    kernel.write_text(text)
    checked = report("check", tmp_path / "op", "--run-host", "--shape=cache=6x2x576", status=1)
    assert set(rules(checked)) == {"check.race"}


def test_what_the_user_gives_is_never_changed():
    result = run("check", GATHER, "--run-host", "--set=layout=BNSD", status=2)
    assert "the layout must be TND" in result.stderr


def test_a_pytorch_function_is_run_as_far_as_its_launch():
    checked = report("check", DOUBLE, "--run-host", status=1)
    assert [(kernel["chosen"], kernel["verdict"]) for kernel in checked["kernels"]] == [
        ([f"x=float[{rows}x128]", "rows_at_once=4"], verdict)
        for rows, verdict in ((48, "clean"), (1, "faulty"), (101, "faulty"))
    ]
    assert [finding["message"] for finding in checked["findings"]] == [
        "`DataCopy` reads 384 elements past the end of `x`",
        "`DataCopy` writes 384 elements past the end of `y`",
    ]


def test_a_size_at_which_the_kernel_cannot_be_followed_is_not_dropped(tmp_path):
    kernel = shutil.copytree(GATHER, tmp_path / "op") / "op_kernel/gather_heads.cpp"
    kernel.write_text(
        kernel.read_text().replace("  TPipe pipe;", "  if (t.rows == 1) Trap();\n  TPipe pipe;")
    )
    checked = report("check", tmp_path / "op", "--run-host", status=2)
    assert [kernel["verdict"] for kernel in checked["kernels"]] == ["clean", "not-proved", "clean"]
