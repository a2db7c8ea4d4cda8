"""Port, inspect, profile and debug GPU and NPU kernels.

Each function runs the command of its name and returns the JSON report, with `exit_status` added. A keyword
is a long flag: `runs_on="sm_87"`, `strict=True`, a list for a flag that repeats, a dict for
NAME=VALUE pairs. A job that could not be done raises KernwrightError.
"""

import importlib

from kernwright._program import KernwrightError

# The first import of a subpackage binds its name here, so it must come before the function of that name.
importlib.import_module("kernwright.latency")

from kernwright._commands import (  # noqa: E402
    capture,
    check,
    compare,
    compare_binaries,
    doctor,
    emulate,
    explain,
    inspect,
    latency,
    port,
    profile,
    ptx,
    replay,
    rule,
    threads,
    triage,
)

__all__ = [
    "KernwrightError",
    "capture",
    "check",
    "compare",
    "compare_binaries",
    "doctor",
    "emulate",
    "explain",
    "inspect",
    "latency",
    "port",
    "profile",
    "ptx",
    "replay",
    "rule",
    "threads",
    "triage",
]
