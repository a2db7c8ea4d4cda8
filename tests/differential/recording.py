"""What the real instructions gave, in little space, and whether other results agree with it.

    cd tests && python3 -m differential.recording CATALOGUE.json OUT/results.tar.xz

writes the fixtures: a checksum for each exact instruction, and every result of each approximate one.
"""

import functools
import io
import json
import math
import struct
import sys
import tarfile
import zlib
from pathlib import Path

from differential import operands
from differential.probes import all_probes

FOLDER = Path(__file__).resolve().parent.parent / "fixtures" / "ptx"
CHECKSUMS, APPROXIMATE = FOLDER / "checksums.txt", FOLDER / "approximate.tar.xz"

# The PTX manual's bounds, as powers of two: relative, then absolute.
STATED_ERRORS = {
    "div f32": (-22, None),
    "rcp f32": (-23, None),
    "rcp f64": (-20, None),
    "sqrt f32": (-23, None),
    "rsqrt f32": (-22.9, None),
    "rsqrt f64": (-20, None),
    "sin f32": (None, -20.5),
    "cos f32": (None, -20.5),
    "lg2 f32": (-22, -22),
    "ex2 f32": (-22, None),
    "ex2 f16": (-9.9, None),
    "ex2 bf16": (-7, None),
    "tanh f32": (-11, None),
    "tanh f16": (None, -10.987),
    "tanh bf16": (None, -8),
}


def read_archive(path):
    with tarfile.open(path) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def write_archive(path, results):
    with tarfile.open(path, "w:xz", preset=1) as archive:
        for name, result in sorted(results.items()):
            member = tarfile.TarInfo(name)
            member.size = len(result)
            archive.addfile(member, io.BytesIO(result))


def is_approximate(probe):
    return ".approx" in probe.name or ".full" in probe.name


def words_of(probe, result):
    """Which NaN an f64 operation gives is the one thing that is not compared."""
    words = struct.unpack(f"<{len(result) // 8}Q", result)
    if probe.outputs == ["f64"] and probe.family in ("Float", "Convert"):
        return [2**63 - 1 if word % 2**63 > 0x7FF << 52 else word for word in words]
    return words


def checksum(probe, result):
    words = words_of(probe, result)
    return f"{zlib.crc32(struct.pack(f'<{len(words)}Q', *words)):08x}"


@functools.cache
def checksums():
    lines = CHECKSUMS.read_text().splitlines()
    return {line[9:]: line[:8] for line in lines}


@functools.cache
def approximate_results():
    return read_archive(APPROXIMATE)


def is_recorded(probe):
    return probe.name in checksums() or probe.name in approximate_results()


def _is_close(opcode, kind, argument, ours, real):
    relative, absolute = (2.0**bound if bound else 0 for bound in STATED_ERRORS[f"{opcode} {kind}"])
    if opcode in ("sin", "cos") and 2 * math.pi < abs(argument) < math.inf:
        absolute = 2**-14.7 if abs(argument) <= 100 * math.pi else math.inf
    if math.isnan(real) or math.isnan(ours):
        return (math.isnan(real) and math.isnan(ours)) or absolute == math.inf
    # Each side may err by the bound, and by the last digit of a subnormal.
    return math.isclose(ours, real, rel_tol=2 * relative, abs_tol=2 * max(absolute, operands.decode(kind, 1)))


def _agrees(probe, row, ours, real):
    if ours == real or not is_approximate(probe):
        return ours == real
    opcode, kind = probe.name.split(".")[0], probe.outputs[0].removesuffix("x2")
    lanes = range(0, operands.width(probe.outputs[0]), operands.width(kind))
    return all(
        _is_close(opcode, kind, *(operands.decode(kind, word >> shift) for word in (row[0], ours, real)))
        for shift in lanes
    )


def differences(probe, result, real):
    """A line for each word of `result` that the real instruction's contradicts."""
    if result == real:
        return []
    rows, count = probe.rows(), len(probe.outputs)
    return [
        f"{probe.name}({', '.join(map(hex, rows[i // count]))})[{i % count}] = {ours:#x}, not {theirs:#x}"
        for i, (ours, theirs) in enumerate(zip(words_of(probe, result), words_of(probe, real)))
        if not _agrees(probe, rows[i // count], ours, theirs)
    ]


def disagreement(probe, result):
    """How `result` departs from the fixtures, or None."""
    if is_approximate(probe):
        return next(iter(differences(probe, result, approximate_results()[probe.name])), None)
    return (
        None if checksum(probe, result) == checksums()[probe.name] else f"{probe.name} has another checksum"
    )


def main(catalogue, archive):
    results = read_archive(archive)
    probes = [probe for probe in all_probes(json.loads(Path(catalogue).read_text())) if probe.name in results]
    exact = sorted((probe for probe in probes if not is_approximate(probe)), key=lambda probe: probe.name)
    CHECKSUMS.write_text("".join(f"{checksum(probe, results[probe.name])} {probe.name}\n" for probe in exact))
    write_archive(APPROXIMATE, {probe.name: results[probe.name] for probe in probes if is_approximate(probe)})


if __name__ == "__main__":
    main(*sys.argv[1:])
