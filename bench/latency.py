"""Holds `kernwright latency` and its Python twin against bare launch loops. Needs an NVIDIA GPU and CuPy.

Run it with python/ on PYTHONPATH. A round is the bare loop, ours, and the bare loop again, in one process.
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
from statistics import mean, median
from time import perf_counter_ns

from kernwright._program import program
from kernwright.latency.__main__ import ask_for_plan, take_samples

BARE_SOURCE = Path(__file__).with_name("bare_launch_loop.cu")


def flags(iterations: int, kernel: int, sync_each: int) -> list[str]:
    return ["-i", str(iterations), "-k", str(kernel), *["-s"] * sync_each]


def both_in_cxx(bare_library: Path, *case: int) -> tuple[float, float]:
    result = subprocess.run(
        [program(), "latency", *flags(*case), "--api=runtime", "--format=json", "--trace-lib", bare_library],
        env={**os.environ, "BARE_LOOP": " ".join(map(str, case))},
        capture_output=True,
        check=True,
    )
    return json.loads(result.stdout)["mean_ns"], mean(map(float, result.stderr.split()))


def ours_in_python(iterations: int, kernel: int, sync_each: int) -> float:
    samples = take_samples("cupy", ask_for_plan(flags(iterations, kernel, sync_each)))
    batches = samples["measurements"][sync_each]["batches"]
    return float(sum(batch["nanoseconds"] for batch in batches) / iterations)


def bare_in_python(iterations: int, kernel: int, sync_each: int) -> float:
    import cupy
    import numpy

    source = BARE_SOURCE.read_text()
    kernels = source[source.index("__device__") : source.index("static void")]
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


def both_in_python(*case: int) -> tuple[float, float]:
    before = bare_in_python(*case)
    return ours_in_python(*case), mean([before, bare_in_python(*case)])


def compare(name: str, both: Callable[..., tuple[float, float]], iterations: int, rounds: int) -> None:
    for kernel, sync_each in itertools.product((0, 1), (0, 1)):
        pairs = [both(iterations, kernel, sync_each) for _ in range(rounds)]
        our_ns, bare_ns = map(median, zip(*pairs))
        differences = [ours / bare - 1 for ours, bare in pairs]
        print(
            f"| {name} | {['empty', 'heavy_args'][kernel]} | {['once', 'each'][sync_each]} "
            f"| {our_ns / 1000:.2f} | {bare_ns / 1000:.2f} | {median(differences):+.1%} "
            f"| {min(differences):+.1%} to {max(differences):+.1%} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--iter", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--bare", type=Path, help="bare_launch_loop.cu, already built")
    parser.add_argument("--no-python", action="store_true")
    args = parser.parse_args()

    # Moving between cores changes a launch's cost by more than the difference that is looked for.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-2:])
    with tempfile.TemporaryDirectory() as folder:
        library = args.bare.resolve() if args.bare else Path(folder, "bare.so")
        if not args.bare:
            options = "-O2 -arch=native -cudart=shared -shared -Xcompiler=-fPIC".split()
            subprocess.run(["nvcc", *options, BARE_SOURCE, "-o", library], check=True)
        print("| From | Kernel | Sync | Ours (µs) | Bare (µs) | Difference | Over the rounds |")
        print("|---|---|---|---|---|---|---|")
        compare("C++", partial(both_in_cxx, library), args.iter, args.rounds)
        if not args.no_python:
            compare("Python", both_in_python, args.iter, args.rounds)


if __name__ == "__main__":
    main()
