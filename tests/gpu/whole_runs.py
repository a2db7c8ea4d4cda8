"""Checks the headline of `profile` on whole programs, on an NVIDIA GPU. Needs nvcc, PyTorch and JAX.

Usage: whole_runs.py [--keep FOLDER] [SET_OR_PROGRAM…]

Each folder of programs/ is a set, in which a comment `NAME: CAUSE` marks each planted line. A program
is run under `profile`, and again without, to time its cure.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from check import HERE, PROGRAM


def planted():
    for source in sorted((HERE / "programs").glob("*/in_*.*")):
        for number, text in enumerate(source.read_text().splitlines(), 1):
            if mark := re.search(r"  (?:#|//) (\w+): ([a-z-]+)$", text):
                yield mark[1], mark[2], source, number


def output(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    if result.returncode != 0:
        print(command, result.stderr[-600:])
    return result.stdout


def build(source):
    keep_frames = "-Xcompiler=-fno-optimize-sibling-calls"  # a step's last call would have no line of its own
    subprocess.run(
        ["nvcc", "-O3", "-g", keep_frames, "-arch=native", source, "-o", source.parent.name], check=True
    )


def judge(name, cause, source, line):
    """Whether the cause, the line and the range are right."""
    is_python = source.suffix == ".py"
    command = (
        [sys.executable, source, name] if is_python else ["flock", "turn", f"./{source.parent.name}", name]
    )
    with ThreadPoolExecutor() as pool:
        timing = pool.submit(output, *command, "time")
        report = output(PROGRAM, "profile", "--format=json", "-o", f"{name}.kwrun", *command)
    Path(f"{name}.json").write_text(report)
    Path(f"{name}.gain").write_text(timing.result())
    gain = float(timing.result() or "nan")
    headline = json.loads(report or "{}").get("headline", {})
    low, high = headline.get("speedup") or (0, 0)
    found = (headline.get("location") or {}).get("line")
    print(
        f"{name:16} {headline.get('cause')!s:16} line {found} for {line}, "
        f"predicted {low:.2f} to {high:.2f}, measured {gain:.2f}",
        flush=True,
    )
    is_right = headline.get("cause") == cause
    return is_right, is_right and found == line, low <= gain <= high <= 3.001 * low


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path)
    parser.add_argument("programs", nargs="*")
    options = parser.parse_args()
    chosen = [
        each
        for each in planted()
        if not options.programs or {each[0], each[2].parent.name} & set(options.programs)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        os.chdir(folder)
        os.environ["TURN_FILE"] = str(Path("turn").resolve())
        os.environ["PYTHONPATH"] = str(HERE / "programs")
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        with ThreadPoolExecutor(len(chosen)) as pool:
            list(pool.map(build, {source for _, _, source, _ in chosen if source.suffix == ".cu"}))
            results = list(pool.map(lambda each: judge(*each), chosen))
    causes, lines, ranges = map(sum, zip(*results))
    print(f"of {len(results)}: {causes} causes, {lines} with their lines, {ranges} ranges")
    return 0 if causes >= len(results) * 5 // 6 else 1


if __name__ == "__main__":
    sys.exit(main())
