"""Public profiles, held against what a few independent lines compute from them."""

import csv
import gzip
import json
import sqlite3
import textwrap
from collections import Counter
from contextlib import closing
from decimal import Decimal

import pytest
from harness import report, run, shared

RTX3090 = [
    "rtx3090_2022.4_gemm_pair.ncu-rep",
    "rtx3090.ncu-repz",
    "rtx3090_raw_base.csv",
    "rtx3090_de_DE_details.csv",
    "rtx3090_utf16_crlf_details.txt",
]


def sample(name):
    return shared(f"data/profiles/{name}")


def rows_of(name):
    with sample(name).open(newline="") as file:
        return list(csv.DictReader(file))


def assert_totals(name, launches):
    """`launches` are (kernel, nanoseconds). Times are rounded to a nanosecond as they are read."""
    expected, found = Counter(), Counter()
    for kernel, time in launches:
        expected[kernel] += (int(2 * time) + 1) // 2
    explained = report("explain", sample(name))
    for kernel in explained["kernels"]:
        found[kernel["symbol"]] += kernel["total_ns"]
    assert found == expected
    assert (explained["launches"], explained["kernel_time_ns"]) == (len(launches), expected.total())
    assert explained["kernels"][0]["symbol"] == expected.most_common(1)[0][0]
    return explained


def test_every_file_reads_and_fits_80_columns():
    files = [file for file in sample("").iterdir() if file.name != "SOURCES.tsv"]
    assert len(files) >= 23
    for file in files:
        assert report("explain", file)["kernels"], file
        lines = run("explain", file, "--details", env={"COLUMNS": 80}).stdout.splitlines()
        assert [line for line in lines if len(line) > 80 and "PROGRAM" not in line] == [], file


@pytest.mark.parametrize("name", RTX3090)
def test_five_forms_of_one_report_agree(name):
    slow, fast = report("explain", sample(name))["kernels"]
    assert (slow["verdict"]["cause"], fast["verdict"]["cause"]) == ("uncoalesced", "redundant-loads")
    assert slow["duration_ns"] == pytest.approx(9_846_176, rel=0.002)
    assert fast["duration_ns"] == pytest.approx(1_201_696, rel=0.002)
    assert slow["numbers"]["sectors_per_load"] == pytest.approx(16.5, abs=0.05)
    reference = report("explain", sample(RTX3090[0]))["kernels"][0]
    assert slow["verdict"]["speedup"] == pytest.approx(reference["verdict"]["speedup"], rel=0.01)
    low, high = slow["verdict"]["speedup"]
    assert low < 8.19 < high

    (pair,) = report("compare", sample(name))["pairs"]
    assert pair["speedup"] == pytest.approx(8.19, abs=0.005 if name in RTX3090[:3] else 0.02)
    assert pair["changes"][0]["key"] == "sector_waste_factor"
    assert pair["bottleneck_moved"]


@pytest.mark.parametrize("name", ["nsys_python_nvtx.sqlite", "nsys_2025.5.sqlite"])
def test_nsys_totals(name):
    query = "select value, end - start from CUPTI_ACTIVITY_KIND_KERNEL join StringIds on demangledName = id"
    with closing(sqlite3.connect(f"file:{sample(name)}?immutable=1", uri=True)) as database:
        explained = assert_totals(name, database.execute(query).fetchall())
    if "nvtx" in name:
        assert (explained["launches"], explained["kernel_time_ns"]) == (3689, 1_131_742_684)


def events_of(name, category):
    trace = json.loads(gzip.decompress(sample(name).read_bytes()), parse_float=Decimal)
    return [event for event in trace["traceEvents"] if event.get("cat") == category]


@pytest.mark.parametrize("name", ["kineto_alexnet.json.gz", "kineto_mi250.json.gz"])
def test_pytorch_totals(name):
    assert_totals(name, [(event["name"], event["dur"] * 1000) for event in events_of(name, "kernel")])


def test_pytorch_counters_have_no_times():
    name = "kineto_cupti_counters.json.gz"
    kernels = report("explain", sample(name))["kernels"]
    expected = Counter(event["name"] for event in events_of(name, "cuda_profiler_range"))
    assert {kernel["symbol"]: kernel["launches"] for kernel in kernels} == expected
    assert {kernel["duration_ns"] for kernel in kernels} == {None}


def test_rocprof_totals():
    name = "rocprofv3_kernel_trace.csv"
    assert_totals(
        name, [(r["Kernel_Name"], int(r["End_Timestamp"]) - int(r["Start_Timestamp"])) for r in rows_of(name)]
    )


def test_rocprof_counters():
    name = "rocprofv3_counter_collection.csv"
    kernels = report("explain", sample(name), "--metrics=SQ_WAVES")["kernels"]
    assert {k["symbol"]: k["launches"] for k in kernels} == Counter(
        row["Kernel_Name"] for row in rows_of(name)
    )
    assert {k["metrics"]["SQ_WAVES"]["value"] for k in kernels} == {
        float(r["Counter_Value"]) for r in rows_of(name)
    }


def test_timestamps_that_a_spreadsheet_rounded_give_no_duration():
    name = "rocprof_compute_mi300x_pmc_perf.csv"
    explained = report("explain", sample(name))
    (kernel,) = explained["kernels"]
    assert (kernel["launches"], kernel["duration_ns"]) == (len(rows_of(name)), None)
    assert kernel["numbers"]["dram_bytes"] == pytest.approx(
        2 * 8 * 2**20, rel=0.01
    )  # 2^20 doubles, in and out
    assert any("rounded" in skipped["why"] for skipped in explained["skipped"])


def test_ascend_operator_summary():
    name = "ascend_op_summary.csv"
    assert_totals(name, [(row["Op Name"], Decimal(row["Task Duration(us)"]) * 1000) for row in rows_of(name)])


def test_ascend_busiest_pipes():
    name = "ascend_kernel_details.csv"
    rows = rows_of(name)
    explained = assert_totals(name, [(row["Name"], Decimal(row["Duration(us)"]) * 1000) for row in rows])
    for kernel in explained["kernels"]:
        ratios = Counter()
        for row in rows:
            if (row["Name"], int(row["Block Dim"])) == (kernel["name"], kernel["grid"][0]):
                ratios.update({column: float(row[column]) for column in row if column.endswith("_ratio")})
        pipe = ratios.most_common(1)[0][0].split("_")[1]
        assert kernel["busiest_unit"] == {"mac": "cube", "vec": "vector"}.get(pipe, pipe)


@pytest.mark.parametrize("width", [40, 60, 72, 79, 80, 100, 119, 120, 132])
def test_wrapped_text_gives_the_same_verdicts(width):
    lines = sample(RTX3090[-1]).read_text("utf-16").splitlines()
    pieces = [line[at : at + width] for line in lines for at in range(0, len(line) or 1, width)]
    whole, wrapped = (report("explain", "-", input="\n".join(each) + "\n") for each in (lines, pieces))
    assert [each["verdict"] for each in wrapped["kernels"]] == [each["verdict"] for each in whole["kernels"]]
    assert wrapped["skipped"] == whole["skipped"]


def test_text_that_was_wrapped_between_words_gets_a_warning():
    lines = sample(RTX3090[-1]).read_text("utf-16").splitlines()
    explained = report("explain", "-", input="".join(textwrap.fill(line, 80) + "\n" for line in lines))
    assert any("is broken in two" in finding["message"] for finding in explained["findings"])
