"""Runs the probes and the cases on an NVIDIA GPU of compute capability 9.0.

    cd tests && python3 -m differential.record OUT [--catalogue CATALOGUE.json]

OUT gets NAME.expected for each case that has none. With a catalogue, from `kernwright ptx --format json`,
it also gets results.tar.xz: every result of every probe. recording.py makes the fixtures from that.
"""

import argparse
import json
import os
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import port_cases

from differential import nvidia, recording
from differential.probes import all_probes, source_of

ARCHITECTURE = "sm_90"
BATCH = 170


def build_probes(path, probes):
    path.write_text(source_of(probes))
    return nvidia.build(path, ARCHITECTURE)


def run_probe(gpu, module, probe):
    return gpu.run(module, probe.symbol, probe.input_bytes(), probe.result_bytes, probe.blocks, probe.block)


def record_probes(gpu, pool, probes, work, out):
    batches = [probes[i : i + BATCH] for i in range(0, len(probes), BATCH)]
    cubins = [pool.submit(build_probes, work / f"probes{i}.cu", batch) for i, batch in enumerate(batches)]
    results = {}
    for batch, cubin in zip(batches, cubins):
        try:
            module = gpu.load(cubin.result())
            results |= {probe.name: result for probe in batch if (result := run_probe(gpu, module, probe))}
        except RuntimeError as error:
            print(f"LOST the batch from {batch[0].name} to {batch[-1].name}: {error}")
    print(f"{len(results)} of {len(probes)} probes are valid PTX, and ran on {gpu.name}")
    recording.write_archive(out / "results.tar.xz", results)


def record_cases(gpu, pool, work, out):
    cases = [
        case for case in sorted(port_cases.FOLDER.glob("*.cu")) if not case.with_suffix(".expected").exists()
    ]

    def build(case):
        (work / case.name).write_bytes(case.read_bytes())
        return nvidia.build(work / case.name, ARCHITECTURE)

    for case, cubin in zip(cases, pool.map(build, cases)):
        block = port_cases.block_of(case.read_text())
        result = gpu.run(
            gpu.load(cubin), "k", port_cases.input_bytes(), 4 * port_cases.RESULT_WORDS, 1, block
        )
        (out / f"{case.stem}.expected").write_text(port_cases.to_text(port_cases.to_words(result)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--catalogue", type=Path)
    options = parser.parse_args()
    gpu = nvidia.Gpu()
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        if options.catalogue:
            record_probes(
                gpu, pool, all_probes(json.loads(options.catalogue.read_text())), Path(work), options.out
            )
        record_cases(gpu, pool, Path(work), options.out)


if __name__ == "__main__":
    main()
