"""Runs generated CUDA on the interpreter's seeded inputs, and compares the results with the interpreter's.

Usage: on_gpu.py INCLUDES CASE…, with PyTorch and CuPy. INCLUDES holds tl_templates and CUTLASS's headers. A
CASE is a folder with kernel.cu, last.tir and interpreted.json (see interpreted.cc). It takes one kernel, with
no tensor map, in which no two blocks write the same element.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import cupy
import numpy as np
import torch

REALS = {
    23: torch.float32,
    10: torch.float16,
    7: torch.bfloat16,
    3: torch.float8_e4m3fn,
    2: torch.float8_e5m2,
}
NATURAL, BOOLEAN, REAL = 1, 2, 3


def scramble(seed: Any) -> Any:
    seed = (seed ^ (seed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    seed = (seed ^ (seed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return seed ^ (seed >> np.uint64(31))


def seeded(number: int, tensor: dict[str, Any]) -> Any:
    """As seeded_value in src/tir/values/memory.cc, for the small inputs."""
    seed = scramble(np.array([number + 1], np.uint64))[0] | np.uint64(1)
    random = scramble(cupy.arange(tensor["elements"], dtype=np.uint64) + seed)
    if tensor["kind"] == REAL:
        unit = (random >> np.uint64(11)).astype(np.float64) * 2.0**-53
        return torch.from_dlpack(2 * unit - 1).to(REALS[tensor["mantissa"]])
    if tensor["kind"] == BOOLEAN:
        random &= np.uint64(1)
    elif tensor["bits"] == 8:
        random *= (random >> np.uint64(61)) != 0
    else:
        random %= np.uint64(8)
    return torch.from_dlpack(random.astype(f"{'u' if tensor['kind'] == NATURAL else ''}int{tensor['bits']}"))


def compare(case: Path) -> str:
    ir, said = (case / "last.tir").read_text(), json.loads((case / "interpreted.json").read_text())
    tensors = {each["name"]: seeded(i, each) for i, each in enumerate(said["tensors"]) if each["elements"]}
    name, parameters = re.findall(r"def (\w+)\((.*)\):", ir)[0]
    arguments = [
        np.uint64(tensors[word if word in tensors else word.removesuffix("_flat")].data_ptr())
        if kind == "handle"
        else np.dtype(kind).type(said["scalars"][word])
        for word, kind in re.findall(r"(\w+): T\.(\w+)", parameters)
    ]
    # The grid may be an expression of the kernel's scalars.
    extents = eval(re.findall(r'"thread_extent": (\{.*?\})', ir)[0], {"__builtins__": {}}, said["scalars"])
    grid, block = (
        tuple(extents.get(f"{kind}Idx.{axis}", 1) for axis in "xyz") for kind in ("block", "thread")
    )
    kernel = cupy.RawModule(path=str(case / "kernel.cubin")).get_function(name)
    shared = int([*re.findall(r'"dyn_shared_memory_buf": (\d+)', ir), 0][0])
    kernel.max_dynamic_shared_size_bytes = shared
    torch.cuda.synchronize()
    kernel(grid, block, tuple(arguments), shared_mem=shared)
    cupy.cuda.runtime.deviceSynchronize()
    words = []
    for each in filter(lambda each: each["indices"], said["tensors"]):
        found = tensors[each["name"]].double()[torch.tensor(each["indices"], device="cuda")].cpu().numpy()
        expected = np.array(each["values"], np.float64)
        error = np.nanmax(np.abs(found - expected)) / max(np.sqrt(np.nanmean(expected**2)), 1e-30)
        words.append(
            f"{each['name']}: {len(found)} elements, off by at most {error:.1e} of their typical size"
        )
    return "; ".join(words)


def main() -> None:
    includes, *cases = sys.argv[1:]
    for case in map(Path, cases):
        flags = ["-std=c++20", "-arch=sm_90a", "-cubin", "-w", "--expt-relaxed-constexpr", f"-I{includes}"]
        subprocess.run(["nvcc", *flags, "kernel.cu", "-o", "kernel.cubin"], cwd=case, check=True)
        print(case.name, compare(case), flush=True)


if __name__ == "__main__":
    main()
