"""Measures the time and memory that `kernwright explain` takes on a large file in each vendor's format.

    python3 bench/readers.py [--mb 1000] [FORMAT...]
    python3 bench/readers.py [--mb 1000] --package LIBRARY

The files are made by the writers that the tests use. They hold little but kernels, so they have more
launches for their size than real files do. With --package, `inspect` reads a Debian package whose one
file is the library, padded to that size.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from explain import PROGRAM, measure

TESTS = Path(__file__).resolve().parent.parent / "tests"
FORMATS = [
    "rocpd",
    "rocpd_kernels_only",
    "rocpd_counters",
    "rocprof_json",
    "ascend_database",
    "ascend_trace",
    "xplane",
    "nsys_trace_csv",
]
SAMPLE_LAUNCHES = 20_000
MEAN_NS = 645_000


def write(writer: str, path: Path, launches: int) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    path.unlink(missing_ok=True)
    call = (
        f"import pathlib, sys, trace_writers; trace_writers.{writer}(pathlib.Path(sys.argv[1]), {launches})"
    )
    subprocess.run([sys.executable, "-c", call, str(path)], cwd=TESTS, check=True)


def measure_package(library: Path, size: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.truncate(shutil.copyfile(library, folder / "lib.so"), max(size, library.stat().st_size))
        with tarfile.open(folder / "data.tar.gz", "w:gz", compresslevel=0) as archive:
            archive.add(folder / "lib.so", "lib.so")
        (folder / "debian-binary").write_text("2.0\n")
        subprocess.run(["ar", "rcS", "a.deb", "debian-binary", "data.tar.gz"], cwd=folder, check=True)
        cost = measure(PROGRAM, "inspect", str(folder / "a.deb"))
        megabytes = (folder / "a.deb").stat().st_size / 10**6
        print(f"{'package':20}{megabytes:.0f} MB{cost.cpu_s:7.2f} s of CPU{cost.peak_mb:7.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=FORMATS, help=", ".join(FORMATS))
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--package", type=Path, metavar="LIBRARY")
    arguments = parser.parse_args()
    if arguments.package:
        measure_package(arguments.package, arguments.mb * 10**6)
        return
    for writer in arguments.formats:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "profile"
            write(writer, path, SAMPLE_LAUNCHES)
            launches = 2 * (SAMPLE_LAUNCHES * arguments.mb * 10**6 // path.stat().st_size // 2)
            write(writer, path, launches)
            cost = measure(PROGRAM, "explain", str(path), "--format=json")
            assert json.loads(cost.output)["kernel_time_ns"] == launches * MEAN_NS
            size = f"{path.stat().st_size / 10**6:.0f} MB, {launches:,} launches"
            print(f"{writer:20}{size:32}{cost.cpu_s:7.2f} s of CPU{cost.peak_mb:7.0f} MB", flush=True)


if __name__ == "__main__":
    main()
