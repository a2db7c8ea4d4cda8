"""Stands in for PyTorch where TileLang only lowers kernels: it has type names and no tensors."""

import sys
from dataclasses import dataclass
from types import ModuleType, SimpleNamespace

__version__ = "0.0+standin"


@dataclass(frozen=True)
class dtype:  # noqa: N801 (PyTorch's name)
    name: str

    def __repr__(self) -> str:
        return f"torch.{self.name}"


class Tensor:
    """Named in TileLang's annotations, and never made."""


class device:  # noqa: N801
    """Likewise."""


_TYPE_PREFIXES = ("float", "bfloat", "int", "uint", "bool", "half", "double", "long", "short")
cuda = SimpleNamespace(is_available=lambda: False)
mps = SimpleNamespace(is_available=lambda: False, Event=None)
backends = SimpleNamespace(mps=mps)
version = SimpleNamespace(cuda=None, hip=None)

_dlpack = sys.modules["torch.utils.dlpack"] = ModuleType("torch.utils.dlpack")
vars(_dlpack).update(to_dlpack=None)


def __getattr__(name: str) -> dtype:
    if name.startswith(_TYPE_PREFIXES):
        return dtype(name)
    raise AttributeError(f"torch.{name}: this is a stand-in for PyTorch, for lowering only")
