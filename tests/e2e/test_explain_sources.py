"""One run, as each profiler saves it, gives the same kernels and times."""

import functools
import gzip
import os
import re

import pytest
import trace_writers as w
from harness import report, rules, run
from profile_writers import as_csv, ncu_details_csv, ncu_text, nsys_export

TRACES = {
    "rocpd": w.rocpd,
    "rocprof json": w.rocprof_json,
    "ascend database": w.ascend_database,
    "ascend trace": w.ascend_trace,
    "xplane": w.xplane,
    "nsys trace": w.nsys_trace,
    "nsys trace csv": functools.partial(w.nsys_trace, layout=as_csv),
}
SUMMARIES = {
    "rocprof stats": w.rocprof_stats,
    "nsys summary": w.nsys_summary,
    "nsys summary csv": functools.partial(w.nsys_summary, layout=as_csv),
}
FOLDERS = {"rocprof folder": w.rocprof_folder, "ascend folder": w.ascend_folder}
ALL = TRACES | SUMMARIES | FOLDERS
EXPECTED = {name: (5, 5 * time) for name, time in w.DURATIONS.items()}


def totals(explained):
    return {kernel["name"]: (kernel["launches"], kernel["total_ns"]) for kernel in explained["kernels"]}


@pytest.mark.parametrize("form", ALL)
def test_every_form_gives_the_same_run(tmp_path, form):
    ALL[form](tmp_path / "profile", 10)
    explained = report("explain", tmp_path / "profile")
    assert totals(explained) == EXPECTED and "secret" not in str(explained)
    assert [entry["what"] for entry in explained["skipped"] if "cause" not in entry["what"]] == []
    if form not in SUMMARIES:
        (device,), (copy,) = explained["timeline"]["devices"], explained["timeline"]["copies"]
        assert (device["busy_ns"], copy["total_ns"]) == (5 * sum(w.DURATIONS.values()) + 8000, 8000)


@pytest.mark.parametrize("form", TRACES | SUMMARIES)
def test_gzipped_and_cut_short(tmp_path, form):
    ALL[form](tmp_path / "whole", 10)
    whole = (tmp_path / "whole").read_bytes()
    (tmp_path / "packed").write_bytes(gzip.compress(whole))
    assert totals(report("explain", tmp_path / "packed")) == EXPECTED
    (tmp_path / "cut").write_bytes(whole[: -4200 if whole.startswith(b"SQLite") else -len(whole) // 9])
    result = run("explain", tmp_path / "cut", status=(0, 2))
    assert re.search("truncated|lack cells", result.stdout + result.stderr)


def test_a_summary_as_a_spreadsheet_saved_it(tmp_path):
    def moved(rows):
        return as_csv([row[::-1] for row in [*rows, [100, 6_450_000, 10, 0, "Total"]]])

    w.nsys_summary(tmp_path / "nsys.csv", 10, moved)
    w.rocprof_stats(tmp_path / "rocprof.csv", 10)
    with (tmp_path / "rocprof.csv").open("a") as file:
        file.write("Total,10,6450000,,100\n")
    assert [totals(report("explain", path)) for path in tmp_path.iterdir()] == [EXPECTED] * 2


@pytest.mark.parametrize("after", ["", "\nTime (%),Total Time (ns),Num Calls,Name\n100.0,500,2,cudaMemcpy\n"])
def test_a_long_list_of_launches_is_read_whole(tmp_path, after):
    w.nsys_trace_csv(tmp_path / "trace", 70_000)
    assert (tmp_path / "trace").stat().st_size > 8 << 20
    with (tmp_path / "trace").open("a") as file:
        file.write(after)
    explained = report("explain", tmp_path / "trace")
    assert (explained["launches"], explained["kernel_time_ns"]) == (
        70_000,
        35_000 * sum(w.DURATIONS.values()),
    )


def test_a_folders_files_named_one_by_one_count_once(tmp_path):
    w.rocprof_folder(tmp_path / "out", 10)
    explained = report("explain", *(tmp_path / "out" / "host").iterdir())
    assert totals(explained) == EXPECTED and explained["devices"][0]["arch"] == "gfx942"


def test_counters_of_several_passes_describe_one_run(tmp_path):
    for number, counters in enumerate([{"VALUBusy": 90}, {"VALUUtilization": 25}]):
        (tmp_path / f"pmc_{number}").mkdir()
        w.rocpd(tmp_path / f"pmc_{number}" / "9_results.db", 10, counters)
    explained = report("explain", tmp_path)
    numbers = explained["kernels"][0]["numbers"]
    assert (totals(explained), numbers["fp32_busy_pct"], numbers["active_lanes"]) == (EXPECTED, 90, 16)


def test_tables_with_no_kernels_say_so(tmp_path):
    (tmp_path / "hip").write_text("Name,Calls,TotalDurationNs\nhipMemcpy,2,500\n")
    assert "no kernels" in run("explain", tmp_path / "hip", status=2).stderr
    (tmp_path / "api").write_text("Time (%),Total Time (ns),Num Calls,Name\n100.0,500,2,cudaMemcpy\n")
    assert "no table of kernels" in run("explain", tmp_path / "api", status=2).stderr


@pytest.mark.parametrize("text", [ncu_text(), ncu_details_csv()], ids=["text", "csv"])
@pytest.mark.parametrize(
    "line",
    [
        *["2025-01-31 10:00:00,123 - INFO - {}\n", "[2025-01-31 10:00:00] {}\n", "10:00:00.123 {}\n"],
        *["Jan 31 10:00:00 node7 ncu[42]: {}\n", "[   12.345678] {}\n", "1738317600.123456 {}\n"],
        *["{}\n\n", "{}\r\r\n", "[10:00:00] {}\n[10:00:00] \n"],
    ],
)
def test_logged_and_double_spaced_text(text, line):
    logged = "".join(line.format(each) for each in text.splitlines())
    assert report("explain", "-", input=logged) == report("explain", "-", input=text)


@pytest.fixture
def nsys(tmp_path):
    """A stand-in that takes only the arguments that Nsight Systems documents for an export."""
    export = nsys_export(tmp_path / "made", [("k", 0, 500)])
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "nsys").write_text(
        '#!/bin/sh\n[ "$1 $2 $3 $4 $#" = "export --type sqlite --output 6" ] || exit 9\n'
        'grep -q new "$6" && { echo "Report was created in a newer version"; exit 1; }\n'
        f'cp "{export}" "$5"\n'
    )
    (tmp_path / "bin" / "nsys").chmod(0o755)
    for name in ("reports", "tmp"):
        (tmp_path / name).mkdir()
    return {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}", "TMPDIR": tmp_path / "tmp"}


def test_an_nsys_rep_is_exported_out_of_the_way(tmp_path, nsys):
    path = tmp_path / "reports" / "-a b.nsys-rep"
    path.write_bytes(b"NVIDIA Tegra Profiler Report 1.\n")
    assert totals(report("explain", path, env=nsys)) == {"k": (1, 500)}
    assert (list(path.parent.iterdir()), list(nsys["TMPDIR"].iterdir())) == ([path], [])
    path.write_bytes(b"NVIDIA Tegra Profiler Report new")
    assert re.search("status 1.*newer version", run("explain", path, env=nsys, status=2).stderr)


def test_a_report_beside_its_export_counts_once(tmp_path, nsys):
    (tmp_path / "reports" / "a.nsys-rep").write_bytes(b"NVIDIA Tegra Profiler Report 1.\n")
    nsys_export(tmp_path / "reports" / "a.sqlite", [("k", 0, 500)])
    explained = report("explain", tmp_path / "reports", env=nsys)
    assert explained["launches"] == 1 and "explain.remark" not in rules(explained)
