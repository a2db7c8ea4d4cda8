"""Runs random kernels on an NVIDIA GPU and, ported, under `emulate`. From tests/:

    python3 -m random_kernels.compare OUT --seeds 0 5000 --jobs 16

OUT/results.tsv gets a row for each seed: a checksum of its source, NVIDIA's hash, and one of these outcomes.

    same        the port gave NVIDIA's words
    refused     `port` reported an error in the kernel
    differs     the port gave other words, or none, and `port` had said nothing
    unsettled   nvcc's own builds with and without -G disagree, so there is no result to match

OUT/SEED.txt shows where each that differs first does so. With `--recorded FILE`, NVIDIA's hashes come from an
earlier results.tsv, and no GPU is needed. `--record` makes such a file, and needs no HIP compiler. Seeds from
10000 on give the kernels of waits.py.
"""

import argparse
import array
import collections
import json
import os
import re
import shutil
import subprocess
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .kernels import Kernel
from .waits import WaitingKernel

KERNELS_IN_UNIT = 250
ROW = 512
BLOCKER = re.compile(r'_Pragma\("GCC error .*?\\""\)')


def kernel_of(seed):
    return (Kernel if seed < 10000 else WaitingKernel)(seed)


def checksum(kernel):
    return f"{zlib.crc32(kernel.text.encode()):08x}"


def read_results(file):
    """The checksum and NVIDIA's hash, by seed."""
    rows = [line.split("\t") for line in file.read_text().splitlines()]
    return {int(row[0]): (row[1], row[2]) for row in rows if row[3] != "unsettled"}


def execute(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600, check=False)


def build(*command):
    result = execute(*command)
    if result.returncode != 0:
        raise RuntimeError(f"{command[0]} failed: {result.stderr[:4000]}")


class Unit:
    """Many kernels in one file, since the headers cost more to compile than a kernel."""

    def __init__(self, folder, kernels):
        self.folder = folder
        self.kernels = kernels
        self.source = folder / "cuda" / "kernels.cu"
        self.source.parent.mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("program.cuh"), self.source.parent)
        text = '#include "program.cuh"\n'
        self.seed_of_line = [None, None]
        for kernel in kernels:
            text += kernel.text
            self.seed_of_line += [kernel.seed] * kernel.text.count("\n")
        cases = "".join(f"  if (seed == {k.seed}) return random{k.seed}::launch;\n" for k in kernels)
        self.source.write_text(f"{text}Launch launch_of(int seed) {{\n{cases}  abort();\n}}\n")

    def run(self, side, command, seeds, seconds=20):
        """Each seed's hash. A kernel that ends the program has none, and the rest run in a new one."""
        (self.folder / side).mkdir()
        hashes, log = {}, ""
        while seeds:
            result = execute(*command, seconds, self.folder / side, *seeds)
            done = {int(seed): word for seed, word in map(str.split, result.stdout.splitlines())}
            hashes |= done
            seeds = seeds[len(done) + 1 :]
            log += result.stderr if result.returncode != 0 else ""
        return hashes, log

    def on_nvidia(self, *flags):
        program = self.folder / "original"
        build("nvcc", "-w", "-std=c++17", "-arch=sm_90", *flags, self.source, "-o", program)
        return self.run("nvidia", [program], [kernel.seed for kernel in self.kernels], 3)[0]

    def on_emulator(self, kernwright, compiler, wanted):
        """The hashes, the rule that refused each other seed, and what the emulator reported."""
        port, program = self.folder / "hip", self.folder / "ported"
        report = json.loads(
            execute(kernwright, "port", self.source.parent, "-o", port, "--format=json").stdout
        )
        if report["skipped"]:
            raise RuntimeError(f"the port was not analysed: {report['skipped']}")
        refused = {
            self.seed_of_line[finding["location"]["line"]]: finding["rule"]
            for finding in report["findings"]
            if finding["severity"] == "error"
        }
        # A refused kernel keeps its whole unit from building. It is not run.
        ported = port / self.source.name
        ported.write_text(BLOCKER.sub("", ported.read_text()))
        (unit,) = json.loads((port / "kernwright/units.json").read_text())
        flags = [str(port) if flag == "." else flag for flag in unit["arguments"][1:-2]]
        flags += ["-w", "-O3", "-Xarch_host", "-O0", "-g0", "--offload-arch=gfx942"]
        build(compiler, *flags, ported, "-o", program)
        seeds = [
            kernel.seed for kernel in self.kernels if kernel.seed in wanted and kernel.seed not in refused
        ]
        hashes, log = self.run("amd", [kernwright, "emulate", "--", program], seeds)
        return hashes, refused, log

    def first_difference(self, kernel):
        files = [self.folder / side / str(kernel.seed) for side in ("nvidia", "amd")]
        if not all(file.exists() for file in files):
            return "One side has no words.\n"
        nvidia, amd = (array.array("I", file.read_bytes()) for file in files)
        # The first row holds the threads' own cells, which any statement may set.
        wrong = [n for n in [*range(ROW, len(amd)), *range(ROW)] if nvidia[n] != amd[n]]
        row = wrong[0] // ROW
        words = [
            f"thread {n % ROW}: NVIDIA {nvidia[n]:08x}, AMD {amd[n]:08x}\n" for n in wrong if n // ROW == row
        ]
        statement = kernel.rows[row - 1] if 0 < row <= len(kernel.rows) else "the atomics"
        return f"row {row}, {len(words)} words: {statement}\n{''.join(words[:12])}"


def write_results(out, rows):
    with (out / "results.tsv").open("a") as file:
        file.write("".join(rows))
    return [row.split()[3] for row in rows]


def record(seeds, options):
    kernels = [kernel_of(seed) for seed in seeds]
    with tempfile.TemporaryDirectory() as scratch:
        nvidia = Unit(Path(scratch) / "all", kernels).on_nvidia()
        debug = Unit(Path(scratch) / "debug", kernels).on_nvidia("-G")
    outcomes = {seed: "recorded" for seed, word in nvidia.items() if debug.get(seed) == word}
    rows = [
        f"{k.seed}\t{checksum(k)}\t{nvidia.get(k.seed, '-')}\t{outcomes.get(k.seed, 'unsettled')}\n"
        for k in kernels
    ]
    return write_results(options.out, rows)


def compare(seeds, options):
    kernels = [kernel_of(seed) for seed in seeds]
    with tempfile.TemporaryDirectory() as scratch:
        unit = Unit(Path(scratch) / "all", kernels)
        if options.recorded:
            recorded = read_results(options.recorded)
            nvidia = {
                k.seed: recorded[k.seed][1] for k in kernels if recorded.get(k.seed, "-")[0] == checksum(k)
            }
        else:
            nvidia = unit.on_nvidia()
        amd, refused, log = unit.on_emulator(options.kernwright, options.compiler, nvidia)
        suspects = [
            k
            for k in kernels
            if k.seed in nvidia and k.seed not in refused and amd.get(k.seed) != nvidia[k.seed]
        ]
        debug = (
            nvidia
            if options.recorded or not suspects
            else Unit(Path(scratch) / "debug", suspects).on_nvidia("-G")
        )
        rows = []
        for kernel in kernels:
            seed = kernel.seed
            outcome = (
                "unsettled"
                if seed not in nvidia
                else f"refused\t{refused[seed]}"
                if seed in refused
                else "same"
            )
            if kernel in suspects:
                outcome = "differs" if debug.get(seed) == nvidia[seed] else "unsettled"
                (options.out / f"{seed}.txt").write_text(f"{outcome}\n{unit.first_difference(kernel)}")
            rows.append(f"{seed}\t{checksum(kernel)}\t{nvidia.get(seed, '-')}\t{outcome}\n")
    if log:
        (options.out / f"emulate-{seeds[0]}.log").write_text(log[:20000])
    return write_results(options.out, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs=2, default=[0, 5000], metavar=("FIRST", "END"))
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--recorded", type=Path)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--unit", type=int, default=KERNELS_IN_UNIT, help="the kernels to a file")
    parser.add_argument("--kernwright", default="kernwright")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    deps = Path(os.environ.get("KERNWRIGHT_DEPS", Path.home() / ".cache" / "kernwright"))
    options.compiler = os.environ.get("HIPCXX", deps / "rocm/bin/hipcc")

    def outcomes_of(first):
        seeds = list(range(first, min(first + options.unit, options.seeds[1])))
        try:
            return (record if options.record else compare)(seeds, options)
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            (options.out / f"unit-{first}.log").write_text(str(error))
            return ["not built"] * len(seeds)

    with ThreadPoolExecutor(options.jobs) as pool:
        units = pool.map(outcomes_of, range(*options.seeds, options.unit))
        counts = collections.Counter(outcome for unit in units for outcome in unit)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return 1 if counts["differs"] or counts["not built"] else 0


if __name__ == "__main__":
    raise SystemExit(main())
