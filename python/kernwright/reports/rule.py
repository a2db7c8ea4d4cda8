# Generated from schema/rule.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from kernwright.reports import report

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class Rule(TypedDict):
    id: str
    severity: Literal["error", "warning", "note"]
    title: str
    meaning: str
    cure: str


class Metric(TypedDict):
    name: str
    meaning: str | None
    caution: str | None
    parts: list[MetricPart]


class MetricPart(TypedDict):
    text: str
    meaning: str


class Report(report.Report):
    rules: NotRequired[list[Rule]]
    metric: NotRequired[Metric]
