"""Harder work for capture: each part is run on its own, and every kernel that it launches must replay."""

import os
import sys

os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"

import torch
from torch.nn import functional


def random(*shape, dtype=torch.float32):
    return torch.randn(*shape).to(dtype).cuda()


def compiled():
    """torch.compile, forward and backward."""
    x, weight = random(512, 1024, dtype=torch.bfloat16), random(1024, dtype=torch.bfloat16).requires_grad_()
    torch.compile(lambda x: functional.silu(functional.rms_norm(x, (1024,), weight)).float().square().mean())(
        x
    ).backward()


def libraries():
    """cuBLAS and cuDNN, whose kernels take tensor maps, on two streams and then in a graph."""
    a, b = random(1024, 1024, dtype=torch.bfloat16), random(1024, 1024, dtype=torch.bfloat16)
    small, one = a.to(torch.float8_e4m3fn), torch.ones((), device="cuda")
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        functional.linear(a, b, b[0])
    torch._scaled_mm(small, small.t(), one, one, out_dtype=torch.float16)
    torch.bmm(a.view(16, 256, 256).float(), b.view(16, 256, 256).float())
    a[:8].half() @ random(1024, 64, dtype=torch.float16)
    functional.conv2d(random(4, 32, 28, 28, dtype=torch.float16), random(64, 32, 3, 3, dtype=torch.float16))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        functional.linear(a, b, b[0])
    graph.replay()


def step():
    """A training step: random numbers, atomics, sorts, and tables of pointers."""
    model = torch.nn.Sequential(
        torch.nn.Embedding(500, 128),
        torch.nn.Dropout(0.1),
        torch.nn.LayerNorm(128),
        torch.nn.Linear(128, 500),
    ).cuda()
    tokens = torch.randint(500, (4096,)).cuda()
    logits = model(tokens)
    functional.cross_entropy(logits, tokens).backward()
    torch.optim.AdamW(model.parameters(), fused=True).step()
    logits.detach().topk(5)
    logits.detach().flatten().cumsum(0)
    torch.zeros(500, 500, device="cuda").index_add_(0, tokens, logits.detach())
    (logits > 1).nonzero()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
    torch.cuda.synchronize()
