# Generated from schema/doctor.json by `./dev generate`.
from __future__ import annotations

from typing import Literal, TypedDict

from kernwright.reports import report


class Part(TypedDict):
    id: str
    kind: Literal["compiler", "driver", "library", "debugger", "permission"]
    name: str
    usable: bool
    detail: str | None
    needed_by: str
    fix: str | None


class Report(report.Report):
    parts: list[Part]
