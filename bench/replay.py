"""Measures capture and replay on the programs of tests/gpu/replay. Needs an NVIDIA GPU with 24 GB, and nvcc.

Run it with python/ on PYTHONPATH, and name the parts to run. `times` and `training` also need PyTorch,
Triton and CuPy. The status is 1 if a result is wrong; a time is only reported.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import kernwright

ROOT = Path(__file__).resolve().parent.parent
SOURCES = ROOT / "tests/gpu/replay"
TUTORIAL = ROOT / "examples/tutorial/rms_norm.cu"
RIGHT_EDITS = range(1, 11)
WRONG_EDITS = range(11, 23)


def built(source: Path, folder: Path) -> Path:
    program = folder / source.stem
    if not program.exists():
        subprocess.run(["nvcc", "-O3", "-lineinfo", "-arch=native", source, "-o", program], check=True)
    return program


def times(folder: Path) -> bool:
    """Each kernel's replay, beside its time in the program."""
    frameworks = [sys.executable, SOURCES / "frameworks.py", "pytorch", "triton", "cupy", "extension"]
    outcomes, ratios = [], []
    for command in [built(SOURCES / "kernels.cu", folder)], frameworks:
        words = [str(word) for word in command]
        profiled = kernwright.profile(words, set="none", output=folder / "run.kwrun")["kernels"]
        captured = kernwright.capture(words, skip=10, output=folder / "all.kwcap")
        outcomes += ["refused"] * len(captured["refused"])
        for launch in kernwright.replay(folder / "all.kwcap", no_explain=True)["launches"]:
            own = next(kernel["duration_ns"] for kernel in profiled if kernel["symbol"] == launch["symbol"])
            outcomes.append(str(launch["outcome"]))
            ratios.append((launch["warm_ns"] or 0) / (own or 1))
            print(
                f"{launch['kernel'][:60]:60} {outcomes[-1]:6} {own:9.0f} ns in the program, {ratios[-1]:.3f}x"
            )
    agreeing = sum(outcome in ("same", "close") for outcome in outcomes)
    near = sum(abs(ratio - 1) <= 0.05 for ratio in ratios)
    print(f"{agreeing} of {len(outcomes)} agree, and {near} are within 5% of their time")
    return agreeing == len(outcomes)


def edits(folder: Path) -> bool:
    """Right edits pass, and wrong ones are caught."""
    file = folder / "softmax.kwcap"
    kernwright.capture([built(SOURCES / "edits.cu", folder)], skip=1, output=file)
    sweep = "EDIT=" + ",".join(str(edit) for edit in [*RIGHT_EDITS, *WRONG_EDITS])
    variants = kernwright.replay(file, source=SOURCES / "edits.cu", sweep=sweep, timeout=2)["launches"][0][
        "variants"
    ]
    for variant in variants:
        print(variant["variant"], variant["outcome"], variant["failure"] or variant["difference"] or "")
    passed = [variant["outcome"] in ("same", "close") for variant in variants]
    return passed == [True] * len(RIGHT_EDITS) + [False] * len(WRONG_EDITS)


def kinds(folder: Path) -> bool:
    """Two right and two wrong edits of each kernel, of many kinds. A miss is only reported."""
    for source in SOURCES / "layers.cu", SOURCES / "models.cu":
        file = folder / f"{source.stem}.kwcap"
        if kernwright.capture([built(source, folder)], output=file)["refused"]:
            return False
        launches = kernwright.replay(file, source=source, sweep="EDIT=1,2,11,12", timeout=2)["launches"]
        judged = [0, 0]
        for launch in launches:
            for number, variant in enumerate(launch["variants"]):
                is_wrong = number >= 2
                if variant["outcome"] in (("different",) if is_wrong else ("same", "close")):
                    judged[is_wrong] += 1
                else:
                    print(
                        launch["kernel"], variant["variant"], variant["outcome"], variant["difference"] or ""
                    )
        total = 2 * len(launches)
        print(f"{source.name}: of {total} each, {judged[0]} right edits pass and {judged[1]} wrong ones fail")
    return True


def training(folder: Path) -> bool:
    """Every kernel of harder PyTorch programs replays, unless it varies by itself."""
    are_right = []
    for part in "compiled", "libraries", "step":
        report = kernwright.capture(
            [sys.executable, SOURCES / "training.py", part], output=folder / "part.kwcap"
        )
        outcomes = Counter(launch["outcome"] for launch in report["launches"])
        print(f"{part}: {dict(outcomes)}, and {len(report['refused'])} refused")
        are_right.append(report["exit_status"] == 0 and not report["refused"])
    return all(are_right)


def loop(folder: Path) -> bool:
    """The time from an edit to its answer, beside nvcc's alone."""
    for source, flags in (
        (SOURCES / "edits.cu", {"define": "EDIT=5"}),
        (TUTORIAL, {"define": "CURED", "grid": "32768"}),
    ):
        file = folder / "loop.kwcap"
        (launch,) = kernwright.capture([built(source, folder)], output=file)["launches"]
        alone, whole = [], []
        for _ in range(3):
            start = time.perf_counter()
            compiler = ["nvcc", "-cubin", "-arch=sm_90", "-lineinfo", f"-D{flags['define']}", str(source)]
            subprocess.run([*compiler, "-o", folder / "alone.cubin"], check=True)
            alone.append(time.perf_counter() - start)
            report = kernwright.replay(file, source=source, **flags)
            whole.append(time.perf_counter() - start - alone[-1])
            if report["exit_status"] != 0:
                return False
        print(f"{launch['memory_bytes'] >> 20} MiB: nvcc {median(alone):.2f} s, replay {median(whole):.2f} s")
    return True


def hard(folder: Path) -> bool:
    """10 MB out of 20 GB, and what must be refused."""
    report = kernwright.capture([built(SOURCES / "hard.cu", folder)], output=folder / "hard.kwcap")
    stored = {launch["kernel"]: launch["stored_bytes"] for launch in report["launches"]}
    refused = {refusal["kernel"] for refusal in report["refused"]}
    print(f"stored {stored}; refused {sorted(refused)}")
    return stored["in_large_pool"] < 50e6 and refused == {
        "scramble",
        "reads_texture",
        "waits_for_host",
        "only_in_graph",
    }


def main() -> int:
    parts = {part.__name__: part for part in (times, edits, kinds, training, loop, hard)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=parts)
    with tempfile.TemporaryDirectory() as folder:
        failed = [name for name in parser.parse_args().parts if not parts[name](Path(folder))]
    print(f"wrong: {', '.join(failed)}" if failed else "all results are right")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
