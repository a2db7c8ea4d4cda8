"""Times `kernwright explain` on a small report, and on a large PyTorch trace beside `json.load`.

    python3 bench/explain.py --report REPORT.ncu-rep

The trace is made here, with the events and the layout that PyTorch writes for each operator.
`json.load` needs about five times the trace's size in memory.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

PROGRAM = os.environ.get("KERNWRIGHT_PROGRAM", str(Path(__file__).parent.parent / "build/bin/kernwright"))

HEADER = """{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "computeMinor": 0, "numSms": 132}],
  "traceEvents": [
"""
OPERATOR = """  {
    "ph": "X", "cat": "cpu_op", "name": "aten::add", "pid": 4242, "tid": 4242,
    "ts": %(time)d.125, "dur": 9.250,
    "args": {
      "External id": %(id)d, "Record function id": 0, "Sequence number": %(id)d, "Fwd thread id": 0,
      "Ev Idx": %(id)d
    }
  },
  {
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 4242, "tid": 4242,
    "ts": %(time)d.500, "dur": 4.125,
    "args": {
      "External id": %(id)d, "cbid": 211, "correlation": %(id)d
    }
  },
  {
    "ph": "s", "id": %(id)d, "pid": 4242, "tid": 4242, "ts": %(time)d.500,
    "cat": "ac2g", "name": "ac2g"
  },
  {
    "ph": "X", "cat": "kernel", "name": "%(name)s", "pid": 0, "tid": 7,
    "ts": %(start)d.750, "dur": 12.500,
    "args": {
      "External id": %(id)d, "queued": 0, "device": 0, "context": 1, "stream": 7, "correlation": %(id)d,
      "registers per thread": 32, "shared memory": 0, "blocks per SM": 31.030304, "warps per SM": 124.121216,
      "grid": [4096, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %%": 100
    }
  },
  {
    "ph": "f", "id": %(id)d, "pid": 0, "tid": 7, "ts": %(start)d.750,
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  },
"""
FOOTER = '  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 0}\n]}\n'
KERNEL = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{0}<float>, "
    "std::array<char*, 3ul> >(int, at::native::Functor{0}<float>, std::array<char*, 3ul>)"
)


@dataclass
class Cost:
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: bytes


def measure(*command: str) -> Cost:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000, output)


def write_trace(path: Path, size: int) -> int:
    names = [KERNEL.format(number) for number in range(200)]
    launches = 0
    with path.open("w") as file:
        written = file.write(HEADER)
        while written < size:
            launches += 1
            now = 5_000_000_000_000 + 15 * launches
            written += file.write(
                OPERATOR % {"id": launches, "time": now, "start": now + 6, "name": names[launches % 200]}
            )
        file.write(FOOTER)
    return launches


def time_report(report: Path) -> None:
    costs = [measure(PROGRAM, "explain", str(report)) for _ in range(31)]
    wall, cpu = median(cost.wall_s for cost in costs), median(cost.cpu_s for cost in costs)
    print(
        f"report of {report.stat().st_size / 1000:.0f} KB: {wall * 1000:.1f} ms, {cpu * 1000:.1f} ms of CPU"
    )


def time_trace(megabytes: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.json"
        launches = write_trace(trace, megabytes * 10**6)
        ours = measure(PROGRAM, "explain", str(trace), "--format=json")
        assert json.loads(ours.output)["kernel_time_ns"] == launches * 12_500
        # It exits at once, so that freeing the objects is not counted against it.
        load = "import json, os, sys; trace = json.load(open(sys.argv[1])); os._exit(0)"
        python = measure(sys.executable, "-c", load, str(trace))
    print(f"trace of {megabytes} MB, {launches:,} launches:")
    for name, cost in [("kernwright explain", ours), ("json.load", python)]:
        print(f"  {name:20}{cost.wall_s:6.2f} s{cost.cpu_s:7.2f} s of CPU{cost.peak_mb:7.0f} MB")
    print(f"  json.load takes {python.cpu_s / ours.cpu_s:.1f} times the CPU time")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--report", type=Path, help="an Nsight Compute report")
    parser.add_argument("--trace-mb", type=int, default=1000, help="0 leaves the trace out")
    arguments = parser.parse_args()
    if arguments.report:
        time_report(arguments.report)
    if arguments.trace_mb:
        time_trace(arguments.trace_mb)


if __name__ == "__main__":
    main()
