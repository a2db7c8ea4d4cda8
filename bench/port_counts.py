"""Counts what a CUDA or HIP program executes on an emulated gfx942, and models its hot loops."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROGRAM = Path(os.environ.get("KERNWRIGHT_PROGRAM", ROOT / "build/bin/kernwright"))
# The environment in which `kernwright setup`'s compiler leaves its pass out, as any other compiler does.
WITHOUT_PASS = {"KERNWRIGHT_OPTIMIZER": ""}
# A port avoids three faults of the compiler. Plain HIP is built as usual, so the ratios include that cost.
AS_PORT = [
    "-Xclang=-no-enable-noundef-analysis",
    "-mllvm=-amdgpu-sdwa-peephole=0",
    "-mllvm=-amdgpu-max-memory-clause=1",
]
AS_PLAIN_HIP = [
    "-Xclang=-enable-noundef-analysis",
    "-mllvm=-amdgpu-sdwa-peephole=1",
    "-mllvm=-amdgpu-max-memory-clause=15",
]


class Counts(NamedTuple):
    instructions: int
    matrix_instructions: int
    cycles: float  # Of one round of the hot loop, by llvm-mca.
    scratch_bytes: int


def call(*command: str | Path, env: dict[str, str] | None = None) -> str:
    """Status 1 only says that there are findings."""
    done = subprocess.run(
        command, env={**os.environ, **(env or {})}, capture_output=True, text=True, check=False
    )
    if done.returncode not in (0, 1) or (done.returncode == 1 and "kernwright" not in Path(command[0]).name):
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
    return done.stdout


def base_name(symbol: str) -> str:
    mangled = re.match(r"_Z(\d+)(.*)", symbol)
    return mangled[2][: int(mangled[1])] if mangled else re.split(r"[<(]", symbol)[0].split()[-1]


def measure(
    folder: Path,
    unit: str,
    env: dict[str, str] | None = None,
    arguments: Sequence[str] = (),
    is_port: bool = True,
) -> tuple[dict[str, Counts], Path, str]:
    """Builds one unit of a port, and runs it. Gives each kernel's counts, the program and its output."""
    check = ["port", str(folder / unit), "--verify", "--format=json"]
    check += [] if is_port else [f"--hip-flag={flag}" for flag in AS_PLAIN_HIP]
    modelled: dict[str, Any] = json.loads(call(PROGRAM, *check, env=env))
    program, report = folder / Path(unit).stem, folder / "emulated.json"
    flags = ["-std=c++17", "-O3", "-w", "--offload-arch=gfx942", "-fno-strict-aliasing", "-fno-strict-return"]
    flags += AS_PORT if is_port else AS_PLAIN_HIP
    call(modelled["compiler"], *flags, "-I", folder, "-x", "hip", folder / unit, "-o", program, env=env)
    output = call(PROGRAM, "emulate", "--format=json", "--report", report, "--", program, *arguments)
    emulated = json.loads(report.read_text())
    for finding in emulated["findings"]:
        print(f"{unit}: {finding['rule']}: {finding['message']}", file=sys.stderr)
    loops = {base_name(each["kernel"]): each for each in modelled["speed"]}
    counts = {
        name: Counts(
            each["instructions"],
            each["matrix_instructions"],
            loops[name]["modelled_cycles"],
            loops[name]["scratch_bytes"],
        )
        for each in emulated["kernels"]
        if (name := base_name(each["name"])) in loops
    }
    return counts, program, output
