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
PLANES = FIXTURES / "check/operators/save_planes"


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


def planes_with(folder, old, new, file="op_kernel/save_planes.cpp"):
    path = shutil.copytree(PLANES, folder / "op") / file
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return folder / "op"


def test_a_tiling_that_checks_no_rank_gets_the_axes_that_it_reads():
    checked = report("check", PLANES, "--run-host", "--strict")
    assert checked["kernels"][0]["chosen"][0] == "x=float[1x96x256]"
    assert checked["kernels"][-1]["chosen"][-1] == "reversed=1"
    assert checked["summary"].endswith("; not examined: tiling key 3")


def test_a_fault_under_a_key_that_only_an_attribute_chooses_is_found(tmp_path):
    folder = planes_with(tmp_path, "queue.FreeTensor(plane);  // reversed", "")
    [finding] = report("check", folder, "--run-host", status=1)["findings"]
    assert finding["rule"] == "check.deadlock" and finding["evidence"][-1]["text"].endswith("reversed=1")


def test_a_guessed_tensor_that_is_far_too_small_is_enlarged(tmp_path):
    checked = report("check", planes_with(tmp_path, "SPACING = 1", "SPACING = 3"), "--run-host", "--strict")
    assert checked["kernels"][0]["chosen"] == ["x=float[1x96x256]", "pool=float[8x96x256]"]


def test_a_guess_that_leaves_the_kernel_nothing_to_write_is_not_clean(tmp_path):
    folder = planes_with(tmp_path, "DataCopyPad(to[i", "if (t.size == 7) DataCopyPad(to[i")
    checked = report("check", folder, "--run-host", "--strict", status=1)
    assert checked["findings"] == [] and "it writes nothing" in checked["skipped"][0]["why"]


@pytest.mark.parametrize(("limit", "status"), [("无", 1), ("- x的最后一维需要32字节对齐。", 0)])
def test_a_size_that_the_operators_page_may_rule_out_is_no_fault(limit, status, tmp_path):
    folder = planes_with(
        tmp_path,
        "DataCopyPad(to[i * SPACING * t.size], plane, bytes)",
        "DataCopy(to[i * SPACING * t.size], plane, t.size)",
    )
    (folder / "README.md").write_text(f"# SavePlanes\n\n## 约束说明\n\n{limit}\n\n## 调用说明\n\n1 2 3\n")
    checked = report("check", folder, "--run-host", status=status)
    assert checked["kernels"][1]["verdict"] == ("faulty" if status else "not-proved")
    assert status or "x=float[1x1x1], which README.md:5 may rule out" in checked["skipped"][0]["why"]


def test_an_operator_for_the_950_alone_asks_for_that_target(tmp_path):
    folder = planes_with(tmp_path, "ascend910b", "ascend950", "op_host/save_planes.cpp")
    assert "give `--target 950`" in run("check", folder, "--run-host", status=2).stderr


def test_a_template_kernel_gets_the_type_that_its_tiling_names(tmp_path):
    folder = planes_with(tmp_path, 'extern "C" __global__', "template <int kUnused, typename T>\n__global__")
    kernel, host = (folder / part / "save_planes.cpp" for part in ("op_kernel", "op_host"))
    kernel.write_text(kernel.read_text().replace("float", "T").replace("TILING_KEY_IS(1)", "true"))
    key = "*context->GetAttrs()->GetBool(0) ? 2 : 1"
    host.write_text(host.read_text().replace(key, "GET_TPL_TILING_KEY(0, ge::DT_FLOAT)"))
    checked = report("check", folder, "--run-host", "--shape=x=2x3x64", "--strict")
    assert checked["kernels"][0]["name"].startswith("save_planes<0, float>")
