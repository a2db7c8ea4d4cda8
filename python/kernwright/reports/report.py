# Generated from schema/report.json by `./dev generate`.
from __future__ import annotations

from typing import Literal, TypedDict

_Location = TypedDict("_Location", {"pass": "str | None"})


class Location(_Location):
    file: str | None
    line: int | None
    column: int | None
    kernel: str | None
    offset: int | None


class Finding(TypedDict):
    rule: str
    severity: Literal["error", "warning", "note"]
    message: str
    location: Location
    evidence: list[FindingEvidenceItem]
    fix: str | None


class FindingEvidenceItem(TypedDict):
    text: str
    location: Location | None
    excerpt: str | None


class SkippedItem(TypedDict):
    what: str
    why: str
    location: Location


class Report(TypedDict):
    schema: Literal[1]
    command: Literal[
        "port",
        "build",
        "nvcc",
        "emulate",
        "inspect",
        "profile",
        "explain",
        "compare",
        "capture",
        "replay",
        "threads",
        "latency",
        "check",
        "triage",
        "setup",
        "doctor",
        "ptx",
        "rule",
    ]
    summary: str | None
    findings: list[Finding]
    skipped: list[SkippedItem]
    exit_status: int
