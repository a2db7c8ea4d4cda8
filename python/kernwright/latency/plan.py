"""What `kernwright latency --plan` tells us to do."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    iterations: int
    detail_iterations: int
    warm_up: int
    batches: int
    burst: int
    sync_each: bool
    gpu: int
    heavy_kernel: bool
    all: bool
    trace_library: str | None
    default_trace_library: str
    ptx: str

    @property
    def kernel(self) -> str:
        return "heavy_args" if self.heavy_kernel else "empty"

    @property
    def scalars(self) -> tuple[float, ...]:
        """The kernel's arguments: eight integers, then eight reals."""
        return (*range(1, 9), *[0.1] * 8) if self.heavy_kernel else ()
