"""`triage` on the real TileLang compilers, which scripts/setup/tilelang*.sh install."""

import os
import subprocess
from pathlib import Path

import pytest
from harness import report, rules, run
from triage_kernels import KERNELS, Recorder, python_for, slow


@pytest.fixture
def triage(tmp_path):
    def on(script, *flags, status=1, bundle="bundle", arguments=(), env=None):
        command = [python_for(script), KERNELS / script, *arguments]
        return report("triage", "-o", tmp_path / bundle, *flags, "--", *command, status=status, env=env)

    return on


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    recorder = Recorder(tmp_path_factory)
    yield recorder
    recorder.close()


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
    ("script", "guilty_pass", "words"),
    [
        slowly("ascend_concat_columns.py", "tl.LowerTileOp", "J[1, 0] is"),
        ("ascend_explicit_scopes.py", "tl.CombineCV", "Y[0, 0] is"),
        slowly("ascend_loop_may_not_run.py", "tl.AscendSyncInsert", "`Mul` may read `row`"),
        slowly("ascend_narrow_rows.py", "tl.LowerTileOp", "copy_gm_to_ub in common.h"),
        slowly("ascend_not_of_odd_rows.py", "tl.LowerTileOp", "copy_gm_to_ub in common.h"),
        slowly("ascend_product_200_deep.py", "tl.AscendMemoryPlanning", "C[57, 0] is"),
        slowly("ascend_read_after_store.py", "tl.AscendSyncInsert", "may read `tile` before"),
        ("ascend_three_dim_copy.py", "tl.LowerTileOp", "is left unwritten"),
        slowly("ascend_two_readers.py", "tl.AscendSyncInsert", "may write `row` before"),
        ("cuda_allreduce_of_bytes.py", "code generation", "no barrier between"),
        ("cuda_atomic_of_wider_type.py", "tl.VectorizeLoop", "AtomicAddx2 in atomic.h"),
        slowly("cuda_atomic_on_whole_tensor.py", "tl.LowerTileOp", "total[0] is"),
        slowly("cuda_barrier_under_strided_guard.py", "tl.ThreadSync", "thread 0 reads"),
        ("cuda_batched_sum.py", "tl.LowerTileOp", "writes outside workspace"),
        slowly("cuda_bias_before_pipeline.py", "tl.MergeSharedMemoryAllocations", "C[0, 0] is"),
        ("cuda_box_at_odd_column.py", "tl.LowerTileOp", "starts at byte 4 of result"),
        slowly("cuda_bulk_copy_of_padded_tile.py", "tl.LowerTileOp", "result[1, 0] is"),
        slowly("cuda_bulk_copy_of_strided_row.py", "tl.LowerTileOp", "row[0] is"),
        slowly("cuda_bulk_store_at_odd_element.py", "tl.LowerTileOp", "starts at byte 4 of result"),
        ("cuda_bulk_store_by_16_threads.py", "tl.LowerTileOp", "tl_shuffle_elect in intrin.h"),
        ("cuda_bulk_store_of_odd_size.py", "tl.LowerTileOp", "takes 126 bytes"),
        slowly("cuda_bulk_store_of_last_tile.py", "tl.LowerTileOp", "writes outside ramp"),
        slowly("cuda_copy_with_safe_value.py", "tl.LowerTileOp", "is 0, and should be -3"),
        slowly("cuda_fill_after_copy.py", "tl.ThreadSync", "thread 0 writes"),
        slowly("cuda_fill_of_later_rows.py", "tl.LowerTileOp", "result[0, 0] is 7"),
        slowly("cuda_grouped_sum.py", "tl.LowerTileOp", "sums[0, 0] is"),
        slowly("cuda_guards_on_two_tensors.py", "tl.LoopUnswitching", "right["),
        ("cuda_maximum_with_nan.py", "tl.LowerTileOp", "should be NaN"),
        slowly("cuda_merged_guards.py", "tl.MergeIfStmt", "should be left alone"),
        ("cuda_modulo.py", "tl.FlattenBuffer", "image[1, 0] is"),
        ("cuda_negative_power.py", "tl.LowerIntrin", "pow_of_int in common.h"),
        ("cuda_partial_warp.py", "tl.ThreadSync", "no barrier between them"),
        slowly("cuda_product_104_wide.py", "tl.LowerTileOp", "C[0, 96] is left unwritten"),
        slowly("cuda_product_24_deep.py", "tl.LowerTileOp", "C[0, 0] is"),
        slowly("cuda_read_after_atomic.py", "tl.InjectSoftwarePipeline", "history[1, 0] is"),
        slowly("cuda_read_before_atomic.py", "tl.IfStmtBinding", "seen[0] is"),
        slowly("cuda_read_then_refill.py", "tl.InjectSoftwarePipeline", "delayed[1, 0] is"),
        slowly("cuda_reducer_in_batches.py", "tl.LowerTileOp", "totals[2] is"),
        slowly("cuda_replicated_reducer.py", "tl.LowerTileOp", "result[0] is"),
        ("cuda_reuse_without_barriers.py", "tl.MergeSharedMemoryAllocations", "no barrier between"),
        slowly("cuda_scan_of_columns.py", "tl.LowerTileOp", "sums[0, 41] is"),
        slowly("cuda_scan_of_later_rows.py", "tl.LowerTileOp", "sums[1, 0] is"),
        slowly("cuda_short_fragment_loop.py", "tl.LowerTileOp", "is left unwritten"),
        slowly("cuda_sum_over_48_threads.py", "tl.LowerTileOp", "AllReduce in reduce.h"),
        ("cuda_ticket.py", "tl.IfStmtBinding", "count[0] is"),
        ("cuda_transpose_of_a_batch.py", "tl.LowerTileOp", "B[0, "),
        slowly("cuda_two_warpgroups_along_rows.py", "tl.LowerTileOp", "C[64, 0] is"),
        slowly("cuda_unsigned_absmax.py", "tl.LowerTileOp", "most[0] is"),
        ("cuda_vectorized_break.py", "tl.LegalizeVectorizedLoop", "result[8] becomes 8"),
    ],
)
def test_a_public_bug_of_wrong_code_is_traced_to_its_pass(recorded, script, guilty_pass, words):
    result = report("triage", "--from", recorded(script), status=1)
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("wrong-code", guilty_pass)
    assert words in result["cause"]["analysis"]
    assert Path(result["cause"]["kernel_place"]["file"]).name == script


def test_a_wait_that_the_kernel_leaves_out_is_a_warning_and_its_values_are_still_compared(recorded, tmp_path):
    script, wait = "cuda_refill_before_wait.py", "        T.wait_wgmma(0)"
    result = report("triage", "--from", recorded(script))
    assert (
        rules(result) == ["triage.missing-wait"] and "a wgmma may still" in result["findings"][0]["message"]
    )
    assert result["summary"].startswith("no failure") and result["kernels"][0]["values"]["whole"]
    mended = report("triage", "--from", recorded(variant(tmp_path, script, wait, "    " + wait)))
    assert mended["summary"].startswith("healthy")


def test_a_fill_past_its_tile_is_the_kernels_own_fault(recorded):
    result = report("triage", "--from", recorded("cuda_fill_past_the_tile.py"), status=1)
    assert (result["cause"]["class"], result["failure"]["pass"]) == ("kernel-fault", None)


@pytest.mark.parametrize(
    ("script", "cause", "guilty_pass", "words"),
    [
        slowly("ascend_scalar_read.py", "crash", "tl.AscendMemoryPlanning", "TrackBufferTouch"),
        ("ascend_call_without_arguments.py", "failed-check", "tl.CombineCV", "array of size 0"),
        slowly("ascend_dynamic_buffer.py", "failed-check", "tl.AscendMemoryPlanning", "must be constant"),
        slowly("ascend_over_capacity.py", "crash", "tl.AscendMemoryPlanning", "LinearScanAllocator"),
        slowly("cuda_column_broadcast.py", "failed-check", "tl.LayoutInference", "Divide by zero"),
        slowly("ascend_wide_shift.py", "crash", "tl.AscendMemoryPlanning", "outgrow UB: it needs 256 KiB"),
        slowly("cuda_symbolic_shared.py", "crash", "tl.LowerTileOp", "SIGSEGV"),
    ],
)
def test_a_public_crash_is_traced_to_its_pass(triage, script, cause, guilty_pass, words):
    result = triage(script, "--lower-only", "--no-isolate", status=None)
    if script == "ascend_scalar_read.py" and result["failure"]["kind"] == "none":
        pytest.skip("this crash comes only in some runs, with or without triage")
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


@slow
def test_shrinking_says_when_it_stopped_at_the_timeout(triage, tmp_path):
    script = variant(
        tmp_path, "cuda_ticket.py", "@T.prim_func", "@(__import__('time').sleep(8) or T.prim_func)"
    )
    result = triage(script, "--no-isolate", "--shrink", "--timeout", 40)
    assert result["cause"]["shrunk"] and "stopped at --timeout 40" in result["skipped"][0]["why"]


def test_the_loop_mismatch_is_explained_and_its_race_found(recorded):
    result = report("triage", "--from", recorded("ascend_loop_mismatch.py"), status=1)
    assert (result["failure"]["pass"], result["cause"]["property"]) == ("tl.CombineCV", "the values of C")
    assert {"triage.loop-mismatch", "check.race"} <= set(rules(result))


@pytest.mark.parametrize("script", ["cuda_healthy.py", slowly("ascend_healthy.py")])
def test_a_healthy_script_is_healthy_and_its_code_is_unchanged(triage, tmp_path, script):
    subprocess.run([python_for(script), KERNELS / script, tmp_path / "plain"], check=True)
    result = triage(script, "--strict", status=0, arguments=[tmp_path / "watched"])
    assert result["summary"].startswith("healthy")
    assert len(result["kernels"][0]["passes"]) >= 37
    recorded = Path(result["bundle"], result["kernels"][0]["source"])
    assert (tmp_path / "plain").read_bytes() == (tmp_path / "watched").read_bytes() == recorded.read_bytes()


def test_a_healthy_ascend_kernel_is_compared_to_its_last_pass(recorded):
    result = report("triage", "--strict", "--from", recorded("ascend_healthy.py"))
    assert result["summary"].startswith("healthy") and result["kernels"][0]["values"]["whole"]


def test_a_baseline_names_the_first_pass_that_departs(recorded, tmp_path):
    good = variant(tmp_path, "cuda_nested_guard_cast.py", "if i > 1:", "if True:")
    later = tmp_path / "cuda_later.py"
    later.write_text(
        good.read_text().replace('"sm_80"}', '"sm_80"}, pass_configs={"tirx.disable_vectorize": True}')
    )
    result = report("triage", "--baseline", recorded(good), "--from", recorded(later))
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
def test_an_operation_that_is_undefined_in_place_is_not_called_healthy(recorded):
    result = report("triage", "--from", recorded("ascend_silu_in_place.py"))
    assert result["summary"].startswith("no failure") and "in place" in result["skipped"][0]["why"]


def test_the_page_lists_each_pass_with_its_diff(recorded):
    page = run("triage", "--format", "html", "--from", recorded("cuda_vectorized_break.py"), status=1).stdout
    assert "at fault" in page and "after tl.FlattenBuffer" in page
