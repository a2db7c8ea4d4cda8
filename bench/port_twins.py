"""Ports self-checking public programs and runs each as a twin beside its original. Needs an NVIDIA GPU.

CORPUS holds checkouts of NVIDIA/cuda-samples and karpathy/llm.c. Every program below checks its own
results and needs no data file, display or second GPU.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent

SAMPLES = {
    "0_Introduction": """asyncAPI fp16ScalarProduct matrixMul mergeSort simpleAWBarrier simpleAtomicIntrinsics
        simpleCubemapTexture simpleLayeredTexture simpleOccupancy simplePitchLinearTexture simpleTemplates
        simpleVoteIntrinsics simpleZeroCopy vectorAdd""",
    "2_Concepts_and_Techniques": """convolutionSeparable histogram inlinePTX reduction reductionMultiBlockCG
        scalarProd shfl_scan threadFenceReduction""",
    "3_CUDA_Features": "binaryPartitionCG globalToShmemAsyncCopy warpAggregatedAtomicsCG",
    "5_Domain_Specific": "binomialOptions quasirandomGenerator",
    "6_Performance": "transpose",
}
# Each takes the number of the kernel to check. These are the ones with warp operations and cache hints.
LLM_C = {"layernorm_forward": 3, "global_norm": 3, "gelu_forward": 2}


def programs(corpus: Path) -> dict[str, list[str]]:
    """The arguments of `kernwright port` for each program."""
    found = {"attention": [str(ROOT / "examples/attention")]}
    for name, kernel in LLM_C.items():
        found[name] = [str(corpus / f"llm.c/dev/cuda/{name}.cu"), "--", name, str(kernel)]
    for group, names in SAMPLES.items():
        for name in names.split():
            found[name] = [str(corpus / "cuda-samples/Samples" / group / name)]
    return found


def run_twin(kernwright: str, arguments: list[str], timeout: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        command = [kernwright, "port", "-o", out, "--verify=run", "--format=json", f"--timeout={timeout}"]
        result = subprocess.run([*command, *arguments], capture_output=True, text=True, check=False)
    report: dict[str, Any] = json.loads(result.stdout or "{}")
    return report or {"programs": [], "skipped": [{"why": result.stderr.strip()}]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--program", default=str(ROOT / "build/bin/kernwright"))
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--timeout", type=int, default=120, help="seconds for one build or run")
    parser.add_argument("--reports", type=Path, help="a folder to keep each JSON report in")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    chosen = {n: a for n, a in programs(options.corpus).items() if not options.only or n in options.only}

    def passes(name: str) -> bool:
        report = run_twin(options.program, chosen[name], options.timeout)
        if options.reports:
            (options.reports / f"{name}.json").write_text(json.dumps(report, indent=1))
        result = (report["programs"] or [{"outcome": "not run", "detail": report["skipped"][-1]["why"]}])[0]
        print(f"{name:26} {result['outcome']:9} {result['detail']}", flush=True)
        return bool(result["outcome"] == "passed")

    with ThreadPoolExecutor(options.jobs) as pool:
        passed = sum(pool.map(passes, chosen))
    print(f"{passed} of {len(chosen)} passed")
    return int(passed < len(chosen))


if __name__ == "__main__":
    sys.exit(main())
