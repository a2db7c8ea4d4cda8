"""One function for each command."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from kernwright._program import KernwrightError
from kernwright._run import Flag, Path, argv, run, stand_in
from kernwright.reports.capture import Report as CaptureReport
from kernwright.reports.check import Report as CheckReport
from kernwright.reports.compare import Report as CompareReport
from kernwright.reports.compare_binaries import Report as BinariesReport
from kernwright.reports.doctor import Report as DoctorReport
from kernwright.reports.emulate import Report as EmulateReport
from kernwright.reports.explain import Report as ExplainReport
from kernwright.reports.inspect import Report as InspectReport
from kernwright.reports.latency import Report as LatencyReport
from kernwright.reports.port import Report as PortReport
from kernwright.reports.profile import Report as ProfileReport
from kernwright.reports.ptx import Report as PtxReport
from kernwright.reports.replay import Report as ReplayReport
from kernwright.reports.rule import Report as RuleReport
from kernwright.reports.threads import Report as ThreadsReport
from kernwright.reports.triage import Report as TriageReport


def port(
    source: Path, output: Path | None = None, *, command: Sequence[Path] = (), **flags: Flag
) -> PortReport:
    """Ports CUDA to HIP in `output`, or with `verify` alone checks a HIP tree."""
    return cast(PortReport, run("port", [source, *argv(command)], {"output": output, **flags}))


def emulate(command: Sequence[Path], **flags: Flag) -> EmulateReport:
    """Runs a HIP program on an emulated AMD GPU."""
    return cast(EmulateReport, stand_in("emulate", argv(command), flags))


def inspect(*files: Path, **flags: Flag) -> InspectReport:
    """The kernels in binaries, wheels or folders."""
    return cast(InspectReport, run("inspect", files, flags))


def profile(command: Sequence[Path] = (), **flags: Flag) -> ProfileReport:
    """Runs a program, and says where its GPU time goes and why."""
    return cast(ProfileReport, run("profile", argv(command), flags))


def capture(command: Sequence[Path], **flags: Flag) -> CaptureReport:
    """Runs a program, and saves launches with the memory that they touch."""
    return cast(CaptureReport, run("capture", argv(command), flags))


def replay(file: Path, **flags: Flag) -> ReplayReport:
    """Runs saved launches again, as they were, edited or ported."""
    return cast(ReplayReport, run("replay", [file], flags))


def explain(*files: Path, **flags: Flag) -> ExplainReport:
    """What holds each kernel back, according to a profile."""
    return cast(ExplainReport, run("explain", files, flags))


def compare(old: Path, *new: Path, **flags: Flag) -> CompareReport:
    """Later profiles, binaries or latency reports against the first."""
    return cast(CompareReport, run("compare", [old, *new], flags))


def compare_binaries(old: Path, new: Path, **flags: Flag) -> BinariesReport:
    """`compare`, with the type of its report on two binaries."""
    report = run("compare", [old, new], flags)
    if "changes" not in report:
        raise KernwrightError("these are not binaries; use compare()", report)
    return cast(BinariesReport, report)


def threads(command: Sequence[Path], **flags: Flag) -> ThreadsReport:
    """Which SM ran each block of a kernel, or what a thread holds."""
    return cast(ThreadsReport, run("threads", argv(command), flags))


def latency(**flags: Flag) -> LatencyReport:
    """What a launch from C++ costs. `python -m kernwright.latency` launches from Python."""
    return cast(LatencyReport, run("latency", [], flags))


def check(*files: Path, **flags: Flag) -> CheckReport:
    """Hangs, races and overruns in Ascend kernels."""
    return cast(CheckReport, run("check", files, flags))


def triage(command: Sequence[Path] = (), **flags: Flag) -> TriageReport:
    """Runs a command, and says how it failed and in which compiler pass."""
    return cast(TriageReport, run("triage", argv(command), flags))


def doctor(**flags: Flag) -> DoctorReport:
    """What works on this machine."""
    return cast(DoctorReport, run("doctor", [], flags))


def ptx(opcode: str | None = None, **flags: Flag) -> PtxReport:
    """The inline PTX that `port` turns into C++."""
    return cast(PtxReport, run("ptx", [opcode] if opcode else [], flags))


def rule(name: str | None = None, **flags: Flag) -> RuleReport:
    """What a rule or a profiler metric means; with no name, every rule."""
    return cast(RuleReport, run("rule", [name] if name else [], flags))
