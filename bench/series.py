"""Sets the verdicts of `explain` against what the authors of public optimisation series did next, and gained.

    python3 bench/series.py FOLDER

The "held-out" steps have had their first try, whose result is in docs/benchmarks.md.

FOLDER holds a clone of each repository in series.tsv, as OWNER/NAME. The gain is the ratio of the two
profiles' kernel times. The cures are model-labelled; `a|b` means that the author made both changes at once.
"""

from __future__ import annotations

import argparse
import csv
import json
import os
import subprocess
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROGRAM = os.environ.get("KERNWRIGHT_PROGRAM", str(HERE.parent / "build/bin/kernwright"))
LARGE_GAIN = 1.9
GAIN_PAST_A_ROOF = 1.5


def verdict_before(folder: Path, step: dict[str, str]) -> Any:
    """A profile that is refused counts as one without a verdict."""
    show = ["git", "-C", str(folder / step["repository"]), "show", f"{step['commit']}:{step['before']}"]
    profile = subprocess.run(show, capture_output=True, check=True).stdout
    command = [PROGRAM, "explain", "-", "--format=json", "--kernel", step["kernel_before"]]
    result = subprocess.run(command, input=profile, capture_output=True, check=False)
    if result.returncode != 0:
        print(result.stderr.decode().strip())
        return {"cause": "insufficient-data", "speedup": None}
    return json.loads(result.stdout)["kernels"][0]["verdict"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", choices=["tuned", "held-out"], help="only these steps")
    arguments = parser.parse_args()
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    with (HERE / "series.tsv").open() as file:
        steps = [row for row in csv.DictReader(file, delimiter="\t") if arguments.set in (None, row["set"])]
    for step in steps:
        verdict, gain = verdict_before(arguments.folder, step), float(step["gain"])
        cause = verdict["cause"]
        low, high = verdict["speedup"] or (0, 0)
        print(f"{step['repository']:46} {step['cure']:28} {gain:6.2f}  {cause:18} {low}-{high}")
        tally = tallies[step["set"]]
        tally["steps"] += 1
        tally["verdicts"] += cause != "insufficient-data"
        tally["named the cure"] += cause in step["cure"].split("|")
        tally["large gains"] += gain >= LARGE_GAIN
        tally["of those in range"] += gain >= LARGE_GAIN and low <= gain <= high <= 3 * low
        tally["false roofs"] += cause.endswith("-roof") and gain >= GAIN_PAST_A_ROOF
    for name, tally in tallies.items():
        print(f"{name}: " + ", ".join(f"{count} {what}" for what, count in tally.items()))


if __name__ == "__main__":
    main()
