"""`triage --fix` on the real TileLang compilers: a cure must keep the source's values."""

import difflib
import shutil

import pytest
from harness import report
from triage_kernels import KERNELS, python_for, slow

pytestmark = slow
PIPELINE = "tilelang/cuda/pipeline.py"
COMMON_H = "src/tl_templates/ascend/common.h"


@pytest.fixture
def tree(tmp_path):
    (tmp_path / "tree").mkdir()
    return tmp_path / "tree"


def try_patch(tree, script, file, edits, status, **env):
    before = after = (tree / file).read_text()
    for old, new in edits.items():
        assert old in after
        after = after.replace(old, new, 1)
    diff = difflib.unified_diff(before.splitlines(True), after.splitlines(True), f"a/{file}", f"b/{file}")
    patch = tree.parent / "fix.patch"
    patch.write_text("".join(diff))
    flags = ["--fix", patch, "--source", tree, "--build", "true", "--yes", "--reruns", 1, "--no-isolate"]
    flags += ["--lower-only", "--debugger", "none", "-o", tree.parent / "bundle"]
    result = report("triage", *flags, "--", python_for(script), script, status=status, env=env)
    assert (tree / file).read_text() == (after if status == 0 else before)
    return result


BROADCAST = """        for row, column in T.Parallel(ROWS, COLUMNS):
            tile[row, column] = scale[column] + row
"""
GATHER = "        T.tma_gather4(table, rows, 0, [3, 5, 8, 13], barrier=arrived)\n"


@pytest.mark.parametrize(
    ("script", "edits", "status", "words"),
    [
        ("cuda_column_broadcast.py", {BROADCAST: "        T.clear(tile)\n"}, 1, "computes other values"),
        (
            "cuda_constant_gather.py",
            {GATHER: "        T.clear(rows)\n"},
            1,
            "cannot be shown to keep its values",
        ),
        (
            "cuda_column_broadcast.py",
            {"scale[column]": 'T.cast(incoming[column], "float32")', "        T.copy(incoming, scale)\n": ""},
            0,
            "the kernel gives its source's values",
        ),
    ],
)
def test_a_patch_to_the_kernel_stays_only_if_it_keeps_its_meaning(tree, script, edits, status, words):
    shutil.copy(KERNELS / script, tree)
    fix = try_patch(tree, tree / script, script, edits, status)["fix"]
    assert words in " ".join([fix["reason"], *(step["detail"] for step in fix["steps"])])


def dropping(kind, words):
    """A pass, put first, that deletes each statement of that kind whose text has those words."""
    return f"""    def drop(node):
        return tirx.Evaluate(0) if {words!r} in str(node) else None

    def without(function, *_):
        return function.with_body(tirx.stmt_functor.ir_transform(function.body, None, drop, ["tirx.{kind}"]))

    mod = tirx.transform.prim_func_pass(without, opt_level=0, name="tl.Drop")(mod)
"""


INFERENCE = "    mod = tilelang.transform.LayoutInference()(mod)\n"
BARRIERS = [
    f'    mod = tilelang.transform.ThreadSync("{scope}")(mod)\n' for scope in ("shared", "shared.dyn")
]


@pytest.mark.parametrize(
    ("script", "edits", "status", "words"),
    [
        ("cuda_column_broadcast.py", {INFERENCE: dropping("For", "scale") + INFERENCE}, 1, "tl.Drop breaks"),
        ("cuda_constant_gather.py", {INFERENCE: dropping("Evaluate", "table") + INFERENCE}, 1, "uses table"),
        ("cuda_partial_warp.py", dict.fromkeys(BARRIERS, ""), 1, "tl.ThreadSync (which never ran) breaks"),
        (
            "cuda_nested_guard_cast.py",
            {"    mod = tilelang.transform.DecoupleTypeCast()(mod)\n": ""},
            0,
            "gone",
        ),
    ],
)
def test_a_patch_to_the_compiler_stays_only_if_the_kernel_is_right(tree, script, edits, status, words):
    site = next(python_for(script).parent.parent.glob("lib/python3*/site-packages"))
    (tree / "tilelang").mkdir()
    shutil.copytree(site / "tilelang" / "cuda", tree / "tilelang" / "cuda")
    for part in (site / "tilelang").iterdir():
        if part.name != "cuda":
            (tree / "tilelang" / part.name).symlink_to(part)
    # With its tile cleared first, a gather that is dropped leaves nothing unset.
    cleared = (KERNELS / script).read_text().replace(GATHER, "        T.clear(rows)\n" + GATHER)
    (tree.parent / script).write_text(cleared)
    fix = try_patch(tree, tree.parent / script, PIPELINE, edits, status, PYTHONPATH=tree)["fix"]
    assert words in next(step["detail"] for step in fix["steps"] if step["name"] == "rerun")
    assert status == 1 or (
        "result_local_cast" in fix["ir_diff"] and "result_local_cast" in fix["source_diff"]
    )


LOAD = "  bool isPad = true;\n"
STORE = "              uint32_t maskShapeN = srcN) {\n"
AS_ONE_ROW = """  if (maskShapeN == {0}N && {1} == {0}N) {{
    maskShapeN = {1} = maskShapeM * maskShapeN;
    maskShapeM = 1;
  }}
"""
MENDED_LOAD = {LOAD: AS_ONE_ROW.format("dst", "realSrcN") + LOAD}
MENDED_STORE = {STORE: STORE + AS_ONE_ROW.format("src", "realdstN")}


@pytest.mark.parametrize(
    ("edits", "status"),
    [
        ({LOAD: "  // Narrow rows are packed here.\n" + LOAD}, 1),
        (MENDED_STORE, 1),
        (MENDED_LOAD | MENDED_STORE, 0),
    ],
)
def test_only_the_header_routines_that_a_patch_changes_lose_their_model(tree, edits, status):
    script = KERNELS / "ascend_narrow_rows.py"
    package = next(
        python_for(script).parent.parent.glob("root/usr/local/lib/python3*/dist-packages/tilelang")
    )
    shutil.copytree(package / "src", tree / "src")
    result = try_patch(tree, script, COMMON_H, edits, status, TL_TEMPLATE_PATH=tree / "src")
    assert ("copy_gm_to_ub and copy_ub_to_gm are not as modelled" in result["summary"]) == (status == 0)
