"""`triage` on the real TileLang compilers, which scripts/setup/tilelang*.sh install."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import report, rules, run
from triage_kernels import KERNELS, python_for, slow


@pytest.fixture
def triage(tmp_path):
    def on(script, *flags, status=1, bundle="bundle", arguments=(), env=None):
        command = [python_for(script), KERNELS / script, *arguments]
        return report("triage", "-o", tmp_path / bundle, *flags, "--", *command, status=status, env=env)

    return on


def variant(tmp_path, script, old, new):
    text = (KERNELS / script).read_text()
    assert old in text
    (tmp_path / script).write_text(text.replace(old, new))
    return tmp_path / script


def outcomes(result):
    return {experiment["change"]: experiment["outcome"] for experiment in result["experiments"]}


def slowly(*case):
    return pytest.param(*case, marks=slow)


@pytest.mark.parametrize(
    ("script", "cause", "guilty_pass", "words"),
    [
        # About one run in twenty does not crash.
        slowly("ascend_scalar_read.py", "crash", "tl.AscendMemoryPlanning", "TrackBufferTouch"),
        ("ascend_three_dim_copy.py", "wrong-code", "tl.LowerTileOp", "is left unwritten"),
        ("cuda_vectorized_break.py", "wrong-code", "tl.LegalizeVectorizedLoop", "result[8] becomes 8"),
        slowly("ascend_read_after_store.py", "wrong-code", "tl.AscendSyncInsert", "may read `tile` before"),
        ("ascend_call_without_arguments.py", "failed-check", "tl.CombineCV", "array of size 0"),
        slowly("ascend_dynamic_buffer.py", "failed-check", "tl.AscendMemoryPlanning", "must be constant"),
        slowly("ascend_over_capacity.py", "crash", "tl.AscendMemoryPlanning", "LinearScanAllocator"),
        slowly("cuda_column_broadcast.py", "failed-check", "tl.LayoutInference", "Divide by zero"),
        slowly("cuda_short_fragment_loop.py", "wrong-code", "tl.LowerTileOp", "is left unwritten"),
        ("cuda_partial_warp.py", "wrong-code", "tl.ThreadSync", "no barrier between them"),
        slowly("cuda_ticket.py", "wrong-code", "tl.IfStmtBinding", "count[0] is"),
        slowly("cuda_modulo.py", "wrong-code", "tl.FlattenBuffer", "image[1, 0] is"),
        slowly("cuda_merged_guards.py", "wrong-code", "tl.MergeIfStmt", "should be left alone"),
        slowly("cuda_guards_on_two_tensors.py", "wrong-code", "tl.LoopUnswitching", "right["),
        slowly("cuda_scan_of_columns.py", "wrong-code", "tl.LowerTileOp", "sums[0, 41] is"),
        slowly("cuda_scan_of_later_rows.py", "wrong-code", "tl.LowerTileOp", "sums[1, 0] is"),
        slowly("cuda_replicated_reducer.py", "wrong-code", "tl.LowerTileOp", "result[0] is"),
        slowly("cuda_unsigned_absmax.py", "wrong-code", "tl.LowerTileOp", "most[0] is"),
        slowly("cuda_grouped_sum.py", "wrong-code", "tl.LowerTileOp", "sums[0, 0] is"),
        slowly("cuda_copy_with_safe_value.py", "wrong-code", "tl.LowerTileOp", "is 0, and should be -3"),
        slowly("cuda_bulk_copy_of_strided_row.py", "wrong-code", "tl.LowerTileOp", "row[0] is"),
        slowly("cuda_bulk_store_of_last_tile.py", "wrong-code", "tl.LowerTileOp", "writes outside ramp"),
        slowly("ascend_concat_columns.py", "wrong-code", "tl.LowerTileOp", "J[1, 0] is"),
        slowly("ascend_explicit_scopes.py", "wrong-code", "tl.CombineCV", "Y[0, 0] is"),
        slowly("ascend_narrow_rows.py", "wrong-code", "tl.LowerTileOp", "copy_gm_to_ub in common.h"),
        slowly("ascend_wide_shift.py", "crash", "tl.AscendMemoryPlanning", "outgrow UB: it needs 256 KiB"),
        slowly("ascend_loop_may_not_run.py", "wrong-code", "tl.AscendSyncInsert", "`Mul` may read `row`"),
        slowly("ascend_two_readers.py", "wrong-code", "tl.AscendSyncInsert", "may write `row` before"),
        slowly("ascend_not_of_odd_rows.py", "wrong-code", "tl.LowerTileOp", "copy_gm_to_ub in common.h"),
        slowly("cuda_read_then_refill.py", "wrong-code", "tl.InjectSoftwarePipeline", "delayed[1, 0] is"),
        slowly("cuda_read_after_atomic.py", "wrong-code", "tl.InjectSoftwarePipeline", "history[1, 0] is"),
        slowly("cuda_symbolic_shared.py", "crash", "tl.LowerTileOp", "SIGSEGV"),
    ],
)
def test_a_public_bug_is_traced_to_its_pass(triage, script, cause, guilty_pass, words):
    result = triage(script, "--lower-only", "--no-isolate")
    assert (result["cause"]["class"], result["failure"]["pass"]) == (cause, guilty_pass)
    assert words in result["cause"]["analysis"]
    assert "T.prim_func" in Path(result["bundle"], result["cause"]["ir_before"]).read_text()


def test_a_crash_is_replayed_by_a_script_that_needs_only_tilelang(triage):
    script = "cuda_constant_gather.py"
    result = triage(script, "--no-isolate")
    assert (result["failure"]["signal"], result["failure"]["pass"]) == ("SIGSEGV", "tl.LowerTileOp")
    assert "LowerBulkGather4" in result["failure"]["frames"][0]["function"]
    assert Path(result["failure"]["python_frames"][-1]["file"]).name == script
    replay = subprocess.run(
        [python_for(script), result["cause"]["reproducer"]], capture_output=True, check=False
    )
    assert replay.returncode == -11


def test_the_switch_that_avoids_a_failed_check_is_found(triage):
    result = triage("cuda_pipeline_in_while.py")
    assert result["failure"]["pass"] == "tl.ProducerConsumerWarpSpecialized"
    assert result["cause"]["file"].endswith("producer_consumer_ws.cc")
    assert result["experiments"][0]["outcome"] == "same"
    assert outcomes(result)["tl.disable_tma_lower=True"] == "same"
    assert "tl.disable_warp_specialized=True" in result["cause"]["proposed_fix"]


def test_wrong_code_goes_away_without_the_guilty_pass(triage):
    result = triage("cuda_nested_guard_cast.py", "--lower-only")
    assert (result["failure"]["kind"], result["failure"]["pass"]) == ("none", "DecoupleTypeCast")
    assert "result[0] becomes" in result["cause"]["analysis"]
    assert result["cause"]["compiler_place"]["file"].endswith("decouple_type_cast.py")
    place = result["cause"]["kernel_place"]
    assert "result[i] =" in Path(place["file"]).read_text().splitlines()[place["line"] - 1]
    assert "--shrink" in result["next_steps"][0]["argv"]
    assert "+                        result[i_copy] =" in result["cause"]["ir_diff"]
    assert outcomes(result)["without DecoupleTypeCast"] == "passes"


@slow
def test_a_kernel_is_shrunk_to_a_script_that_fails_in_the_same_way(triage, tmp_path):
    script = variant(
        tmp_path, "cuda_ticket.py", "        if score", "        score[t] = score[t] * 2\n        if score"
    )
    result = triage(script, "--no-isolate", "--shrink")
    small = Path(result["cause"]["shrunk"])
    assert "* 2" not in small.read_text() and "(64,)" not in small.read_text()
    again = report(*result["next_steps"][0]["argv"][1:], status=1)
    assert (again["failure"]["pass"], again["cause"]["property"]) == (
        "tl.IfStmtBinding",
        "the values of count",
    )


def test_the_loop_mismatch_is_explained_and_its_race_found(triage):
    result = triage("ascend_loop_mismatch.py", "--lower-only", "--no-isolate")
    assert (result["failure"]["pass"], result["cause"]["property"]) == ("tl.CombineCV", "the values of C")
    assert {"triage.loop-mismatch", "check.race"} <= set(rules(result))


@pytest.mark.parametrize("script", ["cuda_healthy.py", "ascend_healthy.py"])
def test_a_healthy_script_is_healthy_and_its_code_is_unchanged(triage, tmp_path, script):
    subprocess.run([python_for(script), KERNELS / script, tmp_path / "plain"], check=True)
    result = triage(script, "--strict", status=0, arguments=[tmp_path / "watched"])
    assert result["summary"].startswith("healthy")
    assert len(result["kernels"][0]["passes"]) >= 37
    recorded = Path(result["bundle"], result["kernels"][0]["source"])
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "watched").read_bytes() == recorded.read_bytes()


def test_a_baseline_names_the_first_pass_that_departs(triage, tmp_path):
    good = variant(tmp_path, "cuda_nested_guard_cast.py", "if i > 1:", "if True:")
    triage(good, "--lower-only", bundle="good", status=0)
    good.write_text(
        good.read_text().replace('"sm_80"}', '"sm_80"}, pass_configs={"tirx.disable_vectorize": True}')
    )
    result = triage(good, "--lower-only", "--baseline", tmp_path / "good", status=0)
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("baseline-departure", "tl.VectorizeLoop")
    assert "tirx.disable_vectorize was unset" in result["findings"][0]["evidence"][0]["text"]


@slow
def test_options_that_do_nothing_are_pointed_out(triage, tmp_path):
    script = variant(tmp_path, "ascend_healthy.py", "workspace", "scratch")
    script.write_text(
        script.read_text().replace("opt_level=3", 'opt_level=3, disabled_pass=["tir.Simplify"]')
    )
    result = triage(script, "--no-isolate", env={"TL_ROOT": tmp_path})
    said = " ".join(finding["message"] for finding in result["findings"])
    assert "added no flag" in said and "ran all the same" in said and "no 3rdparty" in said
    assert "check.race" in rules(result)


@slow
def test_a_race_that_no_pass_was_asked_to_guard_is_the_kernels_own(triage, tmp_path):
    script = variant(tmp_path, "ascend_read_after_store.py", 'sync": True', 'sync": False')
    result = triage(script, "--lower-only")
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("kernel-fault", None)


BISHENG = """#!/bin/sh
# Stands in for CANN's compiler, and knows no gemm_v0.
for word; do case $word in *.cpp) source=$word ;; esac; done
line=$(grep -n gemm_v0 "$source" | cut -d: -f1)
[ -z "$line" ] || { echo "$source:$line:5: error: no member named 'gemm_v0'" >&2; exit 1; }
"""
AHEAD_OF_TIME = """    from tilelang.jit.adapter.libgen import LibraryGenerator

    generator = LibraryGenerator("ascendc", "A3")
    generator.update_lib_code(source)
    generator.compile_lib()
    with open("""


@slow
def test_a_device_compiler_error_shows_its_line_and_an_edited_source_is_tried(triage, tmp_path):
    (tmp_path / "bisheng").write_text(BISHENG)
    (tmp_path / "bisheng").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "ASCEND_HOME_PATH": tmp_path}
    script = variant(tmp_path, "ascend_healthy.py", "    with open(", AHEAD_OF_TIME)
    result = triage(script, env=env)
    assert result["cause"]["class"] == "compile-error"
    source = Path(result["cause"]["file"]).read_text()
    assert "gemm_v0" in source.splitlines()[result["cause"]["line"] - 1]

    (tmp_path / "edited.cpp").write_text(source.replace("gemm_v0", "gemm_v1"))
    result = triage(script, "--aot", tmp_path / "edited.cpp", bundle="second", env=env)
    assert [(e["kind"], e["outcome"]) for e in result["experiments"]] == [("aot", "passes")]
    assert "is not a fix" in result["findings"][-1]["message"]


ENDLESS_PASS = """@tilelang.tvm.transform.module_pass(opt_level=0, name="tl.Endless")
def endless(module, context):
    while True:
        pass


tilelang.transform.LayoutInference = lambda: endless
tilelang.compile("""


@slow
def test_a_hang_names_the_pass_that_was_running(triage, tmp_path):
    script = variant(tmp_path, "cuda_vectorized_break.py", "tilelang.compile(", ENDLESS_PASS)
    failure = triage(script, "--no-isolate", "--timeout", 60)["failure"]
    assert (failure["kind"], failure["pass"]) == ("hang", "tl.Endless")
    assert failure["python_frames"][0]["function"] == "endless"


@slow
def test_an_operation_that_is_undefined_in_place_is_not_called_healthy(triage):
    result = triage("ascend_silu_in_place.py", "--lower-only", status=0)
    assert result["summary"].startswith("no failure") and "in place" in result["skipped"][0]["why"]


def test_the_page_lists_each_pass_with_its_diff(tmp_path):
    script = KERNELS / "cuda_vectorized_break.py"
    command = ["--lower-only", "--no-isolate", "-o", tmp_path / "bundle", "--", python_for(script), script]
    page = run("triage", "--format", "html", *command, status=1).stdout
    assert "at fault" in page and "after tl.FlattenBuffer" in page
