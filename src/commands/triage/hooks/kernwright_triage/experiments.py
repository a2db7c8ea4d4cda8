"""Lowers one saved kernel again and again, changing one thing each time.

TileLang is imported once, and each experiment runs in a forked child that is free to crash.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import os
import runpy
import signal
import sys
import traceback
from collections.abc import Callable
from typing import Any

from . import events, lowering, passes

_COMMON_SWITCHES = ("disable_vectorize", "disable_safe_memory_legalize")
_FORK_SWITCHES = (
    "ascend_auto_cv_combine",
    "ascend_auto_cross_core_sync",
    "ascend_memory_planning",
    "ascend_auto_sync",
)
_MAINLINE_SWITCHES = ("disable_warp_specialized", "disable_tma_lower", "disable_storage_rewrite")


def saved_module(kernel: dict[str, Any]) -> Any:
    with open(kernel["input"], encoding="utf-8") as file:
        return sys.modules["tvm"].ir.load_json(file.read())


def lower(kernel: dict[str, Any], changes: dict[str, bool], **arguments: object) -> Any:
    tilelang, tvm = sys.modules["tilelang"], sys.modules["tvm"]
    arguments["target"] = eval(kernel["target"], {"tvm": tvm})  # written by passes.literal
    if kernel["platform"]:
        arguments["platform"] = kernel["platform"]
    config = {**json.loads(kernel["config"]), **changes}
    current = kernel["current_target"]
    scope = eval(current, {"tvm": tvm}) if current else contextlib.nullcontext()
    with tvm.transform.PassContext(opt_level=kernel["opt_level"], config=config), scope:
        return tilelang.lower(saved_module(kernel), **arguments)


def _lower_without_pass(plan: dict[str, Any]) -> None:
    passes.skipped_pass = plan["pass"]
    lower(plan, {})


def _try(kind: str, change: str, seconds: int, action: Callable[[], object]) -> None:
    child = os.fork()
    if child == 0:
        signal.alarm(seconds)
        try:
            action()
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
            os._exit(1)
        os._exit(0)
    status = os.waitpid(child, 0)[1]
    ended_by = os.WTERMSIG(status) if os.WIFSIGNALED(status) else 0
    events.emit("experiment", kind=kind, change=change, child=child, ok=status == 0, signal=ended_by)


def main(plan_file: str) -> None:
    with open(plan_file, encoding="utf-8") as file:
        plan = json.load(file)
    sys.path.insert(0, os.path.dirname(plan["package"]))
    tilelang = importlib.import_module("tilelang")
    seconds = plan["seconds"]

    if plan["reproducer"]:
        replay = functools.partial(runpy.run_path, plan["reproducer"])
        _try("replay", f"{plan['pass']} alone, on the saved IR", seconds, replay)
    if not plan["target"]:
        return
    _try("control", "nothing changed", seconds, functools.partial(lower, plan, {}))
    own = _FORK_SWITCHES if lowering.is_ascend_fork(tilelang) else _MAINLINE_SWITCHES
    config = json.loads(plan["config"])
    for key in sorted(map(str, tilelang.tvm.transform.PassContext.list_configs())):
        if key.rpartition(".")[2] in own + _COMMON_SWITCHES:
            value = not config.get(key, False)
            _try("switch", f"{key}={value}", seconds, functools.partial(lower, plan, {key: value}))
    if plan["pass"]:
        without = functools.partial(_lower_without_pass, plan)
        _try("skip", f"without {plan['pass']}", seconds, without)
