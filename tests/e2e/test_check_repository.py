"""`kernwright check --run-host` on an operator that shares files with the rest of its repository."""

import shutil

import pytest
from harness import FIXTURES, PROGRAM, report, rules, run

pytestmark = pytest.mark.skipif(
    not (PROGRAM.parent.parent / "lib/kernwright/kernwright-semantic").exists(),
    reason="this build has no clang",
)

HOST, KERNEL = "op_host/save_planes.cpp", "op_kernel/save_planes.cpp"
SHAPES = ("--run-host", "--shape=x=2x3x64", "--shape=pool=2x3x64")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def op(tmp_path):
    (tmp_path / ".git").mkdir()
    return shutil.copytree(FIXTURES / "check/operators/save_planes", tmp_path / "ops/save_planes")


def test_headers_and_a_tiling_from_elsewhere_are_found_and_named(op, tmp_path):
    # CANN's build leaves op_kernel out of the path.
    edit(op / KERNEL, "constexpr uint32_t SPACING = 1;", '#include "../shared/spacing.h"')
    write(tmp_path / "ops/shared/op_kernel/spacing.h", "constexpr uint32_t SPACING = 1;\n")
    write(tmp_path / "tests/shared/spacing.h", "constexpr uint32_t SPACING = 2;\n")
    tiling, definition = (op / HOST).read_text().split("namespace ops {")
    (op / HOST).write_text("namespace ops {" + definition.replace(".SetTiling(optiling::Tile)", ""))
    write(
        tmp_path / "ops/shared/op_host/planes_tiling.cpp",
        '#include "cores.h"\n'
        + tiling.replace("SetBlockDim(1)", "SetBlockDim(cores())")
        + "IMPL_OP_OPTILING(SavePlanes).Tiling(optiling::Tile);\n",
    )
    write(tmp_path / "common/inc/cores.h", "int cores();\n")
    write(tmp_path / "common/src/cores.cpp", '#include "cores.h"\nint cores() { return 1; }\n')
    checked = report("check", "ops/save_planes", *SHAPES, "--strict", cwd=tmp_path)
    assert checked["borrowed"] == [
        "common/inc/cores.h",
        "common/src/cores.cpp",
        "ops/shared/op_host/planes_tiling.cpp",
        "ops/shared/op_kernel/spacing.h",
    ]


def test_no_header_is_picked_from_two_that_fit_as_well(op, tmp_path):
    edit(op / KERNEL, "constexpr uint32_t SPACING = 1;", '#include "spacing.h"')
    for spacing in (1, 2):
        write(tmp_path / f"inc{spacing}/spacing.h", f"constexpr uint32_t SPACING = {spacing};\n")
    assert "'spacing.h' file not found" in run("check", op, *SHAPES, status=2).stderr


def test_a_host_function_that_clang_refuses_matters_only_where_it_is_called(op):
    edit(
        op / HOST,
        "static ge::graphStatus Tile(gert::TilingContext* context) {",
        "static void Rare(gert::TilingContext* context) { context->NoSuchCall(); }\n"
        "static ge::graphStatus Tile(gert::TilingContext* context) {\n"
        "  if (context->GetInputShape(0)->GetShapeSize() == 1) Rare(context);",
    )
    summary = report("check", op, "--run-host")["summary"]
    assert "not examined: the launches for which the host code calls `optiling::Rare`" in summary
    refused = run("check", op, "--run-host", "--shape=x=1x1x1", status=2)
    assert "save_planes.cpp:10:59: no member named 'NoSuchCall'" in refused.stderr


def test_an_output_with_an_inputs_name_is_that_input(op):
    # Each block reads one plane, and writes the one that another reads.
    edit(op / HOST, 'Output("pool")', 'Output("x")')
    edit(op / HOST, "SetBlockDim(1)", "SetBlockDim(2)")
    edit(op / KERNEL, "i = 0; i < t.planes; ++i", "i = GetBlockIdx(); i < t.planes; i += 2")
    checked = report("check", op, "--run-host", "--shape=x=1x2x64", "--set=reversed=1", status=1)
    assert set(rules(checked)) == {"check.race"}


def test_too_little_ub_is_no_error_where_the_tiling_rests_on_a_size_that_we_made_up(op):
    edit(
        op / HOST,
        "  context->SetBlockDim(1);",
        "  uint32_t most = 0, least = 0;\n"
        "  AscendC::GetSwiGLUMaxMinTmpSize(ge::Shape({64}), 4, most, least, false);\n"
        "  context->SetBlockDim(most > 0 && least > 0);",
    )
    edit(op / KERNEL, "queue, 1, t.size * sizeof(float)", "queue, 1, 200000")
    checked = report("check", op, *SHAPES)
    assert checked["findings"] == [] and "that we made up" in checked["skipped"][0]["why"]
