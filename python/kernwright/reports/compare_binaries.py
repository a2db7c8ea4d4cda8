# Generated from schema/compare-binaries.json by `./dev generate`.
from __future__ import annotations

from typing import Any, Literal, TypedDict

from kernwright.reports import inspect, report


class Build(TypedDict):
    file: str
    kernels: int
    code_bytes: int


class Kernel(TypedDict):
    name: str
    arch: str
    registers: int | None
    scalar_registers: int | None
    spill_bytes: int | None
    spilled_vector_registers: int | None
    spilling: bool | None
    shared_bytes: int | None
    stack_bytes: int | None
    dynamic_stack: bool | None
    occupancy_percent: float | None
    code_bytes: int | None
    params: list[inspect.Param] | None


class Change(TypedDict):
    demangled: str
    outcome: Literal["worse", "mixed", "better", "same"]
    changed: list[str]
    old: Kernel
    new: Kernel


class Report(report.Report):
    kind: Literal["binaries"]
    pairs: list[Any]
    old: Build
    new: Build
    matched: int
    changes: list[Change]
    added: list[Kernel]
    removed: list[Kernel]
