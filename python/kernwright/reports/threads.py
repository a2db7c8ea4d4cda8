# Generated from schema/threads.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, TypedDict

from kernwright.reports import report

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class Launch(TypedDict):
    name: str
    gpu: str | None
    grid: list[int]
    block: list[int]
    duration_ns: int
    sms: list[dict[str, int]]
    blocks: list[LaunchBlock]


class LaunchBlock(TypedDict):
    index: list[int]


class StoppedAt(TypedDict):
    file: str | None
    line: int | None


class Thread(TypedDict):
    block: list[int]
    thread: list[int]
    sm: int
    warp: int
    lane: int
    line: int | None
    diverged: bool
    values: dict[str, str | None]


class Report(report.Report):
    launches: NotRequired[list[Launch]]
    stopped_at: NotRequired[StoppedAt]
    threads: NotRequired[list[Thread]]
