"""Holds `kernwright latency` and its Python twin against bare launch loops. Needs an NVIDIA GPU and CuPy.

Run it with python/ on PYTHONPATH. The two sides take turns, and a figure is the median of the rounds.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter_ns

from kernwright._program import program
from kernwright.latency.__main__ import ask_for_plan, take_samples

BARE_SOURCE = Path(__file__).with_name("bare_launch_loop.cu")


def flags(iterations: int, kernel: int, sync_each: int) -> list[str]:
    return ["-i", str(iterations), "-k", str(kernel), *["-s"] * sync_each]


def ours_in_cxx(*case: int) -> float:
    output = subprocess.check_output([program(), "latency", *flags(*case), "--api=runtime", "--format=json"])
    return float(json.loads(output)["mean_ns"])


def bare_in_cxx(binary: Path, *case: int) -> float:
    return float(subprocess.check_output([binary, *map(str, case)]))


def ours_in_python(iterations: int, kernel: int, sync_each: int) -> float:
    samples = take_samples("cupy", ask_for_plan(flags(iterations, kernel, sync_each)))
    batches = samples["measurements"][sync_each]["batches"]
    return float(sum(batch["nanoseconds"] for batch in batches) / iterations)


def bare_in_python(iterations: int, kernel: int, sync_each: int) -> float:
    import cupy
    import numpy

    source = BARE_SOURCE.read_text()
    kernels = source[source.index("__device__") : source.index("int main")]
    launch = cupy.RawKernel(f'extern "C" {{\n{kernels}}}', ["empty", "heavy_args"][kernel])
    arguments = (*map(numpy.uint32, range(1, 9)), *[numpy.float32(0.1)] * 8) if kernel else ()
    synchronize = cupy.cuda.runtime.deviceSynchronize
    for count in (1000, iterations):
        start = perf_counter_ns()
        for _ in range(count):
            launch((1,), (1,), arguments)
            if sync_each:
                synchronize()
        synchronize()
    return (perf_counter_ns() - start) / iterations


def compare(
    name: str, ours: Callable[..., float], bare: Callable[..., float], args: argparse.Namespace
) -> None:
    for kernel, sync_each in itertools.product((0, 1), (0, 1)):
        case = (args.iter, kernel, sync_each)
        our_times, bare_times = zip(*((ours(*case), bare(*case)) for _ in range(args.rounds)))
        our_ns, bare_ns = median(our_times), median(bare_times)
        print(
            f"| {name} | {['empty', 'heavy_args'][kernel]} | {['once', 'each'][sync_each]} "
            f"| {our_ns / 1000:.3f} | {bare_ns / 1000:.3f} | {our_ns / bare_ns - 1:+.1%} "
            f"| {min(bare_times) / 1000:.3f} to {max(bare_times) / 1000:.3f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iter", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--bare", type=Path, help="bare_launch_loop.cu, already built")
    args = parser.parse_args()

    # Moving between cores changes a launch's cost by more than the difference that is looked for.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    with tempfile.TemporaryDirectory() as folder:
        binary = args.bare.resolve() if args.bare else Path(folder, "bare")
        if not args.bare:
            subprocess.run(
                ["nvcc", "-O2", "-arch=native", "-cudart=shared", BARE_SOURCE, "-o", binary], check=True
            )
        print("| From | Kernel | Sync | Ours (µs) | Bare (µs) | Difference | Bare, over the rounds |")
        print("|---|---|---|---|---|---|---|")
        compare("C++", ours_in_cxx, partial(bare_in_cxx, binary), args)
        compare("Python", ours_in_python, bare_in_python, args)


if __name__ == "__main__":
    main()
