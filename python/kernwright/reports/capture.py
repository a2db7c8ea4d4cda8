# Generated from schema/capture.json by `./dev generate`.
from __future__ import annotations

from typing import Literal, TypedDict

from kernwright.reports import report


class Launch(TypedDict):
    kernel: str
    symbol: str
    ordinal: int
    grid: list[int]
    block: list[int]
    memory_bytes: int
    stored_bytes: int
    traced: bool
    outcome: Literal["same", "close", "different", None]


class RefusedItem(TypedDict):
    kernel: str
    reason: str


class Report(report.Report):
    file: str | None
    file_bytes: int | None
    program_status: int
    launches: list[Launch]
    refused: list[RefusedItem]
