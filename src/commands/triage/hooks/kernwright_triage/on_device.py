"""Compiles saved kernels again, and runs each once on the GPU, on tensors that are given as files.

TileLang's own compiler call and host code do the work, so the flags, the launches and the tensor maps are
those that the script gets. A kernel's outcome is written last: without one, its files mean nothing.
"""

from __future__ import annotations

import importlib
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any

from . import experiments


def _compile(kernel: dict[str, Any]) -> Any:
    nvcc: Any = importlib.import_module("tilelang.contrib.nvcc")
    original = nvcc.compile_cuda
    given = []

    def compile_cuda(code: str, *args: Any, **kwargs: Any) -> Any:
        given.append(str(code).strip())
        return original(kernel["source_to_run"], *args, **kwargs)

    nvcc.compile_cuda = compile_cuda
    try:
        artifact = experiments.lower(kernel, {}, enable_host_codegen=True, enable_device_compile=True)
    finally:
        nvcc.compile_cuda = original
    if given != [kernel["source"].strip()]:
        raise RuntimeError("lowered again, the saved kernel does not give nvcc the same source")
    return artifact


def _run(kernel: dict[str, Any]) -> str:
    numpy, tvm = importlib.import_module("numpy"), sys.modules["tvm"]
    device = tvm.cuda(0)
    artifact = _compile(kernel)
    (function,) = experiments.saved_module(kernel).functions.values()
    memories, arguments = {}, []
    for parameter, given in zip(function.params, kernel["arguments"]):
        if parameter in function.buffer_map:
            memory = tvm.runtime.tensor(numpy.fromfile(given["file"], numpy.uint8), device)
            memories[given["file"]] = memory
            arguments.append(memory._create_view(given["shape"], function.buffer_map[parameter].dtype))
        else:
            arguments.append(given["value"] if "float" in str(parameter.dtype) else int(given["value"]))
    tvm.runtime.Executable(artifact.rt_mod)(*arguments)
    device.sync()
    for file, memory in memories.items():
        memory.numpy().tofile(file + ".after")
    return str(device.device_name)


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
