"""Times `kernwright nvcc -c` beside the HIP compiler alone, which is given a finished port of the same unit.

Times are CPU seconds of all the processes, and the least of several runs. The target is a ratio of 1.5.
Each run defines a new macro, so the cache of analyses never answers. The first two units of a build also
precompile HIP's runtime header, for one pass each, so they are timed apart from the later ones.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import tempfile
import uuid
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ["attention/main.cu", "histogram/histogram.cu", "tutorial/rms_norm.cu"]


def cpu_seconds(command: list[str | Path], folder: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "units", nargs="*", type=Path, default=[ROOT / "examples" / unit for unit in EXAMPLES]
    )
    parser.add_argument("--program", type=Path, default=ROOT / "build/bin/kernwright")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--hipcc", type=Path, default=Path.home() / ".cache/kernwright/rocm/bin/hipcc")
    options = parser.parse_args()
    program = options.program.resolve()

    print("| Unit | HIP compiler | As a build's first unit | As its second | As a later one |")
    print("|---|--:|--:|--:|--:|")
    for unit in map(Path.resolve, options.units):
        with tempfile.TemporaryDirectory() as folder:
            cpu_seconds([program, "port", unit, "-o", "port"], folder)
            flags = ["-O3", "-fno-strict-aliasing", "-fno-strict-return", "--offload-arch=gfx942", "-Iport"]
            runs = []
            for _ in range(options.repeats):
                # A macro that starts with _ may change the system's headers, so they are precompiled anew.
                nvcc = [program, "nvcc", "-O3", "-c", unit, f"-D_BUILD_{uuid.uuid4().hex}"]
                commands = [[options.hipcc, *flags, "-c", f"port/{unit.name}"]]
                commands += [[*nvcc, f"-DUNIT_{number}"] for number in range(3)]
                runs.append([cpu_seconds(command, folder) for command in commands])
        alone, *ours = map(min, zip(*runs, strict=True))
        ratios = " | ".join(f"{seconds / alone:.2f}" for seconds in ours)
        print(f"| {unit.parent.name}/{unit.name} | {alone:.2f} s | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
