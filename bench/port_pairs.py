#!/usr/bin/env python3
"""Holds the port of each CUDA kernel in bench/pairs against the same kernel in plain HIP.

Instructions are counted under `kernwright emulate`, and cycles are modelled by llvm-mca. Neither is a time.
Where there is an AMD GPU, the pairs are also timed on it.
"""

from __future__ import annotations

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from port_counts import PROGRAM, ROOT, WITHOUT_PASS, Counts, call, measure

PAIRS = ROOT / "bench/pairs"
NAMES = sorted(file.stem for file in PAIRS.glob("*.hip"))
# Where each warp of the CUDA has the work of a wavefront of the HIP, a round of the port does twice as much.
WORK_IN_A_ROUND = {"gemm_wmma_direct": 2, "softmax": 2}


def run(
    folder: Path, names: list[str], suffix: str, env: dict[str, str] | None = None
) -> tuple[dict[str, Counts], dict[str, str]]:
    """The counts, and the times if there is a GPU."""
    unit = f"all_{suffix}.hip"
    files = [*(f"{name}.{suffix}" for name in names), "main.cu"]
    (folder / unit).write_text(
        "#include <hip/hip_runtime.h>\n" + "".join(f'#include "{file}"\n' for file in files)
    )
    counts, program, output = measure(folder, unit, env, names, is_port=suffix == "cu")
    if sorted(output.splitlines()) != sorted(f"{name} right" for name in names):
        sys.exit(f"{unit} gave wrong results:\n{output}")
    timed = call(program, "--time", *names).splitlines() if Path("/dev/kfd").exists() else []
    return counts, {line.split()[0]: line.split()[2] for line in timed}


def port(program: str | Path, names: list[str], out: Path) -> Path:
    others = shutil.ignore_patterns("*.hip", *(f"{name}.cu" for name in NAMES if name not in names))
    call(program, "port", shutil.copytree(PAIRS, out.with_suffix(".cuda"), ignore=others), "-o", out)
    for file in PAIRS.glob("*.hip"):
        shutil.copyfile(file, out / file.name)
    return out


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", metavar="NAME", nargs="*", default=NAMES, help="the pairs; all by default")
    parser.add_argument(
        "--before", metavar="PROGRAM", help="an earlier kernwright, whose ports to count as well"
    )
    parser.add_argument(
        "--only-with-pass", action="store_true", help="leave out the port as other compilers build it"
    )
    arguments = parser.parse_args()
    names = arguments.names
    with tempfile.TemporaryDirectory() as scratch:
        out = port(PROGRAM, names, Path(scratch, "now"))
        plain, plain_times = run(out, names, "hip")
        ports = {"port": run(out, names, "cu")}
        if not arguments.only_with_pass:
            ports["without the pass"] = run(out, names, "cu", WITHOUT_PASS)
        if arguments.before:
            before = port(arguments.before, names, Path(scratch, "before"))
            ports["before"] = run(before, names, "cu", WITHOUT_PASS)

    print(
        "| Kernel | HIP's instructions | "
        + " | ".join(f"{title}: counted | modelled" for title in ports)
        + " |"
    )
    print("|---|--:|" + "--:|--:|" * len(ports))
    for name in names:
        peer = plain[f"{name}_kernel"]
        cells = [f"`{name}`", f"{peer.instructions:,}"]
        for counts, _ in ports.values():
            ours = counts[f"{name}_kernel"]
            scratch_note = (
                f", {ours.scratch_bytes} B of scratch" if ours.scratch_bytes > peer.scratch_bytes else ""
            )
            cells.append(f"{ours.instructions / peer.instructions:.2f}{scratch_note}")
            cells.append(f"{ours.cycles / WORK_IN_A_ROUND.get(name, 1) / peer.cycles:.2f}")
        print(f"| {' | '.join(cells)} |")
    for name, time in plain_times.items():
        print(
            f"{name}: HIP {time} us, "
            + ", ".join(f"{title} {times[name]} us" for title, (_, times) in ports.items())
        )
    if not plain_times:
        print("\nThere is no AMD GPU here, so nothing was timed.")


if __name__ == "__main__":
    main()
