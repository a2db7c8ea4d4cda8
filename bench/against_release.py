"""Runs the workloads of the other benchmarks under an earlier program and this one, in turns.

    python3 bench/against_release.py OLD_PROGRAM --sources FOLDER --library FILE --report FILE.ncu-rep

Taking turns spreads a busy machine's noise over both. Each figure is the least CPU time of its runs.
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
from pathlib import Path

from check import KERNEL, PROGRAM
from explain import write_trace
from port_speed import gather, measure


def compare(name: str, programs: list[str], words: list[str | Path], repeats: int, output: Path) -> None:
    costs: list[list[tuple[float, float]]] = [[] for _ in programs]
    for _ in range(repeats):
        for program, runs in zip(programs, costs):
            runs.append(measure([program, *words]))
            shutil.rmtree(output, ignore_errors=True)
    (old, old_mib), (new, new_mib) = map(min, costs)
    print(
        f"{name:36}{old:8.4f} s{new:8.4f} s{new / old:7.2f}{old_mib:7.0f} MiB{new_mib:5.0f} MiB", flush=True
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("--sources", type=Path, action="append", default=[], help="a CUDA tree to port")
    parser.add_argument("--library", type=Path, action="append", default=[], help="a binary to inspect")
    parser.add_argument("--report", type=Path, action="append", default=[], help="a profile to explain")
    parser.add_argument("--trace-mb", type=int, default=200)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="the start of a workload's name")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        tree, trace, output = (Path(scratch, name) for name in ["tree", "trace.json", "out"])
        workloads: dict[str, list[str | Path]] = {}
        if gather(options.sources, ["cu", "cuh", "h", "hpp", "cpp", "c"], tree):
            workloads["port"] = ["port", tree, "-o", output, "-j1", "--verify=scan"]
        for library in options.library:
            workloads[f"inspect {library.name}"] = ["inspect", library, "--format=json"]
        for report in options.report:
            workloads[f"explain {report.suffix}"] = ["explain", report]
        write_trace(trace, options.trace_mb * 10**6)
        workloads[f"explain a trace of {options.trace_mb} MB"] = ["explain", trace, "--format=json"]
        check = ["check", f"{KERNEL}.ascendc.cpp", "--tir", f"{KERNEL}.tir", "--set"]
        for keys in [4096, 40960]:
            workloads[f"check {keys:,} keys"] = [*check, f"keys={keys}"]

        print(f"{'':36}{'old':>10}{'new':>10}{'ratio':>7}{'old peak':>11}{'new':>9}")
        for name, words in workloads.items():
            if name.startswith(options.only):
                compare(name, [options.old, PROGRAM], words, options.repeats, output)


if __name__ == "__main__":
    main()
