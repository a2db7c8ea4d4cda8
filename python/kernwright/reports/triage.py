# Generated from schema/triage.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from kernwright.reports import report

if TYPE_CHECKING:
    from typing_extensions import NotRequired

_Failure = TypedDict("_Failure", {"pass": "str | None"})

_Cause = TypedDict("_Cause", {"class": "str"})

_KernelValues = TypedDict("_KernelValues", {"from": "str"})


class Place(TypedDict):
    file: str
    line: int | None


class StackItem(TypedDict):
    function: str | None
    file: str | None
    line: int | None
    library: str | None


class Failure(_Failure):
    kind: Literal["crash", "exception", "hang", "none"]
    signal: str | None
    exit_status: int | None
    fault_address: str | None
    type: str | None
    message: str | None
    pass_occurrence: int | None
    frames_from: Literal["gdb", "signal handler", "exception", "python", None]
    frames: list[StackItem]
    python_frames: list[StackItem]
    other_threads: list[FailureOtherThread]


class FailureOtherThread(TypedDict):
    frames: list[StackItem]


class Cause(_Cause):
    analysis: str
    kernel: str | None
    file: str | None
    line: int | None
    property: str | None
    proposed_fix: str | None
    ir_before: str | None
    ir_after: str | None
    ir_diff: str | None
    reproducer: str | None
    shrunk: NotRequired[str | None]
    kernel_place: NotRequired[Place | None]
    compiler_place: NotRequired[Place | None]


class Environment(TypedDict):
    variables: dict[str, str | None]
    tilelang: EnvironmentTilelang | None


class EnvironmentTilelang(TypedDict):
    flavour: Literal["tilelang", "tilelang-ascend"]
    version: str | None
    package: str
    libraries: list[str]
    script: str | None
    python: str | None


class Kernel(TypedDict):
    name: str
    target: str | None
    source: str | None
    values: NotRequired[KernelValues | None]
    on_device: NotRequired[KernelOnDevice | None]
    passes: list[KernelPass]


class KernelValues(_KernelValues):
    to: str
    whole: bool
    elements: int
    blocks_run: int
    blocks: int
    input_sets: int


class KernelOnDevice(TypedDict):
    device: str
    elements: int
    largest_error: float


class KernelPass(TypedDict):
    name: str
    before: str | None
    after: str | None


class Experiment(TypedDict):
    kind: Literal["replay", "control", "switch", "skip", "aot"]
    change: str
    outcome: Literal["same", "different", "passes", "unknown"]
    detail: str


class NextStep(TypedDict):
    why: str
    argv: list[str]


class Fix(TypedDict):
    outcome: Literal["kept", "rolled-back", "not-applied"]
    reason: str
    files: list[str]
    diff: str | None
    steps: list[FixStep]
    rebuilt_libraries: list[str]
    ir_diff: str | None
    source_diff: str | None
    rerun: FixRerun | None


class FixStep(TypedDict):
    name: Literal["reproduce", "apply", "build", "load", "rerun", "restore", "rebuild"]
    ok: bool
    detail: str


class FixRerun(TypedDict):
    failure: Failure | None
    cause: Cause | None


class Report(report.Report):
    argv: list[str]
    bundle: str | None
    failure: Failure | None
    cause: NotRequired[Cause | None]
    environment: NotRequired[Environment]
    kernels: NotRequired[list[Kernel]]
    experiments: NotRequired[list[Experiment]]
    next_steps: NotRequired[list[NextStep]]
    fix: Fix | None
