from __future__ import annotations

import argparse
import dataclasses
import json
import subprocess
import sys
from typing import Any

from kernwright._program import KernwrightError, program
from kernwright.latency import loops
from kernwright.latency.backends import BACKENDS, Launcher
from kernwright.latency.hooks import find_hooks
from kernwright.latency.plan import Plan

BACKEND_HELP = f"""
Only in python -m kernwright.latency:
      --backend NAME        {", ".join(BACKENDS)}
                            (default pycuda if it is installed, else cupy)
"""


def split_flags(words: list[str]) -> tuple[str | None, list[str]]:
    """Our one flag, and the words for the program."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--backend", nargs="?", const="")
    ours, others = parser.parse_known_args(words)
    backend = {"pytorch": "torch"}.get(ours.backend, ours.backend)
    if backend is not None and backend not in BACKENDS:
        raise KernwrightError(f"--backend must be one of {', '.join(BACKENDS)}, not '{backend}'")
    if any(word.split("=")[0] == "--api" for word in others):
        raise KernwrightError("--api is for `kernwright latency`; here, use --backend")
    return backend, others


def ask_for_plan(words: list[str]) -> Plan:
    command = [str(program()), "latency", *words, "--plan", "--format", "json", "--report", "-"]
    result = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
    if result.returncode != 0:
        sys.stderr.write(result.stderr)
        sys.exit(2)
    if not result.stdout.startswith("{"):  # --help
        print(result.stdout + BACKEND_HELP, end="")
        sys.exit(0)
    plan = json.loads(result.stdout)["plan"]
    return Plan(**{field.name: plan[field.name] for field in dataclasses.fields(Plan)})


def open_backend(chosen: str | None, plan: Plan) -> tuple[str, Launcher]:
    reasons = []
    for name in [chosen] if chosen else ["pycuda", "cupy"]:
        try:
            return name, BACKENDS[name](plan)
        except ImportError as error:
            reasons.append(f"{name} does not load ({str(error).strip().splitlines()[0]})")
    raise KernwrightError(f"{' and '.join(reasons)}; install one, or choose another --backend")


def compare_backends(plan: Plan, samples: dict[str, Any]) -> None:
    for name in BACKENDS:
        try:
            _, launcher = open_backend(name, plan)
        except KernwrightError as error:
            samples["skipped"].append({"what": name, "why": str(error).split(";")[0]})
            continue
        loops.time_each(launcher, 1, 1)
        loops.warm_up(launcher, plan)
        batches = loops.time_batches(launcher, plan.detail_iterations, plan.sync_each, plan)
        samples["measurements"].append({"name": name, "batches": batches})


def take_samples(backend: str | None, plan: Plan) -> dict[str, Any]:
    hooks = find_hooks(plan)
    api, launcher = open_backend(backend, plan)
    samples = {
        "api": api,
        "method": launcher.method,
        "gpus": launcher.gpus,
        "driver": launcher.driver,
        "hooks": hooks.origin,
        "measurements": loops.measure(launcher, plan, hooks),
        "skipped": [],
    }
    if plan.all:
        compare_backends(plan, samples)
    return samples


def main() -> int:
    try:
        backend, words = split_flags(sys.argv[1:])
        samples = take_samples(backend, ask_for_plan(words))
    except KeyboardInterrupt:
        print("kernwright: interrupted", file=sys.stderr)
        return 130
    except Exception as error:  # every back end raises types of its own
        kind = "" if isinstance(error, KernwrightError) else f"{type(error).__name__}: "
        print(f"kernwright: error: {kind}{' '.join(str(error).split())}", file=sys.stderr)
        return 2
    command = [str(program()), "latency", *words, "--samples", "-"]
    return subprocess.run(command, input=json.dumps(samples).encode(), check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
