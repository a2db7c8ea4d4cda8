"""Verdicts on profiles written to have one trait. The figures follow public profiles with that trait."""

import json
import re
import struct
import zlib

import pytest
import trace_writers as w
from harness import FIXTURES, report, run
from profile_writers import as_csv, field, ncu_text, sized

BUSY = {
    "dram": "gpu__dram_throughput",
    "l2": "lts__throughput",
    "l1": "l1tex__data_pipe_lsu_wavefronts",
    "lsu": "sm__inst_executed_pipe_lsu",
    "issue": "sm__issue_active",
    "fp32": "sm__pipe_fma_cycles_active",
    "alu": "sm__pipe_alu_cycles_active",
    "xu": "sm__inst_executed_pipe_xu",
    "tensor": "sm__pipe_tensor_cycles_active",
}
CYCLES, SMS = 1_500_000, 40
PLAIN = {
    "gpu__time_duration.sum": 1_000_000,
    "gpc__cycles_elapsed.max": CYCLES,
    "sm__cycles_active.avg": CYCLES,
    "launch__sm_count": SMS,
    "derived__memory_l2_theoretical_sectors_global_excessive": 0,
    "derived__memory_l1_wavefronts_shared_excessive": 0,
    "smsp__average_warp_latency_per_inst_issued.ratio": 100,
}


def as_text(metrics):
    return ncu_text(
        [(name, None, "ns" if "duration" in name else "", value) for name, value in metrics.items()]
    )


def profile(more=None, stalls=None, **busy):
    loads = {f"{BUSY[unit]}.avg.pct_of_peak_sustained_elapsed": value for unit, value in busy.items()}
    waits = {
        f"smsp__average_warps_issue_stalled_{k}_per_issue_active.ratio": v for k, v in (stalls or {}).items()
    }
    return as_text(PLAIN | loads | waits | (more or {}))


def verdict_of(text):
    return report("explain", "-", input=text)["kernels"][0]["verdict"]


def in_shared(l1):
    return {"memory_l1_wavefronts_shared": CYCLES * SMS * l1 * 9 // 1000}


@pytest.mark.parametrize(
    ("text", "gain"),
    [
        (profile(in_shared(49), dram=2, l2=15, l1=49, lsu=82, issue=20, fp32=9), 3),
        (profile(in_shared(67), dram=5, l2=27, l1=67, lsu=79, issue=37, fp32=22), 1.9),
        (profile(dram=13, l2=79, l1=60, lsu=30, issue=35, tensor=11), 6),
    ],
    ids=["one result a thread", "eight results a thread", "small tensor tiles"],
)
def test_a_unit_that_is_full_of_rereads_is_no_roof(text, gain):
    verdict = verdict_of(text)
    assert verdict["cause"] == "low-reuse" and verdict["speedup"][0] <= gain <= verdict["speedup"][1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (profile(dram=88, l2=60, l1=30, lsu=10, issue=10, tensor=8), "at-memory-roof"),
        (profile(dram=20, l2=55, l1=60, lsu=10, issue=20, tensor=82), "at-compute-roof"),
    ],
    ids=["a thin matrix", "a tuned GEMM"],
)
def test_a_roof_that_the_work_needs_stays_one(text, cause):
    assert verdict_of(text)["cause"] == cause


def default_set(
    dram, l2, l1, sm, shared=0, labels=("DRAM Throughput", "L2 Cache Throughput", "L1/TEX Cache Throughput")
):
    shares = [
        *zip(labels, (dram, l2, l1)),
        ("Memory Throughput", max(dram, l2, l1)),
        ("Compute (SM) Throughput", sm),
    ]
    return ncu_text(
        [
            ("", "Duration", "ns", 1_000_000),
            ("", "Elapsed Cycles", "cycle", CYCLES),
            ("", "SM Active Cycles", "cycle", CYCLES),
            ("", "# SMs", "SM", SMS),
            ("", "Static Shared Memory Per Block", "byte/block", shared),
            *(("", label, "%", share) for label, share in shares),
        ]
    )


@pytest.mark.parametrize(
    ("text", "cause", "gain"),
    [
        (default_set(dram=8, l2=9, l1=98, sm=22), "uncoalesced", 4.2),
        (default_set(dram=8, l2=9, l1=98, sm=22, labels=("SOL FB", "SOL L2", "SOL TEX")), "uncoalesced", 4.2),
        (default_set(dram=20, l2=91, l1=12, sm=3), "uncoalesced", 3.6),
        (default_set(dram=30, l2=12, l1=95, sm=12, shared=4096), "bank-conflicts", 2.7),
        (default_set(dram=34, l2=28, l1=92, sm=92), "redundant-loads", 2),
        (default_set(dram=28, l2=12, l1=90, sm=90, shared=1024), "barrier", 1.9),
        (default_set(dram=93, l2=42, l1=36, sm=8), "at-memory-roof", 1),
    ],
    ids=[
        "strided loads",
        "labels of 2019",
        "strided stores",
        "columns of a tile",
        "plain GEMM",
        "tree",
        "wide copy",
    ],
)
def test_the_default_set_shows_waste_by_what_is_busy(text, cause, gain):
    verdict = verdict_of(text)
    assert verdict["cause"] == cause and verdict["speedup"][0] <= gain <= verdict["speedup"][1]


@pytest.mark.parametrize(("shared", "cause"), [(0, "redundant-loads"), (2700, "low-reuse")])
def test_an_unnamed_pipe_beside_a_full_l1_is_no_roof(shared, cause):
    verdict = verdict_of(default_set(dram=5, l2=8, l1=90, sm=86, shared=shared))
    assert verdict["cause"] == cause and verdict["speedup"][0] <= 2 <= verdict["speedup"][1]


def test_a_roof_leaves_less_room_than_half_again():
    assert verdict_of(profile(dram=10, l1=20, issue=15, tensor=60))["cause"] != "at-compute-roof"


@pytest.mark.parametrize(
    ("grid", "cause"), [("(64, 64, 1)", "low-reuse"), ("(4096, 1, 1)", "at-memory-roof")]
)
def test_dram_is_no_roof_for_a_grid_of_tiles_that_rereads_it(grid, cause):
    traffic = {"dram__bytes_read.sum": 10**9, "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": 10**5}
    text = profile(in_shared(50) | traffic, dram=85, l2=30, l1=50, lsu=60, issue=20, fp32=9)
    assert verdict_of(text.replace("(4096, 1, 1)", grid))["cause"] == cause


@pytest.mark.parametrize(("floats", "cause"), [(10, "indexing"), (0, "at-compute-roof")])
def test_integer_instructions_are_a_roof_only_where_they_are_the_work(floats, cause):
    counts = {
        "smsp__inst_executed.sum": 10**8,
        "smsp__sass_thread_inst_executed_op_ffma_pred_on.sum": 32 * 10**6 * floats,
        "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": 10**6,
    }
    assert verdict_of(profile(counts, dram=15, l1=15, lsu=15, issue=70, alu=82, fp32=30))["cause"] == cause


def test_a_thread_for_each_row_is_cured_twice_over():
    launch = {"launch__waves_per_multiprocessor": 0.1, "sm__maximum_warps_avg_per_active_cycle": 48}
    sectors = {
        "memory_l2_theoretical_sectors_global": 8000,
        "memory_l2_theoretical_sectors_global_ideal": 1000,
    }
    alone = profile(launch, {"long_scoreboard": 80}, dram=2, l2=3, l1=14, issue=1)
    both = re.sub(
        ".*global_excessive.*\n",
        "",
        profile(launch | sectors, {"long_scoreboard": 80}, dram=2, l2=3, l1=14, issue=1),
    )
    alone, both = (text.replace("(4096, 1, 1)", "(24, 1, 1)") for text in (alone, both))
    assert verdict_of(alone)["cause"] == verdict_of(both)["cause"] == "small-grid"
    assert verdict_of(both)["speedup"][1] > 2 * verdict_of(alone)["speedup"][1]
    assert "counts on curing uncoalesced" in " ".join(
        run("explain", "-", input=both).stdout.replace("`", "").split()
    )


def test_the_registers_of_a_tiled_product_are_not_low_occupancy():
    launch = {
        "launch__registers_per_thread": 155,
        "launch__shared_mem_per_block_static": 8192,
        "launch__occupancy_limit_registers": 1,
    }
    verdict = verdict_of(profile(launch | in_shared(55), dram=11, l2=19, l1=55, lsu=28, issue=42, fp32=38))
    assert verdict["cause"] == "low-reuse" and "16 bytes" in verdict["change"]


@pytest.mark.parametrize("as_lines", [True, False])
def test_a_notebook_gives_what_its_cells_printed(as_lines):
    text = default_set(dram=93, l2=42, l1=36, sm=8)
    printed = {"output_type": "stream", "text": text.splitlines(True) if as_lines else text}
    cells = [
        {"cell_type": "markdown", "source": [default_set(dram=8, l2=9, l1=98, sm=22)]},
        {"cell_type": "code", "source": "!ncu ./a", "outputs": [{"data": {"image/png": "AAAA"}}, printed]},
    ]
    notebook = json.dumps({"nbformat": 4, "metadata": {}, "cells": cells}, indent=1)
    assert verdict_of(notebook) == verdict_of(text)
    assert "truncated" in run("explain", "-", input=notebook[:-40], status=2).stderr
    assert "no cell" in run("explain", "-", input=json.dumps({"cells": cells[:1]}), status=2).stderr


def test_a_full_pipe_that_needs_no_data_may_be_fp64():
    assert verdict_of(default_set(dram=4, l2=5, l1=8, sm=86))["cause"] == "insufficient-data"


def test_atomics_on_one_slice_are_found_in_the_mean_of_all():
    atomics = {
        "lts__d_atomic_input_cycles_active.avg.pct_of_peak_sustained_elapsed": 0.83,
        "device__attribute_l2s_count": 40,
    }
    assert verdict_of(profile(atomics, dram=0.5, l2=1.7, l1=0.5, issue=0.2))["cause"] == "atomics"
    assert verdict_of(profile(atomics, dram=90, l2=40, l1=20, issue=20))["cause"] == "at-memory-roof"


def test_one_thread_is_a_small_grid_though_the_waves_print_as_zero():
    metrics = {
        "gpu__time_duration.sum": 1_000_000,
        "gpc__cycles_elapsed.max": CYCLES,
        "sm__cycles_active.avg": CYCLES // 80,
        "launch__waves_per_multiprocessor": 0,
        "sm__throughput.avg.pct_of_peak_sustained_elapsed": 0.04,
    }
    text = as_text(metrics).replace("(4096, 1, 1)x(256, 1, 1)", "(1, 1, 1)x(1, 1, 1)")
    verdict = verdict_of(text)
    assert verdict["cause"] == "small-grid" and verdict["speedup"][0] > 100


@pytest.mark.parametrize("through_registers", [True, False])
def test_unpipelined_loads(through_registers):
    loads = {
        "smsp__sass_data_bytes_mem_global_op_ld.sum": 10**9 * through_registers,
        "lts__t_bytes.sum": 10**9,
    }
    stalls = {"long_scoreboard": 40, "barrier": 15}
    verdict = verdict_of(profile(loads, stalls, dram=10, l2=25, l1=30, lsu=8, issue=10, tensor=30))
    assert ("num_stages" in verdict["change"]) == through_registers
    assert not through_registers or verdict["speedup"][0] <= 2.3 <= verdict["speedup"][1]


def test_large_tiles_in_one_stage_need_a_pipeline_and_not_larger_tiles():
    more = {
        "smsp__sass_data_bytes_mem_global_op_ld.sum": 10**9,
        "lts__t_bytes.sum": 10**9,
        "launch__registers_per_thread": 194,
    }
    stalls = {"long_scoreboard": 40, "barrier": 15}
    verdict = verdict_of(profile(more, stalls, dram=15, l2=22, l1=52, lsu=7, issue=3, tensor=36))
    assert "num_stages" in verdict["change"] and verdict["speedup"][0] <= 2.3 <= verdict["speedup"][1]


def test_narrow_accesses():
    loads = {
        "l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio": 1,
        "l1tex__t_sector_hit_rate.pct": 2,
        "smsp__thread_inst_executed_per_inst_executed.ratio": 32,
    }
    verdict = verdict_of(profile(loads, {"long_scoreboard": 70}, dram=25, l2=15, l1=20, lsu=35, issue=40))
    assert "one or two bytes" in verdict["what"] and verdict["speedup"][1] > 2.5


@pytest.mark.parametrize(("floats", "advice"), [(0, "constant"), (10**10, "--use_fast_math")])
def test_fast_math_is_not_offered_for_integer_division(floats, advice):
    more = {"smsp__sass_thread_inst_executed_op_ffma_pred_on.sum": floats}
    verdict = verdict_of(profile(more, dram=5, l1=5, issue=70, alu=55, xu=75))
    assert verdict["cause"] == "special-function" and advice in verdict["change"]


@pytest.mark.parametrize(
    ("counted", "rate"),
    [({}, 0.5 * 1024 * SMS * 1.5e9), ({"sm__ops_path_tensor_src_tf32_dst_fp32.sum": 10**10}, 1e13)],
)
def test_the_roofline_counts_tensor_work(counted, rate):
    text = profile(counted | {"dram__bytes.sum": 10**8}, dram=30, l1=20, issue=10, tensor=50)
    assert report("explain", "-", input=text)["kernels"][0]["numbers"]["tensor_flops_per_second"] == rate
    assert "Roofline (tensor-core" in run("explain", "-", input=text).stdout


def test_a_small_cause_on_an_idle_device_is_no_verdict():
    warps = {"sm__maximum_warps_avg_per_active_cycle": 32, "sm__warps_active.avg.per_cycle_active": 25}
    verdict = verdict_of(
        profile(warps | {"launch__waves_per_multiprocessor": 100}, dram=1, l2=2, l1=2, issue=1)
    )
    assert verdict["cause"] != "imbalance"
    no_sectors = re.sub(".*excessive.*\n", "", profile(warps, dram=1, l2=2, l1=2, issue=1))
    verdict = verdict_of(no_sectors)
    assert verdict["cause"] == "insufficient-data" and "kernwright profile" in verdict["collect"]


def test_a_few_chosen_metrics_give_what_they_show():
    text = as_text(
        {
            "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum": 3_100_000,
            "l1tex__data_pipe_lsu_wavefronts_mem_shared_op_ld.sum": 3_200_000,
            "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum": 100_000,
            "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": 3_200_000,
        }
    )
    verdict = verdict_of(text)
    assert (verdict["cause"], [each["cause"] for each in verdict["lesser"]]) == (
        "bank-conflicts",
        ["uncoalesced"],
    )
    assert verdict["speedup"][0] == 1 and "uncoalesced" in run("explain", "-", input=text).stdout


def test_good_loads_do_not_hide_scattered_stores():
    metrics = {}
    for op, sectors, used in (("ld", 8, 100), ("st", 32, 25)):
        metrics[f"l1tex__t_requests_pipe_lsu_mem_global_op_{op}.sum"] = 10_000
        metrics[f"l1tex__t_sectors_pipe_lsu_mem_global_op_{op}.sum"] = 10_000 * sectors
        metrics[f"smsp__sass_average_data_bytes_per_sector_mem_global_op_{op}.pct"] = used
    (kernel,) = report("explain", "-", input=as_text(metrics))["kernels"]
    assert (kernel["verdict"]["cause"], kernel["numbers"]["sector_waste_factor"]) == ("uncoalesced", 2.5)


def report_with(cubin, samples):
    """A report of `total` in lines.cu, with long-scoreboard samples at these offsets."""

    def instances(pairs):
        return b"".join(field(3, field(1, field(5, key)) + field(2, field(5, value))) for key, value in pairs)

    entry = 0x7F00_0000_1000
    names = [
        b"gpu__time_duration.sum",
        b"launch__function_pcs",
        b"smsp__pcsamp_warps_issue_stalled_long_scoreboard",
    ]
    metrics = [
        field(2, field(3, 1e6)),
        instances([(0, entry)]),
        instances((entry + at, n) for at, n in samples.items()),
    ]
    result = field(5, b"_Z5totalPKfPf") + field(15, field(1, 7))
    result += b"".join(field(13, field(1, number) + metric) for number, metric in enumerate(metrics))
    payload = sized(field(1, 7) + field(4, (FIXTURES / "explain" / cubin).read_bytes())) + sized(result)
    header = (
        field(1, 1)
        + field(2, 1)
        + field(5, len(payload))
        + field(4, b"".join(field(1, name) for name in names))
    )
    return b"NVR\0" + sized(field(1, 7)) + sized(header) + payload


def test_a_reports_cubin_gives_lines_and_shows_a_debug_build(tmp_path):
    (tmp_path / "lines").write_bytes(report_with("lines.cubin", {0x20: 30, 0xA0: 60, 0x00: 10}))
    (kernel,) = report("explain", tmp_path / "lines")["kernels"]
    # The samples at 0xA0 are in atomicAdd, which line 7 calls.
    assert [(at["file"], at["line"], at["samples"]) for at in kernel["lines"]] == [
        ("lines.cu", 7, 60),
        ("lines.cu", 3, 30),
        ("lines.cu", 5, 10),
    ]
    assert kernel["verdict"]["cause"] != "debug-build"
    (tmp_path / "debug").write_bytes(report_with("lines_debug.cubin", {}))
    assert report("explain", tmp_path / "debug")["kernels"][0]["verdict"]["cause"] == "debug-build"


def kwrun_with(cubin, samples):
    def record(kind, *fields):
        body = b"".join(field(0, each)[1:] for each in fields)
        return bytes([kind]) + field(0, body)[1:]

    places = [number for offset, count in samples.items() for number in (77, 1, offset, 2, count)]
    payload = (
        record(5, 1, b"_Z5totalPKfPf")
        + record(5, 2, b"long_scoreboard")
        + record(7, 1, 1, 0, 64, 1, 1, 256, 1, 1, 16, 0, 0, 0)
        + record(8, 2, 50_000, 1, 0, 1, 0)
        + record(22, 77, cubin)
        + record(23, 1, len(samples), *places)
        + record(4)
    )
    chunk = struct.pack("<II", 1, len(payload)) + payload
    return b"KWRUN\x1a\r\n\1\0\0\0\xc5KWC" + struct.pack("<I", zlib.crc32(chunk)) + chunk


@pytest.mark.parametrize(("kept", "lines"), [(None, [(7, 70), (3, 30)]), (100, [(None, 100)])])
def test_a_recordings_line_table_charges_inlined_code_to_its_caller(tmp_path, kept, lines):
    cubin = (FIXTURES / "explain/lines.cubin").read_bytes()[:kept]
    (tmp_path / "run").write_bytes(kwrun_with(cubin, {0x20: 30, 0xA0: 70}))
    (kernel,) = report("explain", tmp_path / "run")["kernels"]
    assert [(at["line"] or None, at["samples"]) for at in kernel["lines"]] == lines


KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL(start, end, deviceId, globalPid, demangledName)"


@pytest.mark.parametrize(("why", "start", "is_fault"), [(2, 0, True), (1, 0, False), (2, 60_000_000, False)])
def test_page_faults_are_migrations_during_the_kernel(tmp_path, why, start, is_fault):
    pages = [(start + 100_000 * n, start + 100_000 * n + 80_000, 0, 1, 2**18, 11, why) for n in range(500)]
    copies = "CUPTI_ACTIVITY_KIND_MEMCPY(start, end, deviceId, globalPid, bytes, copyKind, migrationCause)"
    w.database(
        tmp_path / "a",
        {"StringIds(id, value)": [(1, "k")], KERNELS: [(0, 50_000_000, 0, 1, 1)], copies: pages},
    )
    (kernel,) = report("explain", tmp_path / "a")["kernels"]
    assert (kernel["verdict"]["cause"] == "page-faults") == is_fault
    assert kernel["numbers"].get("migration_ns") == (40_000_000 if is_fault else None)


@pytest.mark.parametrize(("second_gpu", "busy"), [(1, [500, 500]), (0, [1000])])
def test_each_process_calls_its_own_gpu_device_0(tmp_path, second_gpu, busy):
    tables = {
        "StringIds(id, value)": [(1, "k")],
        KERNELS: [(100 * n, 100 * n + 100, 0, (100 + n % 2) << 24, 1) for n in range(10)],
        "TARGET_INFO_CUDA_DEVICE(gpuId, cudaId, pid)": [(0, 0, 100), (second_gpu, 0, 101)],
    }
    w.database(tmp_path / "a", tables)
    assert [device["busy_ns"] for device in report("explain", tmp_path / "a")["timeline"]["devices"]] == busy


def amd_kernel(tmp_path, arch, counters):
    header = ["Dispatch_Id", "Agent_Id", "Kernel_Name", "Counter_Name", "Counter_Value"]
    (tmp_path / "counter_collection.csv").write_text(
        as_csv([header, *([1, 2, "k", *each] for each in counters.items())])
    )
    (tmp_path / "agent_info.csv").write_text(f"Logical_Node_Id,Agent_Type,Cu_Count,Name\n2,GPU,256,{arch}\n")
    return report("explain", tmp_path)["kernels"][0]


@pytest.mark.parametrize(
    ("arch", "lacks"),
    [("", "MemUnitBusy"), ("gfx942", "MemUnitBusy"), ("gfx950", "FETCH_SIZE"), ("gfx1100", "VALUBusy")],
)
def test_the_suggested_amd_counters_exist_and_are_not_suggested_twice(tmp_path, arch, lacks):
    command = amd_kernel(tmp_path, arch, {"SQ_WAVES": 4})["verdict"]["collect"]
    counters = command.split("--pmc ")[1].split(" --")[0].split()
    assert lacks not in counters
    assert amd_kernel(tmp_path, arch, dict.fromkeys(counters, 1))["verdict"]["collect"] != command


def test_mi350_reads_are_counted_whole(tmp_path):
    counters = {
        "TCC_EA0_RDREQ_sum": 1000,
        "TCC_EA0_RDREQ_32B_sum": 0,
        "TCC_BUBBLE_sum": 0,
        "FETCH_SIZE": 62.5,
    }
    assert "dram_bytes" not in amd_kernel(tmp_path, "gfx950", counters)["numbers"]
    counters["TCC_EA0_RDREQ_128B_sum"] = 1000
    assert amd_kernel(tmp_path, "gfx950", counters)["numbers"]["dram_bytes"] == 128_000


def stats_table(*rows):
    widths = [max(len(row[i]) for row in rows) for i in range(len(rows[0]))]
    lines = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "".join(" " + "  ".join(map(str.rjust, line, widths)) + "\n" for line in lines) + "\n"


def test_a_summary_by_launch_shape_gives_the_shapes():
    text = stats_table(
        ["Time (%)", "Total Time (ns)", "Instances", "GridXYZ", "BlockXYZ", "Name"],
        ["60.0", "600,000", "2", "10000    4   25", "16   16    1", "conv(float *)"],
        ["40.0", "400,000", "1", "1    1    1", "1    1    1", "conv(float *)"],
    )
    wide, lone = report("explain", "-", input=text)["kernels"]
    assert (wide["grid"], wide["block"], wide["duration_ns"]) == ([10000, 4, 25], [16, 16, 1], 300_000)
    assert lone["verdict"]["cause"] == "small-grid" and lone["verdict"]["speedup"][0] == 1


@pytest.mark.parametrize(
    ("moves", "others", "is_fault"), [("4,000", 0, True), ("64", 0, False), ("4,000", 1, False)]
)
def test_a_summary_shows_page_faults_if_one_kernel_must_have_taken_them(moves, others, is_fault):
    moved = "[CUDA Unified Memory memcpy HtoD]"
    kernels = [
        ["Time (%)", "Total Time (ns)", "Instances", "Name"],
        ["50.0" if others else "100.0", "60,000,000", "1", "inc"],
    ]
    text = (
        stats_table(*kernels, *[["50.0", "59,000,000", "1", "dec"]] * others)
        + stats_table(
            ["Time (%)", "Total Time (ns)", "Count", "Operation"], ["100.0", "40,000,000", moves, moved]
        )
        + stats_table(["Total (MB)", "Count", "Operation"], ["134.218", moves, moved])
    )
    assert (verdict_of(text)["cause"] == "page-faults") == is_fault


def test_blocks_of_one_thread_need_no_count_of_waves():
    text = as_text({"sm__throughput.avg.pct_of_peak_sustained_elapsed": 95}).replace(
        "x(256, 1, 1)", "x(1, 1, 1)"
    )
    assert verdict_of(text)["cause"] == "small-blocks"


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('==PROF== Profiling "render": 0%\n==ERROR== LaunchFailed\n', "the kernel failed"),
        ("==7== Profiling result:\n GPU activities:  100.00%  1.0ms  1  add(int)\n", "nvprof"),
        ("Name    Self CPU %    Self CPU\naten::mm    9.0%    1.0ms\n", "export_chrome_trace"),
    ],
)
def test_what_is_not_read_is_named(text, says):
    assert says in run("explain", "-", input=text, status=2).stderr
