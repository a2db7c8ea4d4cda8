# Generated from schema/profile.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from kernwright.reports import explain

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class Program(TypedDict):
    command: list[str]
    attached_pid: NotRequired[int | None]
    exit_status: int | None
    signal: str | None
    wall_ns: int


class Recording(TypedDict):
    files: list[str]
    not_replaced: NotRequired[list[str]]
    set: str
    passes: int | None
    measuring_ns: int


class RequestedMetric(TypedDict):
    kernel: str
    blocks: int
    name: str
    value: float


class Set(TypedDict):
    name: str
    purpose: str
    passes: int | None
    metrics: list[str]
    not_on_chip: list[str] | None


class Metric(TypedDict):
    name: str
    kind: Literal["counter", "ratio", "throughput"]
    description: str | None


class Report(explain.Report):
    program: Program
    recording: Recording
    requested_metrics: list[RequestedMetric]
    chip: NotRequired[str]
    sets: NotRequired[list[Set]]
    metrics: NotRequired[list[Metric]]
