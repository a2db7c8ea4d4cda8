"""Marks where each kernel's lowering begins and ends, and says which TileLang is doing it."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from . import events, faults, imports, passes
from .passes import state

_PHASES = {
    "device_codegen": "code generation",
    "device_codegen_without_compile": "code generation",
    "host_codegen": "host code generation",
}


def _describe_call(function: Callable[..., Any], args: Any, kwargs: Any) -> dict[str, object]:
    import inspect

    given = inspect.signature(function).bind(*args, **kwargs).arguments
    target = given["context"].target if "context" in given else given.get("target", "auto")
    if type(target).__name__ == "Target":
        source, name = passes.literal(target), f"{target.kind.name} {target.attrs.get('arch', '')}"
    else:
        source, name = repr(target), target
    return {
        "target": str(name).strip(),
        "target_source": source,
        "platform": given.get("platform"),
    }


def _recorded(lower: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(lower)
    def record(*args: Any, **kwargs: Any) -> Any:
        recording = None
        if not state.in_lowering and not state.in_pass:
            with events.attempt("recording a lowering"):
                started = passes.Recording(**_describe_call(lower, args, kwargs))
                started.begin(passes.kernel_name(args[0] if args else kwargs["func_or_mod"]))
                recording = started
        if recording is None:
            return lower(*args, **kwargs)
        state.recording, state.in_lowering = recording, True
        try:
            artifact = lower(*args, **kwargs)
        except Exception as error:
            faults.tag(error, lowering=recording.id)
            recording.emit("abandoned", **faults.describe(error))
            raise
        finally:
            state.recording, state.in_lowering = None, False
        with events.attempt("saving the generated source"):
            name = events.save(f"ir/{recording.id}/kernel.cpp", str(artifact.kernel_source))
            recording.emit("lowered", source=name)
        return artifact

    return record


def _phase(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def announce(*args: Any, **kwargs: Any) -> Any:
        if state.recording is not None:
            state.recording.emit("phase", name=name)
        return function(*args, **kwargs)

    return announce


def _hook_engine(engine: Any) -> None:
    for name in ("lower", "lower_with_context"):
        if hasattr(engine, name):
            setattr(engine, name, _recorded(getattr(engine, name)))
    for name, phase in _PHASES.items():
        if hasattr(engine, name):
            setattr(engine, name, _phase(phase, getattr(engine, name)))


def is_ascend_fork(tilelang: Any) -> bool:
    """Version numbers do not tell the fork from the mainline; its passes do."""
    return hasattr(getattr(tilelang, "transform", None), "CombineCV")


def announce_tilelang(tilelang: Any) -> None:
    with open("/proc/self/maps", encoding="utf-8", errors="replace") as maps:
        paths = {line[line.index(" /") + 1 :].rstrip("\n") for line in maps if " /" in line}
    ours = ("libtilelang", "libtvm")
    events.emit(
        "tilelang",
        fork=is_ascend_fork(tilelang),
        version=getattr(tilelang, "__version__", None),
        package=os.path.dirname(os.path.abspath(tilelang.__file__)),
        libraries=sorted(path for path in paths if os.path.basename(path).startswith(ours)),
        templates=os.environ.get("TL_TEMPLATE_PATH"),  # TileLang sets it, unless the user has
        script=getattr(sys.modules.get("__main__"), "__file__", None),
    )


def _assume_npu(target: Any) -> None:
    """The fork turns its own storage reuse off only where it finds an NPU."""
    target.check_npu_availability = lambda: True


def install() -> None:
    imports.after("tilelang.engine.lower", _hook_engine)
    imports.after("tilelang", announce_tilelang)
    if events.option("ASSUME_NPU"):
        imports.after("tilelang.utils.target", _assume_npu)
