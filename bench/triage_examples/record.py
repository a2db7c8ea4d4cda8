"""Lowers the first kernel of each of TileLang's examples, unedited, and saves a bundle for each.

Usage: TILELANG_PYTHON record.py OUT ARCH SCRIPT…, where ARCH is such as sm_80, or `ascend`.
PyTorch is replaced by tensors that have only a shape, so no example needs a device or much memory.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any
from unittest.mock import MagicMock

HOOKS = Path(__file__).resolve().parents[2] / "src/commands/triage/hooks"
ABSENT = ("torch.", "einops", "triton", "fla", "pytest", "flash_attn", "torch_npu", "scipy", "tabulate")


class Absent:
    """Imports a mock for each package that only an example's reference code uses."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        is_absent = name.startswith("torch.") or name.split(".")[0] in ABSENT
        return ModuleSpec(name, self, is_package=True) if is_absent else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> Any:
        return MagicMock(Module=object, __file__="", __spec__=spec, __path__=[])

    def exec_module(self, module: ModuleType) -> None:
        pass


def give_tensors_shapes(torch: Any) -> None:
    def make(*shape: Any, dtype: Any = torch.float32, **_: object) -> Any:
        tensor = torch.Tensor()
        tensor.shape = tuple(shape[0]) if isinstance(shape[0], (tuple, list)) else shape
        tensor.dtype, tensor.device = dtype, "cuda"
        return tensor

    def stride(tensor: Any) -> tuple[int, ...]:
        strides = [1]
        for size in tensor.shape[:0:-1]:
            strides.insert(0, strides[0] * size)
        return tuple(strides)

    def to(tensor: Any, *where: object, **_: object) -> Any:
        return make(tensor.shape, dtype=next((w for w in where if isinstance(w, torch.dtype)), tensor.dtype))

    def same(tensor: Any, *_: object, **__: object) -> Any:
        return tensor

    for name in (
        "cuda",
        "npu",
        "contiguous",
        "normal_",
        "uniform_",
        "requires_grad_",
        "__mul__",
        "__truediv__",
    ):
        setattr(torch.Tensor, name, same)
    torch.Tensor.stride, torch.Tensor.to = stride, to
    torch.Tensor.half = lambda tensor: to(tensor, torch.float16)
    torch.Tensor.float = lambda tensor: to(tensor, torch.float32)
    torch.randn = torch.rand = torch.zeros = torch.empty = torch.ones = make
    types = torch.__getattr__
    torch.__getattr__ = lambda name: types(name) if name.startswith(torch._TYPE_PREFIXES) else MagicMock()
    torch.__path__ = []
    torch.cuda = MagicMock(is_available=lambda: False, get_device_capability=lambda *_: (8, 0))


def main() -> None:
    out, arch, *scripts = sys.argv[1:]
    del sys.argv[1:]
    os.environ.update(KERNWRIGHT_TRIAGE_RUN=out, KERNWRIGHT_TRIAGE_LOWER_ONLY="1")
    os.environ["TILELANG_CACHE_DIR"] = f"{out}/cache"
    sys.path.insert(0, str(HOOKS))
    import kernwright_triage
    from kernwright_triage import events, forks

    kernwright_triage.install()
    import tilelang

    give_tensors_shapes(sys.modules["torch"])
    sys.meta_path.append(Absent())
    if arch != "ascend":
        tilelang.tvm.target.Target({"kind": "cuda", "arch": arch}).__enter__()
    emit = events.emit

    def stop_after_one_kernel(event: str, **fields: object) -> None:
        emit(event, **fields)
        if event == "lowered":
            os._exit(0)

    events.emit = stop_after_one_kernel
    for script in map(Path, scripts):
        name = f"{arch}-{script.parent.name}-{script.stem}"
        print(name, forks.record(str(script.resolve()), f"{out}/{name}", 240))


if __name__ == "__main__":
    main()
