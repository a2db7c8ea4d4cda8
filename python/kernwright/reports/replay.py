# Generated from schema/replay.json by `./dev generate`.
from __future__ import annotations

from typing import Any, Literal, TypedDict

from kernwright.reports import report


class Buffer(TypedDict):
    key: str
    type: str
    type_is_guessed: bool
    read_bytes: int | None
    written_bytes: int


class Difference(TypedDict):
    kind: Literal["wrong-value", "unwritten", "changed-input", "stray-write"]
    inputs: Literal["captured", "perturbed", "timed"]
    buffer: str
    type: str
    element: int
    expected: str | None
    found: str | None
    count: int


class Variant(TypedDict):
    outcome: Literal["same", "close", "different", None]
    speedup: float | None
    noise: float | None
    variant: str | None
    grid: list[int]
    block: list[int]
    shared_bytes: int
    warm_ns: float | None
    cold_ns: float | None
    original_warm_ns: float | None
    original_cold_ns: float | None
    largest_error: float | None
    perturbed_rounds: int
    failure: str | None
    difference: Difference | None


class Device(TypedDict):
    name: str
    target: str | None
    emulated: bool


class Launch(TypedDict):
    kernel: str
    symbol: str
    captured_on: str
    outcome: Literal["same", "close", "different", None]
    speedup: float | None
    noise: float | None
    variant: str | None
    grid: list[int]
    block: list[int]
    shared_bytes: int
    warm_ns: float | None
    cold_ns: float | None
    original_warm_ns: float | None
    original_cold_ns: float | None
    largest_error: float | None
    perturbed_rounds: int
    failure: str | None
    difference: Difference | None
    buffers: list[Buffer]
    variants: list[Variant]


class Report(report.Report):
    device: Device
    source: str | None
    compiler_flags: list[str]
    compile_seconds: float | None
    sampled_blocks: int | None
    launches: list[Launch]
    explain: dict[str, Any] | None
