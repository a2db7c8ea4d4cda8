"""Times healthy TileLang compiles with and without `kernwright triage`, and compares what they generate.

Usage: triage.py PROGRAM PYTHON SCRIPT [ROUNDS]. SCRIPT writes its generated source to its one argument.
"""

from __future__ import annotations

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median


def cost(command: list[str], cache: Path) -> tuple[float, float]:
    """Seconds of processor time, over every process, and on the clock."""

    def processor_seconds() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    used, start = processor_seconds(), time.perf_counter()
    subprocess.run(
        command, env={**os.environ, "TILELANG_CACHE_DIR": str(cache)}, capture_output=True, check=True
    )
    return processor_seconds() - used, time.perf_counter() - start


def main() -> int:
    program, python, script, *rest = sys.argv[1:]
    plain, watched = [], []
    for _ in range(int(rest[0]) if rest else 3):
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            plain.append(cost([python, script, f"{folder}/plain"], folder / "cache"))
            watched.append(cost([program, "triage", "--", python, script, f"{folder}/watched"], folder))
            if (folder / "plain").read_bytes() != (folder / "watched").read_bytes():
                print("the generated source differs under triage; see whether two plain runs agree")
    ratios = []
    for column, label in enumerate(("processor", "clock")):
        alone, ours = (median(run[column] for run in runs) for runs in (plain, watched))
        ratios.append(ours / alone)
        print(f"{label:9}  plain {alone:6.2f} s  under triage {ours:6.2f} s  {ratios[-1]:.2f}x")
    return int(ratios[0] > 3)


if __name__ == "__main__":
    sys.exit(main())
