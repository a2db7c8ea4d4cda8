"""PyTorch programs with one planted cause each. Usage: in_torch.py PROGRAM [time]"""

import json

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
import turns
from models import HALF, mlp, trainer
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel


class Noisy(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 16

    def __getitem__(self, index):
        noise = np.random.default_rng(index).standard_normal((16, 4096))
        return torch.from_numpy(noise.mean(axis=0)).bfloat16()


def few_workers(cured):
    train = trainer(mlp(4096, **HALF))
    batches = iter(torch.utils.data.DataLoader(Noisy(), 32, num_workers=8 if cured else 2, prefetch_factor=1))

    def step():
        batch = next(batches)  # few_workers: input-pipeline
        train(batch.cuda().repeat(256, 1))

    return step


def small_decoder(cured):
    layer = nn.TransformerEncoderLayer(256, 4, 1024, dropout=0, batch_first=True, norm_first=True, **HALF)
    model = nn.TransformerEncoder(layer, 8, enable_nested_tensor=False).requires_grad_(False)
    tokens = torch.randn(1, 32, 256, **HALF)

    def step():
        return model(tokens)  # small_decoder: launch-bound

    if not cured:
        return step
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def logged_norms(cured):
    model, batch = mlp(2048, 24, **HALF), torch.randn(8192, 2048, **HALF)

    def step():
        model.zero_grad()
        model(batch).square().mean().backward()
        if cured:
            return torch.stack(torch._foreach_norm([p.grad for p in model.parameters()]))
        return [p.grad.norm().item() for p in model.parameters()]  # logged_norms: sync

    return step


def fetched_logits(cured):
    model, batch = mlp(4096, **HALF).requires_grad_(False), torch.randn(4096, 4096, **HALF)

    def step():
        logits = model(batch)
        return (logits[:, :2] if cured else logits).cpu()  # fetched_logits: copies

    return step


def math_attention(cured):
    project, x = nn.Linear(1024, 3072, **HALF).requires_grad_(False), torch.randn(8, 2048, 1024, **HALF)

    def step():
        q, k, v = project(x).view(8, 2048, 3, 8, 128).permute(2, 0, 3, 1, 4)
        with sdpa_kernel(SDPBackend.FLASH_ATTENTION if cured else SDPBackend.MATH):
            return F.scaled_dot_product_attention(q, k, v)  # math_attention: at-memory-roof

    return step


def spelled_out_gelu(cured):
    layer, batch = nn.Linear(1024, 4096, **HALF).requires_grad_(False), torch.randn(32768, 1024, **HALF)

    def step():
        x = layer(batch)
        if cured:
            return F.gelu(x, approximate="tanh")
        return 0.5 * x * (1 + torch.tanh(0.798 * (x + 0.0447 * x**3)))  # spelled_out_gelu: at-memory-roof

    return step


def json_log(cured):
    train, batch = trainer(mlp(4096, **HALF)), torch.randn(8192, 4096, **HALF)
    history = [{"step": number, "loss": 1 / (1 + number)} for number in range(7000)]

    def step():
        train(batch)
        return json.dumps(history[-1] if cured else history)  # json_log: host-bound

    return step


def sample_by_sample(cured):
    model, batch = mlp(1024, **HALF).requires_grad_(False), torch.randn(32, 512, 1024, **HALF)

    def step():
        return model(batch) if cured else [model(each) for each in batch]  # sample_by_sample: launch-bound

    return step


if __name__ == "__main__":
    turns.main(globals(), torch.cuda.synchronize)
