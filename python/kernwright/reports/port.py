# Generated from schema/port.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from kernwright.reports import inspect, report

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class Analysis(TypedDict):
    units: int
    analysed_units: int
    repairs: dict[str, int]
    unanalysed_functions: list[AnalysisUnanalysedFunction]


class AnalysisUnanalysedFunction(TypedDict):
    name: str
    file: str
    line: int


class File(TypedDict):
    file: str
    edits: int
    hand_edits: Literal["kept", "merged", "conflict", "deleted", None]


class Unit(TypedDict):
    file: str
    reached: Literal["scanned", "compiled", "run"]
    compiled: bool | None
    compiled_for: str | None
    ran_on: str | None
    ran_as: Literal["port", "twin", None]


class Program(TypedDict):
    name: str
    outcome: Literal["passed", "failed", "unproved"]
    detail: str
    ran_on: NotRequired[str]
    ran_as: NotRequired[Literal["port", "twin"]]
    lines_compared: int | None
    numbers_ignored: int | None


class Launch(TypedDict):
    file: str
    line: int
    kernel: str | None
    block: list[int] | None
    static_shared_bytes: int | None
    dynamic_shared_bytes: int | None


class SpeedItem(TypedDict):
    kernel: str
    loop_instructions: int
    overhead_instructions: int
    modelled_cycles: float
    modelled_share_of_peak: float | None
    scratch_bytes: int | None
    occupancy: float | None
    lines: list[SpeedItemLine]


class SpeedItemLine(TypedDict):
    file: str
    line: int | None
    cause: str
    instructions: int
    instead: str


class Patch(TypedDict):
    files: list[PatchFile]
    targets: list[PatchTarget]
    build_files: list[str]
    amd_prefix: str


class PatchFile(TypedDict):
    file: str
    new: bool
    added_lines: int
    removed_lines: int


class PatchTarget(TypedDict):
    file: str
    program: bool
    units: list[str]


class Report(report.Report):
    source: str
    output: str | None
    mode: Literal["port", "update", "preview", "check"]
    target: str
    verify: Literal["scan", "compile", "run"]
    cuda_arch: NotRequired[int]
    cuda_version: NotRequired[int]
    analysis: NotRequired[Analysis | None]
    compiler: str | None
    gpu: str | None
    source_bytes: int
    copied_files: int
    suppressed_findings: int
    files: list[File]
    units: list[Unit]
    programs: list[Program]
    launches: list[Launch]
    speed: NotRequired[list[SpeedItem]]
    kernels: list[inspect.Kernel]
    globals: list[inspect.Global]
    images: list[inspect.Image]
    patch: NotRequired[Patch]
    diff: NotRequired[str]
