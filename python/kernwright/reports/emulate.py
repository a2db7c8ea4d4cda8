# Generated from schema/emulate.json by `./dev generate`.
from __future__ import annotations

from typing import TypedDict

from kernwright.reports import report


class Device(TypedDict):
    arch: str
    name: str | None
    emulated: bool


class Kernel(TypedDict):
    name: str
    symbol: str
    launches: int
    unfinished_launches: int
    repeated_launches: int
    instructions: int
    matrix_instructions: int
    lds_instructions: int


class Report(report.Report):
    device: Device
    program_status: int
    kernels: list[Kernel]
