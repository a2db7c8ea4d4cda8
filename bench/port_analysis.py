#!/usr/bin/env python3
"""What a port with its analysis costs, beside compiling the result: medians of CPU seconds."""

from __future__ import annotations

import argparse
import os
import resource
import statistics
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DEPS = Path(os.environ.get("KERNWRIGHT_DEPS", Path.home() / ".cache/kernwright"))
HIPCXX = os.environ.get("HIPCXX", str(DEPS / "rocm/bin/hipcc"))
PROGRAM = os.environ.get("KERNWRIGHT_PROGRAM", str(ROOT / "build/bin/kernwright"))


def seconds(command: list[str | Path], cache: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    environment = {**os.environ, "HIPCXX": HIPCXX, "KERNWRIGHT_DEPS": cache}
    subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure(unit: Path) -> tuple[float, float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out")
        port: list[str | Path] = [PROGRAM, "port", unit, "-o", out]
        first, second = seconds(port, scratch), seconds(port, scratch)
        build: list[str | Path] = [
            HIPCXX,
            "-w",
            "-O3",
            "-I",
            out,
            "-c",
            out / unit.name,
            "-o",
            out / "unit.o",
        ]
        return seconds(build, scratch), first, second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("units", metavar="FILE.cu", type=Path, nargs="+")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print("| Unit | Compile | First port | Second port |\n|---|--:|--:|--:|")
    for unit in options.units:
        build, first, second = map(statistics.median, zip(*(measure(unit) for _ in range(options.runs))))
        shares = " | ".join(f"{port:.2f} s ({port / build:.0%})" for port in (first, second))
        print(f"| {unit.parent.name}/{unit.name} | {build:.2f} s | {shares} |", flush=True)


if __name__ == "__main__":
    main()
