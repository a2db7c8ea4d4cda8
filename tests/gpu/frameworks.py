"""Small GPU programs in each framework. Usage: frameworks.py SCENARIO"""

import os
import sys


def pytorch():
    import torch

    x = torch.ones(1024, 1024, device="cuda")
    with torch.cuda.nvtx.range("steps"):
        for _ in range(10):
            y = torch.softmax(x @ x, dim=1)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y.mul_(2)
    for _ in range(10):
        graph.replay()
    assert y.sum().item() == 1024 * 1024
    triton_kernel()


def triton_kernel(times=3):
    import torch
    import triton
    import triton.language as tl

    @triton.jit
    def triton_double(x, BLOCK: tl.constexpr):  # noqa: N803
        at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(at, tl.load(at) * 2)

    x = torch.ones(1 << 24, device="cuda")
    for _ in range(times):
        triton_double[(x.numel() // 1024,)](x, BLOCK=1024)
    assert x[-1].item() == 2**times


def cupy():
    import cupy as cp

    source = """extern "C" __global__ void cupy_strided(float* x) {
        x[(blockIdx.x * blockDim.x + threadIdx.x) * 16] += 1;
    }"""
    x = cp.zeros(1 << 26, dtype=cp.float32)
    kernel = cp.RawKernel(source, "cupy_strided")
    for _ in range(3):
        kernel((1 << 14,), (256,), (x,))
    assert x[:1].get()[0] == 3


def data_loader():
    import torch

    rows = torch.arange(8.0).repeat_interleave(1 << 18).view(8, -1)
    for number, batch in enumerate(torch.utils.data.DataLoader(rows, num_workers=1, pin_memory=True)):
        if number == 0:
            triton_kernel(12)
        assert (batch.cuda() == number).all()


def ranks():
    """Under torchrun, with both ranks on one GPU. Rank 1 has four times the work."""
    import torch

    x = torch.ones(1 << 26, device="cuda")
    for _ in range(50 * (1 + 3 * int(os.environ["RANK"]))):
        x.add_(1)
    torch.cuda.synchronize()


def shapes():
    import torch

    up, down = torch.nn.Linear(1024, 4096, device="cuda"), torch.nn.Linear(4096, 256, device="cuda")
    x = torch.ones(2048, 1024, device="cuda")
    for _ in range(20):
        h = up(x)  # up
        down(h).sum().backward()
    torch.cuda.synchronize()


def serving():
    """Steps until a file `stop` appears, and checks every result. A file `pace` holds a step's time."""
    import time
    from pathlib import Path

    import torch

    x, weight = torch.ones(2048, 2048, device="cuda"), torch.eye(2048, device="cuda")
    count, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        count.add_(1)
    steps, longest = 0, 0
    while not Path("stop").exists():
        start = time.perf_counter()
        y = x @ weight  # product
        for _ in range(50):
            x.mul_(1)
        graph.replay()
        steps += 1
        assert (y[7, 7].item(), count.item()) == (1, steps)
        time.sleep(0.004)  # idle
        longest = max(longest, time.perf_counter() - start) if steps > 20 else 0
        if steps % 20 == 0:
            Path("pace").write_text(f"{time.perf_counter() - start:.5f}")
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as own:
        x.mul_(1)
        torch.cuda.synchronize()
    print(steps, f"{longest:.3f}", sum("elementwise" in event.name for event in own.events()))


def torch_profiler():
    import torch

    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]):
        x = torch.ones(1024, device="cuda")
        for _ in range(10):
            x.add_(1)
    for _ in range(10):
        x.add_(1)
    assert x[0].item() == 21


if __name__ == "__main__":
    globals()[sys.argv[1]]()
