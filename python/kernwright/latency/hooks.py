"""Optional `extern "C" void start_tracing()` and `stop_tracing()`, which bracket the timed loop."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Callable
from typing import NamedTuple

from kernwright._program import KernwrightError
from kernwright.latency.plan import Plan


class Hooks(NamedTuple):
    start: Callable[[], object]
    stop: Callable[[], object]
    origin: str


def _hooks_in(path: str | None, origin: str) -> Hooks:
    library = ctypes.CDLL(path)
    return Hooks(library.start_tracing, library.stop_tracing, origin)


def find_hooks(plan: Plan) -> Hooks:
    if chosen := plan.trace_library:
        try:
            return _hooks_in(os.path.abspath(chosen) if os.path.exists(chosen) else chosen, chosen)
        except (OSError, AttributeError) as error:
            raise KernwrightError(f"--trace-lib: {error}") from error
    for path in (None, plan.default_trace_library):
        try:
            return _hooks_in(path, path or "a preloaded library")
        except (OSError, AttributeError):
            continue
    return Hooks(lambda: None, lambda: None, "")
