"""Breaks each synchronisation of a sound kernel in turn. `check` must agree with a simulator each time."""

import os
import re
from collections import Counter, defaultdict

import pytest
from ascend_simulator import harm_in
from harness import FIXTURES, report

SYNC = re.compile(
    r"SetFlag|WaitFlag|PipeBarrier|_flag\b|_flag_pipeline|pipe_barrier|cross_core_sync|asc_sync"
)
EVENT = re.compile(r"(?:::|PIPE_)(MTE\d|FIX|M|V)(?:_|, PIPE_)(MTE\d|FIX|M|V)\b")
PIPES = {"Cube": ["MTE2", "MTE1", "M", "FIX"], "Vector": ["MTE2", "V", "MTE3"]}
# The checker may stop at a hang that comes first, or name the misused flag behind one.
RULES = {
    "race": {"check.race"},
    "leftover": {"check.leftover-flag"},
    "deadlock": {"check.deadlock", "check.bad-flag"},
    "set twice": {"check.bad-flag", "check.deadlock"},
}
VALUES = {"keys": 256}

slow = pytest.mark.skipif(not os.environ.get("KERNWRIGHT_SLOW_TESTS"), reason="set KERNWRIGHT_SLOW_TESTS=1")


def is_plain_call(line):
    return line.endswith(");") and "=" not in line.replace("==", "").split("(")[0] and "TASSIGN" not in line


def with_next_id(line):
    if "cross_core_sync" in line:
        return re.sub(r"\d+(?=\);)", lambda word: str(int(word[0]) + 256), line)
    return re.sub(
        r"(?<![\w%])(?<!% )(?<!& )(EVENT_ID)?(\d+)(?=\)+;)",
        lambda old: f"{old[1] or ''}{int(old[2]) ^ 1}",
        line,
    )


def edits(lines):
    """Each edit is a description, and new text by line number."""
    groups = defaultdict(list)
    side = "Cube"
    for number, line in enumerate(lines):
        if re.search(r"IS_AI[CV]|__DAV_", line):
            side = "Cube" if re.search(r"IS_AIC|CUBE", line) else "Vector"
        if not SYNC.search(line):
            continue
        where = f"line {number + 1}"
        yield f"{where} removed", {number: ""}
        yield f"{where} doubled", {number: f"{line}\n{line}"}
        if with_next_id(line) != line:
            yield f"{where} with another id", {number: with_next_id(line)}
        for other in (number - 1, number + 1):
            if is_plain_call(lines[other]) and (other > number or not SYNC.search(lines[other])):
                yield f"{where} swapped with line {other + 1}", {number: lines[other], other: line}
        if event := EVENT.search(line):
            groups[side, event[1], event[2], re.findall(r"\d+", line)[-1]].append(number)
        else:
            for pipe in PIPES[side]:
                if (moved := re.sub(r"PIPE_\w+", f"PIPE_{pipe}", line)) != line:
                    yield f"{where} on pipe {pipe}", {number: moved}

    # Removing one half of an event always hangs or leaves it set. The subtle faults take both.
    for (side, source, target, _), numbers in groups.items():
        where = f"lines {[number + 1 for number in numbers]}"
        yield f"{where} removed", dict.fromkeys(numbers, "")
        for pipe in sorted(set(PIPES[side]) - {source, target}):
            for old, role in ((source, "from"), (target, "to")):
                pattern = rf"(?<=[:_]){old}(?=[_,>])"
                yield (
                    f"{where} {role} pipe {pipe}",
                    {number: re.sub(pattern, pipe, lines[number]) for number in numbers},
                )
    crossing = [number for number, line in enumerate(lines) if re.search(r"CrossCore|cross_|_intra_", line)]
    if crossing:
        yield "every cross-core flag removed", dict.fromkeys(crossing, "")
    for flag in sorted({lines[number][-3] for number in crossing if "CrossCore" in lines[number]}):
        yield f"flag {flag} removed", {number: "" for number in crossing if lines[number][-3] == flag}


@pytest.mark.parametrize(
    "kernel",
    [
        "cases/clean.cpp",
        "generated/gemm.ascendc.cpp",
        "generated/gemm_epilogue.ascendc.cpp",
        "generated/gemm_relu.950.cpp",
        pytest.param("generated/gemm.pto.cpp", marks=slow),
        pytest.param("generated/gemm.950.cpp", marks=slow),
        pytest.param("generated/attention.ascendc.cpp", marks=slow),
    ],
)
def test_check_agrees_with_the_simulator(kernel, tmp_path):
    source = (FIXTURES / "check" / kernel).read_text()
    assert harm_in(source, VALUES) is None
    lines = source.splitlines()
    mutants = {}
    for description, changes in edits(lines):
        file = tmp_path / f"{len(mutants)}.cpp"
        file.write_text("\n".join(changes.get(number, line) for number, line in enumerate(lines)) + "\n")
        mutants[file] = description

    checked = report("check", *mutants, "--blocks", 1, "--set", "keys=256", status=1)
    assert len(checked["kernels"]) == len(mutants)
    found = defaultdict(set)
    for finding in checked["findings"]:
        found[finding["location"]["file"]].add(finding["rule"])
    harms = {file: harm_in(file.read_text(), VALUES) for file in mutants}
    missed = [
        (mutants[file], harm) for file, harm in harms.items() if harm and not found[str(file)] & RULES[harm]
    ]
    accused = [
        (mutants[file], found[str(file)]) for file, harm in harms.items() if not harm and found[str(file)]
    ]
    tally = Counter(harm or "sound" for harm in harms.values())
    print(f"\n{kernel}: {len(mutants)} mutants, {dict(tally)}")
    assert (missed, accused) == ([], [])
    assert all(tally[outcome] > 0 for outcome in ("sound", "race", "deadlock"))


def test_the_simulator_confirms_the_races_in_compiler_output():
    for kernel in ("reused_workspace.ascendc.cpp", "reused_workspace.pto.cpp", "gemm_epilogue.pto.cpp"):
        assert harm_in((FIXTURES / "check" / "generated" / kernel).read_text()) == "race"
