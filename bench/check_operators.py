"""How many of a repository's Ascend C operators `check` decides, and in how much CPU time.

    python3 bench/check_operators.py FOLDER [FLAG…]

Every folder under FOLDER with an op_host and an op_kernel is checked with `--run-host`, which runs its code.
One that gets no verdict is checked again if check_operator_shapes.toml has its shapes, and is counted apart.
KERNWRIGHT names the program, JOBS how many run at once, and DRAW how many operators are drawn at random.
"""

from __future__ import annotations

import collections
import json
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import tomllib

PROGRAM = os.environ.get("KERNWRIGHT", Path(__file__).resolve().parent.parent / "build/bin/kernwright")
JOBS = int(os.environ.get("JOBS", "1"))
CPU_SECONDS_FOR_A_PROCESS = 40
SHAPES = tomllib.loads(Path(__file__).with_name("check_operator_shapes.toml").read_text())
LIBRARIES = re.compile(r"catlass|\bHccl|\bshmem|\bpto::", re.IGNORECASE)
REGISTERS = re.compile(r"MicroAPI|RegTensor|__simt_vf__")


@dataclass
class Outcome:
    verdict: str
    reasons: list[str]
    seconds: float


def is_in_scope(folder: Path) -> bool:
    """Whether it has code for A2, and that keeps to Ascend C's own API."""
    if "tests" in folder.parts:
        return False
    for file in (folder / "op_kernel").rglob("*"):
        if file.is_file() and not re.search("arch35|regbase|_apt", str(file.relative_to(folder))):
            text = file.read_text(errors="replace")
            if LIBRARIES.search(text) or REGISTERS.search(text):
                return False
    host = "".join(file.read_text(errors="replace") for file in (folder / "op_host").rglob("*.cpp"))
    if '"ascend950"' in host and not re.search("ascend910b|ascend910_93", host):
        return False
    return any("_apt" not in file.name for file in (folder / "op_kernel").glob("*.cpp"))


def check(folder: Path, flags: list[str]) -> Outcome:
    command = [str(PROGRAM), "check", str(folder), "--run-host", "--format=json", *flags]
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        child = subprocess.Popen(
            ["prlimit", f"--cpu={CPU_SECONDS_FOR_A_PROCESS}", *command], stdout=out, stderr=errors
        )
        _, child.returncode, usage = os.wait4(child.pid, 0)
        out.seek(0)
        errors.seek(0)
        text, complaint = out.read(), errors.readline().decode(errors="replace").strip()
    seconds = usage.ru_utime + usage.ru_stime
    if not text:
        return Outcome("refused", [complaint or "it ran out of time"], seconds)
    report = json.loads(text)
    if report["findings"]:
        faults = [
            f"{each['location']['file']}:{each['location']['line']}: {each['severity']}: {each['message']}; "
            + each["evidence"][-1]["text"]
            for each in report["findings"]
        ]
        return Outcome("faulty", faults, seconds)
    reasons = [f"{each['what']}: {each['why']}" for each in report["skipped"][:2]]
    return Outcome("not proved" if reasons else "clean", reasons or [report["summary"]], seconds)


def given_flags(folder: Path) -> list[str]:
    path = str(folder.resolve())
    given: dict[str, str] = next((each for end, each in SHAPES.items() if path.endswith(end)), {})
    return [f"--shape={each}" for each in given.get("shapes", "").split()] + [
        f"--set={each}" for each in given.get("values", "").split()
    ]


def show(name: str, outcome: Outcome) -> None:
    print(f"{name}: {outcome.verdict}, {outcome.seconds:.1f} s", *outcome.reasons, sep="\n    ", flush=True)


def main() -> None:
    folders = sorted(
        each.parent for each in Path(sys.argv[1]).rglob("op_kernel") if (each.parent / "op_host").is_dir()
    )
    in_scope = list(filter(is_in_scope, folders))
    print(f"{len(folders)} operators, {len(in_scope)} in scope")
    if "DRAW" in os.environ:
        in_scope = random.Random(0).sample(in_scope, int(os.environ["DRAW"]))
    with_shapes: collections.Counter[str] = collections.Counter()
    verdicts: collections.Counter[str] = collections.Counter()
    seconds = []
    with ThreadPoolExecutor(JOBS) as pool:
        outcomes = pool.map(lambda folder: check(folder, sys.argv[2:]), in_scope)
        for folder, outcome in zip(in_scope, outcomes, strict=True):
            verdicts[outcome.verdict] += 1
            if outcome.verdict != "refused":
                seconds.append(outcome.seconds)
            show(folder.name, outcome)
            if outcome.verdict not in ("clean", "faulty") and (flags := given_flags(folder)):
                second = check(folder, sys.argv[2:] + flags)
                with_shapes[second.verdict] += 1
                show(f"{folder.name}, with shapes", second)
    print(f"{dict(verdicts)}; of the undecided, with shapes: {dict(with_shapes)}")
    if seconds:
        print(f"median of those that were read: {statistics.median(seconds):.1f} s of CPU")


if __name__ == "__main__":
    main()
