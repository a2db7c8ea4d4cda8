"""Compiles saved kernels again, and runs them on the GPU, on tensors that are given as files.

TileLang's own compiler call and host code do the work, so the flags, the launches and the tensor maps are
those that the script gets. A kernel's outcome is written last: without one, its files mean nothing.
A launch that fails spoils CUDA for the whole process, so that ends there.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import experiments


@contextlib.contextmanager
def _passes_replaced_by(lowered: str) -> Iterator[None]:
    """Hands the code generator the IR that was examined. The passes need not make the same IR twice."""
    tvm = sys.modules["tvm"]
    run = tvm.transform.Pass.__call__
    saved = tvm.ir.load_json(Path(lowered).read_text(encoding="utf-8"))
    is_split = False

    def call(a_pass: Any, module: Any) -> Any:
        nonlocal is_split
        if str(a_pass.info.name).endswith(".Filter"):  # takes the host's half, or the device's
            is_split, module = True, saved
        return run(a_pass, module) if is_split else module

    tvm.transform.Pass.__call__ = call
    try:
        yield
    finally:
        tvm.transform.Pass.__call__ = run


def _compile(kernel: dict[str, Any]) -> Any:
    nvcc: Any = importlib.import_module("tilelang.contrib.nvcc")
    original = nvcc.compile_cuda
    given = []

    def compile_cuda(code: str, *args: Any, **kwargs: Any) -> Any:
        given.append(str(code).strip())
        return original(kernel["source_to_run"], *args, **kwargs)

    nvcc.compile_cuda = compile_cuda
    try:
        with _passes_replaced_by(kernel["lowered"]):
            artifact = experiments.lower(kernel, {}, enable_host_codegen=True, enable_device_compile=True)
    finally:
        nvcc.compile_cuda = original
    if given != [kernel["source"].strip()]:
        raise RuntimeError("the saved IR does not give nvcc the same source")
    return artifact


def _launch(executable: Any, function: Any, inputs: list[dict[str, Any]]) -> None:
    numpy, tvm = importlib.import_module("numpy"), sys.modules["tvm"]
    device = tvm.cuda(0)
    memories, arguments = {}, []
    for parameter, given in zip(function.params, inputs):
        if parameter in function.buffer_map:
            memory = tvm.runtime.tensor(numpy.fromfile(given["file"], numpy.uint8), device)
            memories[given["file"]] = memory
            arguments.append(memory._create_view(given["shape"], function.buffer_map[parameter].dtype))
        else:
            arguments.append(given["value"] if "float" in str(parameter.dtype) else int(given["value"]))
    executable(*arguments)
    device.sync()
    for file, memory in memories.items():
        memory.numpy().tofile(file + ".after")


def _run(kernel: dict[str, Any]) -> str:
    tvm = sys.modules["tvm"]
    executable = tvm.runtime.Executable(_compile(kernel).rt_mod)
    (function,) = experiments.saved_module(kernel).functions.values()
    tvm.runtime.empty((1,), "uint8", tvm.cuda(0))  # starts CUDA, without which the device has no name
    device = str(tvm.cuda(0).device_name)
    Path(kernel["launched"]).write_text(device, encoding="utf-8")
    for launch in kernel["launches"]:
        _launch(executable, function, launch["arguments"])
    return device


def main(plan_file: str) -> None:
    plan = json.loads(Path(plan_file).read_text(encoding="utf-8"))
    if plan["gpu"]:
        os.environ["CUDA_VISIBLE_DEVICES"] = plan["gpu"]
    sys.path.insert(0, os.path.dirname(plan["package"]))
    importlib.import_module("tilelang")
    for kernel in plan["kernels"]:
        try:
            outcome = {"device": _run(kernel)}
        except Exception as error:
            traceback.print_exc()
            lines = [line.strip() for line in str(error).splitlines() if line.strip()]
            words = next((line for line in lines if "error" in line.lower() and line[-1] != ":"), None)
            outcome = {"trouble": words or (lines[-1] if lines else type(error).__name__)}
        Path(kernel["outcome"]).write_text(json.dumps(outcome), encoding="utf-8")
        if "trouble" in outcome and os.path.exists(kernel["launched"]):
            return
