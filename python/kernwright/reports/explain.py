# Generated from schema/explain.json by `./dev generate`.
from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict

from kernwright.reports import report

if TYPE_CHECKING:
    from typing_extensions import NotRequired


class Site(TypedDict):
    file: str
    line: int


class Cure(TypedDict):
    cause: str | None
    speedup: list[float] | None
    location: Site | None
    operator: str | None
    input_shapes: NotRequired[str | None]
    os_call: NotRequired[str | None]
    kernel: str | None
    share_pct: float | None
    what: str | None
    change: str | None


class Steps(TypedDict):
    count: int
    device: int
    mean_ns: float
    busy_ns: float
    launches: float
    set_apart_ns: float


class Kernel(TypedDict):
    name: str
    symbol: str
    run: NotRequired[str | None]
    location: NotRequired[Site | None]
    operator: NotRequired[str | None]
    input_shapes: NotRequired[str | None]
    grid: list[int] | None
    block: list[int] | None
    launches: int
    duration_ns: float | None
    duration_stddev_ns: float | None
    total_ns: int | None
    share_pct: float | None
    sm_utilisation_pct: float | None
    busiest_unit: str | None
    verdict: Verdict
    numbers: dict[str, float]
    baseline: NotRequired[dict[str, float]]
    load: NotRequired[KernelLoad]
    lines: NotRequired[list[KernelLine]]
    metrics: NotRequired[dict[str, KernelMetric]]


class Verdict(TypedDict):
    cause: Literal[
        "small-grid",
        "tail-wave",
        "small-blocks",
        "low-occupancy",
        "imbalance",
        "uncoalesced",
        "redundant-loads",
        "low-reuse",
        "debug-build",
        "page-faults",
        "bank-conflicts",
        "local-memory",
        "atomics",
        "divergence",
        "barrier",
        "latency",
        "fp64",
        "special-function",
        "indexing",
        "launch-bound",
        "at-memory-roof",
        "at-compute-roof",
        "insufficient-data",
    ]
    speedup: list[float] | None
    saved_ns: float | None
    basis: Literal["counters", "launch-shape", "timing"]
    what: str
    change: str
    evidence: list[VerdictEvidenceItem]
    least_ns: float | None
    least_by: str | None
    lesser: list[VerdictLesserItem]
    not_ruled_out: list[
        Literal[
            "small-grid",
            "tail-wave",
            "small-blocks",
            "low-occupancy",
            "imbalance",
            "uncoalesced",
            "redundant-loads",
            "low-reuse",
            "debug-build",
            "page-faults",
            "bank-conflicts",
            "local-memory",
            "atomics",
            "divergence",
            "barrier",
            "latency",
            "fp64",
            "special-function",
            "indexing",
            "launch-bound",
            "at-memory-roof",
            "at-compute-roof",
            "insufficient-data",
        ]
    ]
    collect: str | None


class VerdictEvidenceItem(TypedDict):
    key: str
    label: str
    value: float
    yardstick: str
    provenance: Literal["measured", "imported", "derived", "modelled"]


class VerdictLesserItem(TypedDict):
    cause: Literal[
        "small-grid",
        "tail-wave",
        "small-blocks",
        "low-occupancy",
        "imbalance",
        "uncoalesced",
        "redundant-loads",
        "low-reuse",
        "debug-build",
        "page-faults",
        "bank-conflicts",
        "local-memory",
        "atomics",
        "divergence",
        "barrier",
        "latency",
        "fp64",
        "special-function",
        "indexing",
        "launch-bound",
        "at-memory-roof",
        "at-compute-roof",
        "insufficient-data",
    ]
    speedup: list[float] | None
    saved_ns: float | None


class KernelLoad(TypedDict):
    launches: int
    tail_pct: float
    active_sms_pct: NotRequired[list[float | None]]
    warps_pct: NotRequired[list[float | None]]
    issue_pct: NotRequired[list[float | None]]
    tensor_pct: NotRequired[list[float | None]]
    dram_pct: NotRequired[list[float | None]]
    pcie_in_bytes_per_second: NotRequired[list[float | None]]
    pcie_out_bytes_per_second: NotRequired[list[float | None]]
    nvlink_in_bytes_per_second: NotRequired[list[float | None]]
    nvlink_out_bytes_per_second: NotRequired[list[float | None]]


class KernelLine(TypedDict):
    file: str | None
    line: int | None
    reason: str
    samples: int


class KernelMetric(TypedDict):
    value: float
    unit: str | None
    provenance: Literal["measured", "imported", "derived", "modelled"]


class Timeline(TypedDict):
    devices: list[TimelineDevice]
    copies: list[TimelineCopy]
    links: NotRequired[list[TimelineLink]]
    syncs: TimelineSyncs | None
    ranges: list[TimelineRange]


class TimelineDevice(TypedDict):
    device: int
    span_ns: int
    busy_ns: int
    idle_ns: int
    profiler_ns: int
    idle_by_cause_ns: dict[str, int]
    launch_bound: list[TimelineDeviceLaunchBoundItem]


class TimelineDeviceLaunchBoundItem(TypedDict):
    start_ns: int
    length_ns: int
    idle_ns: int
    launches: int


class TimelineCopy(TypedDict):
    kind: str
    pageable: bool
    count: int
    bytes: int | None
    total_ns: int


class TimelineLink(TypedDict):
    device: int
    link: Literal["pcie_in", "pcie_out", "nvlink_in", "nvlink_out"]
    bytes: float
    mean_bytes_per_second: float
    peak_bytes_per_second: float


class TimelineSyncs(TypedDict):
    count: int
    waited_ns: int
    with_nothing_queued: int
    with_nothing_read: int


class TimelineRange(TypedDict):
    name: str
    count: int
    host_ns: int
    launches: int
    kernel_ns: int


class Device(TypedDict):
    vendor: Literal["nvidia", "amd", "ascend"]
    name: str | None
    arch: str | None
    sm_count: int | None


class Rank(TypedDict):
    name: str
    rank: int | None
    compute_ns: int
    communication_ns: int
    slowest: bool


class Report(report.Report):
    source_format: str
    headline: NotRequired[Cure]
    cures: NotRequired[list[Cure]]
    steps: NotRequired[Steps | None]
    devices: list[Device]
    launches: int
    kernel_time_ns: int | None
    dropped_records: int
    kernels: list[Kernel]
    timeline: Timeline | None
    ranks: list[Rank]
