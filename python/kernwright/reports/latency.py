# Generated from schema/latency.json by `./dev generate`.
from __future__ import annotations

from typing import Literal, TypedDict

from kernwright.reports import report


class Measurement(TypedDict):
    name: str
    mean_ns: float
    median_ns: float | None
    p99_ns: float | None
    repeats_ns: list[float]
    histogram: list[MeasurementHistogramItem]


class MeasurementHistogramItem(TypedDict):
    from_ns: float
    count: int


class Report(report.Report):
    gpus: list[str]
    gpu: int
    device: str
    api: str
    method: str
    driver: str | None
    cpu: str | None
    tracer: str | None
    kernel: Literal["empty", "heavy_args"]
    sync_in_loop: bool
    iterations: int
    warm_up: int
    mean_ns: float
    launch_floor_ns: float
    break_even_ns: float | None
    measurements: list[Measurement]
