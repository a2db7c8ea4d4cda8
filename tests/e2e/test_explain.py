"""What `explain` concludes, and how it says it."""

import csv
import shlex

import pytest
from harness import FIXTURES, report, rules, run
from profile_writers import Trace, ncu_text


def orin(step):
    return FIXTURES / "explain" / f"orin_softmax_{step}.txt"


def explain_trace(tmp_path, trace, *flags):
    return report("explain", trace.save(tmp_path / "trace.json"), *flags)


@pytest.mark.parametrize("step", [1, 2, 3])
def test_low_throughput_on_a_small_grid_is_not_blamed_on_memory(step):
    verdict = report("explain", orin(step))["kernels"][0]["verdict"]
    assert verdict["cause"] == "small-grid"
    assert "do not point at memory" in verdict["what"]
    assert 3 <= len(verdict["evidence"]) <= 5
    assert all(number["yardstick"] for number in verdict["evidence"])


@pytest.mark.parametrize(("step", "shown"), [(3, "17.1%"), (4, "93.35%")])
def test_sm_utilisation_is_active_over_elapsed_cycles(step, shown):
    (line,) = [line for line in run("explain", orin(step)).stdout.splitlines() if "SM utilisation" in line]
    assert shown in line and "active over elapsed" in line


def test_the_spread_of_blocks_is_marked_as_a_model():
    assert "a model" in run("explain", orin(2)).stdout
    assert ".min" in run("rule", "sm__ctas_launched.avg").stdout


def test_too_little_data_gives_the_command_for_the_rest():
    (kernel,) = report("explain", orin(4))["kernels"]
    assert (kernel["verdict"]["cause"], kernel["verdict"]["speedup"]) == ("insufficient-data", None)
    assert kernel["duration_ns"] is None
    command = "kernwright profile --sudo --kernel softmax_kernel -- PROGRAM"
    assert kernel["verdict"]["collect"] == command
    assert command in run("explain", orin(4)).stdout
    run("explain", orin(4), "--strict", status=1)


def test_a_name_cannot_become_part_of_the_command(tmp_path):
    explained = explain_trace(
        tmp_path, Trace().kernel("std::enable_if<a, void>::type go<$(x); y>(int)", 0, 900)
    )
    assert shlex.split(explained["kernels"][0]["verdict"]["collect"])[2:] == [
        "--kernel",
        "go",
        "--",
        "PROGRAM",
    ]


def test_baseline_raw_metrics_and_csv(tmp_path):
    assert "baseline 23.2%" in run("explain", orin(3), "--baseline", orin(1)).stdout
    metrics = report("explain", orin(3), "--metrics", "time_dur")["kernels"][0]["metrics"]
    assert metrics == {"gpu__time_duration.sum": {"value": 22_820, "unit": "ns", "provenance": "imported"}}
    (row,) = csv.DictReader(run("explain", orin(3), "--format=csv").stdout.splitlines())
    assert (row["mean (ns)"], row["cause"]) == ("22820", "small-grid")
    (tmp_path / "copy").write_text(ncu_text())
    assert "Other block sizes" in run("explain", tmp_path / "copy", "--details").stdout


def test_rule_explains_metrics_by_name_or_label():
    assert report("rule", "Waves Per SM")["metric"]["name"] == "launch__waves_per_multiprocessor"
    parts = report("rule", "lts__t_sectors_op_read.sum.per_second")["metric"]["parts"]
    assert "L2" in parts[0]["meaning"]


@pytest.mark.parametrize(
    ("shape", "cause"),
    [
        ({"grid": 4}, "small-grid"),
        ({"shared": 150_000}, "low-occupancy"),
        ({"block": 16, "grid": 1 << 20}, "small-blocks"),
        ({"block": 1024, "grid": 218}, "tail-wave"),
        ({}, "insufficient-data"),
    ],
)
def test_verdicts_from_the_launch_shape_promise_nothing(tmp_path, shape, cause):
    verdict = explain_trace(tmp_path, Trace().kernel("k", 0, 900, **shape))["kernels"][0]["verdict"]
    assert (verdict["cause"], verdict["basis"]) == (cause, "launch-shape")
    assert verdict["speedup"] is None or verdict["speedup"][0] == 1


def test_each_gap_is_charged_to_its_cause(tmp_path):
    trace = Trace().kernel("k", 0, 1000)
    trace.call("cudaMalloc", 1000, 500).kernel("k", 1500, 1000, issued=1499)
    trace.call("cudaStreamSynchronize", 1600, 901).kernel("k", 2520, 1000)
    trace.kernel("k", 3550, 1000).kernel("k", 4552, 1000, issued=3600).kernel("k", 9552, 1000)
    (device,) = explain_trace(tmp_path, trace)["timeline"]["devices"]
    idle = {cause: time // 1000 for cause, time in device["idle_by_cause_ns"].items() if time}
    assert idle == {"allocation": 500, "sync": 20, "launch": 30, "queued": 2, "host": 4000}
    assert (device["busy_ns"], device["span_ns"]) == (6_000_000, 10_552_000)


def test_a_launch_bound_stretch(tmp_path):
    trace = Trace()
    for i in range(100):
        trace.kernel("tiny", 30 * i, 6)
    explained = explain_trace(tmp_path, trace)
    assert explained["kernels"][0]["verdict"]["cause"] == "launch-bound"
    (stretch,) = explained["timeline"]["devices"][0]["launch_bound"]
    assert (stretch["launches"], stretch["idle_ns"]) == (100, 99 * 24_000)


def test_a_saved_latency_report_sets_the_cost_of_a_launch(tmp_path):
    (tmp_path / "latency.json").write_text('{"command": "latency", "launch_floor_ns": 20000}')
    trace = Trace().kernel("k", 0, 12)
    assert explain_trace(tmp_path, trace)["kernels"][0]["verdict"]["cause"] != "launch-bound"
    explained = explain_trace(tmp_path, trace, "--latency", tmp_path / "latency.json")
    assert explained["kernels"][0]["verdict"]["cause"] == "launch-bound"


@pytest.mark.parametrize("read", [None, "result", "time"])
def test_a_sync_is_needless_unless_something_is_read(tmp_path, read):
    trace = Trace()
    for start in range(0, 3000, 300):
        trace.kernel("k", start, 200)
        if read == "result":
            trace.copy("Memcpy DtoH (Device -> Pinned)", start + 200, 2, 4)
        trace.call("cudaDeviceSynchronize", start + 199, 6)
        if read == "time":
            trace.call("cudaEventElapsedTime", start + 210)
    assert ("explain.needless-sync" in rules(explain_trace(tmp_path, trace))) == (read is None)


@pytest.mark.parametrize("memory", ["Pageable", "Pinned"])
def test_pageable_copies(tmp_path, memory):
    explained = explain_trace(
        tmp_path, Trace().copy(f"Memcpy HtoD ({memory} -> Device)", 0, 900, 4096).kernel("k", 900, 90)
    )
    assert ("explain.pageable-copy" in rules(explained)) == (memory == "Pageable")
    assert explained["timeline"]["copies"][0]["bytes"] == 4096


def test_a_range_owns_the_kernels_that_it_launched(tmp_path):
    trace = Trace().span("user_annotation", "forward", 0, 50)
    trace.kernel("in", 100, 300, issued=10).kernel("out", 400, 700, issued=60)
    (forward,) = explain_trace(tmp_path, trace)["timeline"]["ranges"]
    assert forward == {"name": "forward", "count": 1, "host_ns": 50_000, "launches": 1, "kernel_ns": 300_000}


@pytest.mark.parametrize(
    ("compute", "waiting", "slowest"),
    [
        ([500, 500, 900], [450, 450, 50], 2),
        ([500, 500, 500], [450, 50, 450], 1),  # late on the host, with kernels as fast as any
        ([900, 500, 500], None, 0),
        ([500, 505, 500], [55, 50, 55], None),
    ],
)
def test_the_slow_rank_is_named(tmp_path, compute, waiting, slowest):
    for rank in range(3):
        trace = Trace(rank=rank).kernels("step", [compute[rank]])
        if waiting:
            trace.kernels("ncclDevKernel_AllReduce", [waiting[rank]], grid=2)
        trace.save(tmp_path / f"{rank}.json")
    explained = report("explain", *tmp_path.iterdir())
    assert [rank["rank"] for rank in explained["ranks"] if rank["slowest"]] == (
        [] if slowest is None else [slowest]
    )
    assert ("explain.slow-rank" in rules(explained)) == (slowest is not None)
    assert {kernel["launches"] for kernel in explained["kernels"]} == {3}
    assert "explain.small-grid" not in rules(explained)
    assert report("explain", tmp_path)["ranks"] == explained["ranks"]
