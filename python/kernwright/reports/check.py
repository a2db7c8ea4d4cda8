# Generated from schema/check.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from kernwright.reports import report

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class SetAsideItem(TypedDict):
    chosen: list[str]
    message: str
    file: str
    line: int


class Kernel(TypedDict):
    name: str
    file: str
    line: int
    dialect: Literal["ascendc", "pto", "tir", "c-api"]
    target: str
    verdict: Literal["clean", "not-proved", "faulty"]
    chosen: NotRequired[list[str]]
    rules: NotRequired[list[str]]
    blocks: int | None
    blocks_checked: int
    instructions: int
    paths: int
    tensors: list[KernelTensor]
    memories: list[KernelMemory]


class KernelTensor(TypedDict):
    name: str
    elements: int | None
    elements_reached: int


class KernelMemory(TypedDict):
    name: Literal["UB", "L1", "L0A", "L0B", "L0C"]
    used_bytes: int
    capacity_bytes: int


class Report(report.Report):
    left_out: NotRequired[list[str]]
    borrowed: NotRequired[list[str]]
    set_aside: NotRequired[list[SetAsideItem]]
    kernels: list[Kernel]
