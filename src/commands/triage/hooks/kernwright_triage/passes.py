"""Records the IR around every pass.

TileLang calls each pass from Python, so wrapping `Pass.__call__` sees them all, in any thread and
under any PassContext. "enter" and the input are on disk before the pass starts: after a crash, the
"enter" with no "leave" names the pass.
"""

from __future__ import annotations

import functools
import itertools
import json
import os
import sys
from _thread import _local
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from . import events, faults, imports

_PASS_MODULES = ("tilelang.transform", "tilelang.*.transform", "tilelang.analysis", "tvm.*.transform")
_numbers = itertools.count(1)


class _ThreadState(_local):
    recording: Recording | None = None
    in_lowering = False
    in_pass = False
    # The pass that was made last, and the Python expression that makes it again.
    made: tuple[object, str, str | None] | None = None


state = _ThreadState()
skipped_pass: str | None = None  # set by an experiment


def literal(value: Any) -> str:
    """Python source for an argument of a pass. Raises ValueError when there is none."""
    if value is None or isinstance(value, (bool, int, float)):
        return repr(value)
    if isinstance(value, str):
        return repr(str(value))
    if type(value).__name__ == "Target":
        return f"tvm.target.Target({plain(value.export())!r})"
    raise ValueError(type(value).__name__)


def plain(value: Any) -> Any:
    """A TVM value as one that JSON can hold."""
    if hasattr(value, "items"):
        return {str(getattr(key, "value", key)): plain(item) for key, item in value.items()}
    if value is None or isinstance(value, (bool, int, float)):
        return value
    if isinstance(value, str):
        return str(value)
    if hasattr(value, "value"):
        return bool(value.value) if getattr(value, "dtype", "") == "bool" else plain(value.value)
    if hasattr(value, "__len__"):
        return [plain(item) for item in value]
    return str(value)


def caller() -> dict[str, object]:
    """The innermost line of the user's own code."""
    frame: Any = sys._getframe()
    while frame is not None:
        package = frame.f_globals.get("__name__", "").split(".")[0]
        if package not in ("tilelang", "tvm", "tvm_ffi", "contextlib", __package__):
            return {"file": frame.f_code.co_filename, "line": frame.f_lineno}
        frame = frame.f_back
    return {}


def kernel_files() -> list[str]:
    """The user's files that may hold a kernel: those that have imported TileLang's language."""
    language = sys.modules.get("tilelang.language")
    spaces = [vars(module) for module in list(sys.modules.values()) if type(module) is ModuleType]
    frame: Any = sys._getframe()
    while frame is not None:
        spaces.append(frame.f_globals)
        frame = frame.f_back
    return sorted(
        {
            os.path.abspath(space["__file__"])
            for space in spaces
            if space.get("T") is language
            and space.get("__file__")
            and not space.get("__name__", "").startswith("tilelang.")
        }
    )


def current_gpu() -> str:
    """The one that the script is using, as CUDA_VISIBLE_DEVICES would name it. This starts no CUDA."""
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    index = cuda.current_device() if cuda and getattr(cuda, "_initialized", False) is True else 0
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    return str(index) if visible is None else "".join(visible.split(",")[index : index + 1]) or "-1"


class Recording:
    """One kernel's way through the compiler."""

    def __init__(self, **call: object) -> None:
        self.id = f"{os.getpid()}-{next(_numbers)}"
        self.steps = 0
        self.output: Any = None
        self._call = call
        self._serialised = ""
        self._text = ""
        self._files: dict[str, str] = {}

    def emit(self, event: str, **fields: object) -> None:
        events.emit(event, lowering=self.id, **fields)

    def begin(self, name: str) -> None:
        tvm = sys.modules["tvm"]
        context = tvm.transform.PassContext.current()
        target = tvm.target.Target.current(allow_none=True)
        self.emit(
            "lowering",
            kernel=name,
            opt_level=int(context.opt_level),
            config={key: json.dumps(value) for key, value in plain(context.config).items()},
            disabled_passes=plain(context.disabled_pass),
            current_target=None if target is None else literal(target),
            gpu=current_gpu(),
            kernel_files=kernel_files(),
            **caller(),
            **self._call,
        )

    def snapshot(self, module: Any, label: str) -> dict[str, str]:
        """Saves the module, unless it is as it was. Serialising is far cheaper than printing."""
        stem = f"ir/{self.id}/{self.steps:02}-{label.replace('/', '_')}"
        serialised = self._serialised + "?"
        files = {}
        try:
            serialised = sys.modules["tvm"].ir.save_json(module)
            if serialised == self._serialised:
                return self._files
            files["json"] = events.save(f"{stem}.json", serialised)
        except Exception:
            pass  # some nodes have no serial form; the report then offers no replay
        with events.attempt("printing the IR"):
            text = module.script() + "\n"
            unchanged = text == self._text and "text" in self._files
            files["text"] = self._files["text"] if unchanged else events.save(f"{stem}.tir", text)
            self._text = text
        self._serialised, self._files = serialised, files
        return files

    def enter(self, a_pass: Any, module: Any) -> str:
        name, expression = str(a_pass.info.name), None
        if state.made is not None and state.made[0] is a_pass:
            _, maker, expression = state.made
            name = name if "." in name else maker  # passes written in Python are all "pass_fn"
        before = self._files if module is self.output else self.snapshot(module, "input")
        self.steps += 1
        self.emit("enter", name=name, expression=expression, before=before)
        return name

    def leave(self, name: str, module: Any) -> None:
        self.output = module
        # Said first, so that a crash while printing is not laid at the door of the pass.
        self.emit("leave")
        self.emit("output", after=self.snapshot(module, name))


def kernel_name(program: Any) -> str:
    if hasattr(program, "get_global_vars"):
        return ", ".join(sorted(str(name.name_hint) for name in program.get_global_vars()))
    return str(program.attrs["global_symbol"])


def _recording_for(module: Any) -> Recording:
    """Outside `lower`, passes belong together for as long as each takes the last one's output."""
    if state.recording is None or not (state.in_lowering or module is state.recording.output):
        state.recording = Recording()
        state.recording.begin(kernel_name(module))
    return state.recording


def _hook_pass_call(transform: Any) -> None:
    run = transform.Pass.__call__

    @functools.wraps(run)
    def call(a_pass: Any, module: Any) -> Any:
        recording = None
        if not state.in_pass:
            with events.attempt("recording a pass"):
                name = _recording_for(module).enter(a_pass, module)
                recording = state.recording
        if recording is None:
            return run(a_pass, module)
        state.in_pass = True
        try:
            result = module if name == skipped_pass else run(a_pass, module)
        except Exception as error:
            faults.tag(error, lowering=recording.id, step=recording.steps)
            recording.emit("throw", step=recording.steps, **faults.describe(error))
            raise
        finally:
            state.in_pass = False
        with events.attempt("recording a pass"):
            recording.leave(name, result)
        return result

    transform.Pass.__call__ = call


def _remembering(module_name: str, name: str, make: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(make)
    def remember(*args: Any, **kwargs: Any) -> Any:
        made = make(*args, **kwargs)
        try:
            words = [*map(literal, args), *(f"{key}={literal(v)}" for key, v in kwargs.items())]
            state.made = (made, name, f"{module_name}.{name}({', '.join(words)})")
        except Exception:
            state.made = (made, name, None)
        return made

    return remember


def _hook_pass_makers(module: Any) -> None:
    """A pass cannot be saved, but the call that made it can be written into a reproducer."""
    for name, value in list(vars(module).items()):
        if isinstance(value, FunctionType) and name[0].isupper():
            setattr(module, name, _remembering(module.__name__, name, value))


def install() -> None:
    imports.after("tvm.ir.transform", _hook_pass_call)
    for pattern in _PASS_MODULES:
        imports.after(pattern, _hook_pass_makers)
