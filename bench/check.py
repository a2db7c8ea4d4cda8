"""Times `kernwright check` on pipelined attention with 24 blocks, at three lengths ten times apart.

    python3 bench/check.py

The targets are under a second for 4,096 keys, and time near linear in the iterations.
"""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = os.environ.get("KERNWRIGHT_PROGRAM", str(ROOT / "build/bin/kernwright"))
KERNEL = ROOT / "tests/fixtures/check/generated/attention"
KEYS_PER_ITERATION = 64
REPEATS = 3


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(iterations: int) -> tuple[float, int]:
    command = [
        PROGRAM,
        "check",
        f"{KERNEL}.ascendc.cpp",
        "--tir",
        f"{KERNEL}.tir",
        "--strict",
        "--format",
        "json",
    ]
    command += ["--set", f"keys={iterations * KEYS_PER_ITERATION}"]
    times = []
    for _ in range(REPEATS):
        start = cpu_seconds()
        output = subprocess.run(command, check=True, capture_output=True).stdout
        times.append(cpu_seconds() - start)
    return min(times), json.loads(output)["kernels"][0]["instructions"]


def main() -> int:
    print("iterations  instructions  CPU seconds")
    times = []
    for iterations in (64, 640, 6400):
        seconds, instructions = measure(iterations)
        times.append(seconds)
        print(f"{iterations:10,}  {instructions:12,}  {seconds:11.3f}")
    growth = [later / earlier for earlier, later in zip(times, times[1:])]
    print("ten times the iterations takes", " and ".join(f"{ratio:.1f}" for ratio in growth), "times as long")
    return 0 if times[0] < 1 and max(growth) < 15 else 1


if __name__ == "__main__":
    sys.exit(main())
