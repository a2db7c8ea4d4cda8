"""Runs the lowered probes on an NVIDIA GPU, built by nvcc, and holds them to the real instructions' results.

cd tests && python3 -m differential.twin PATH/TO/kernwright
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from differential import nvidia, recording
from differential.probes import all_probes, source_of
from differential.record import ARCHITECTURE, BATCH, run_probe


def build_twin(program, folder, probes):
    folder.mkdir()
    (folder / "probes.cu").write_text(source_of(probes))
    subprocess.run(
        [program, "port", folder / "probes.cu", "-o", folder / "out"], check=True, capture_output=True
    )
    source = folder / "out" / "probes.cu"
    source.write_text(source.read_text().replace("#include <hip/hip_runtime.h>", ""))
    return nvidia.build(source, ARCHITECTURE, ["-I", source.parent])


def main(program):
    catalogue = json.loads(subprocess.check_output([program, "ptx", "--format", "json"]))
    probes = list(filter(recording.is_recorded, all_probes(catalogue)))
    count = len(probes) // BATCH
    gpu, wrong = nvidia.Gpu(), []
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        cubins = [
            pool.submit(build_twin, program, Path(work) / str(i), probes[i::count]) for i in range(count)
        ]
        for i, cubin in enumerate(cubins):
            if cubin.exception():
                wrong.append(str(cubin.exception()))
                continue
            module = gpu.load(cubin.result())
            for probe in probes[i::count]:
                result = run_probe(gpu, module, probe)
                wrong.append(
                    recording.disagreement(probe, result) if result else f"{probe.name} did not build"
                )
    print(
        *filter(None, wrong), f"{wrong.count(None)} of {len(probes)} lowerings agree on {gpu.name}", sep="\n"
    )
    return any(wrong)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
