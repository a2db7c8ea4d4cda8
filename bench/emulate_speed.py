#!/usr/bin/env python3
"""Instructions a second under `emulate`, beside tinygrad's emulator if TINYGRAD names its source tree.

Both run the same code object, and their results are compared. Starting up and compiling are left out.
"""

import argparse
import importlib
import os
import random
import resource
import shutil
import struct
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "tests"))
import gfx942  # noqa: E402

WORDS = 512 * 512
BLOCK = (256, 1, 1)
# Enough for some 30 million instructions.
BLOCKS = {"gemm": 900, "reduction": 50_000, "stencil": 150_000, "sort": 6_000}
PEERS_SHARE = 100
REPEATS = 3


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def emulate(code: Path, name: str, source: bytes, blocks: int, clock: Any) -> tuple[bytes, int, float]:
    """The result, the instructions and the least time."""
    times = []
    for _ in range(REPEATS):
        start = clock()
        (result,), report = gfx942.run_launches(code, [gfx942.Launch(name, source, 4 * WORDS, BLOCK, blocks)])
        times.append(clock() - start)
    return result, report["kernels"][0]["instructions"], min(times)


def our_rate(code: Path, name: str, source: bytes, cores: list[int]) -> float:
    os.sched_setaffinity(0, cores)
    clock = children_seconds if len(cores) == 1 else time.perf_counter
    _, few, short = emulate(code, name, source, 1, clock)
    _, many, long = emulate(code, name, source, BLOCKS[name] * len(cores), clock)
    return (many - few) / (long - short)


def peers_rate(code: Path, name: str, source: bytes) -> float:
    tinygrad = importlib.import_module("run_on_tinygrad")
    blocks = BLOCKS[name] // PEERS_SHARE
    expected, instructions, _ = emulate(code, name, source, blocks, time.perf_counter)
    loaded = tinygrad.load(code)
    tinygrad.run(loaded, name, source, 4 * WORDS, BLOCK, blocks)
    start = time.process_time()
    result = tinygrad.run(loaded, name, source, 4 * WORDS, BLOCK, blocks)
    seconds = time.process_time() - start
    if result != expected:
        print(f"tinygrad's result for {name} differs from ours", file=sys.stderr)
    return instructions / seconds


def bytes_for_each_device_byte(code: Path, source: bytes) -> float:
    """The peak memory that one more byte of a written allocation costs."""
    sizes, peaks = (128 << 20, 384 << 20), []
    for size in sizes:
        gfx942.run_launches(code, [gfx942.Launch("stencil", source, size, BLOCK)])
        peaks.append(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10)
    # The program also keeps a copy on the host.
    return (peaks[1] - peaks[0]) / (sizes[1] - sizes[0]) - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--code", type=Path, help="emulate_kernels.hip, already compiled as NAME.gfx942.hsaco"
    )
    parser.add_argument("--cores", type=int, nargs="+", default=[1, os.cpu_count()])
    options = parser.parse_args()
    usable = sorted(os.sched_getaffinity(0))
    generator = random.Random(1)
    source = struct.pack(f"<{WORDS}f", *(generator.randrange(256) for _ in range(WORDS)))

    print(
        "| Million instructions a second |",
        " | ".join(f"{n} cores" for n in options.cores),
        "| tinygrad | Ratio |",
    )
    print("|---|" + "--:|" * (len(options.cores) + 2))
    with tempfile.TemporaryDirectory() as folder:
        code = options.code or gfx942.compile_hip(
            Path(shutil.copy(HERE / "emulate_kernels.hip", folder)), "-O3"
        )
        for name in BLOCKS:
            rates = [our_rate(code, name, source, usable[:count]) for count in options.cores]
            peer = peers_rate(code, name, source) if "TINYGRAD" in os.environ else None
            cells = [f"{rate / 1e6:.1f}" for rate in rates]
            cells += [f"{peer / 1e6:.2f}", f"{rates[0] / peer:.0f}"] if peer else ["not run", ""]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)
        print(f"\nA byte of device memory costs {bytes_for_each_device_byte(code, source):.2f} bytes.")


if __name__ == "__main__":
    main()
