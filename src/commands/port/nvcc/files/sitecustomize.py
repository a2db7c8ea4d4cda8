"""Python runs this as it starts under `kernwright build`.

Many a setup.py leaves its .cu files out if torch.utils.cpp_extension.CUDA_HOME is None. In PyTorch's build
for ROCm it is, whatever the environment says. So it is set as that module is imported.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


class WithCudaHome(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["CUDA_HOME"] = os.environ.get("CUDA_HOME")


class Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "torch.utils.cpp_extension" else None
        if spec and spec.origin:
            spec.loader = WithCudaHome(name, spec.origin)
        return spec


sys.meta_path.insert(0, Finder)

# This file hides any other of its name.
others = [path for path in sys.path if path != os.path.dirname(__file__)]
hidden = PathFinder.find_spec(__name__, others)
if hidden and hidden.origin:
    import runpy

    runpy.run_path(hidden.origin, run_name=__name__)
