"""PyTorch programs with one planted cause each. Usage: in_torch.py PROGRAM [time]"""

import time

import numpy as np
import torch
import torch.nn.functional as F  # noqa: N812
import turns
from models import HALF, mlp, trainer
from torch import nn


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 1 << 16

    def __getitem__(self, index):
        time.sleep(0.0005)  # slow_loader: input-pipeline
        return torch.full((4096,), index % 7, dtype=torch.bfloat16)


def slow_loader(cured):
    train = trainer(mlp(4096, **HALF))
    batches = iter(torch.utils.data.DataLoader(Samples(), 32, num_workers=8 * cured))
    return lambda: train(next(batches).cuda().repeat(256, 1))


def host_metric(cured):
    train, batch = trainer(mlp(4096, **HALF)), torch.randn(4096, 4096, **HALF)
    scores = np.random.default_rng(0).random(200_000).tolist()

    def step():
        loss = train(batch).item()
        return loss if cured else sorted(scores)[100] + loss  # host_metric: host-bound

    return step


def tiny_cells(cured):
    weight, state = torch.randn(64, 64, device="cuda") / 8, torch.randn(8, 64, device="cuda")

    def step():
        h = state
        for _ in range(150):
            h = torch.tanh(h @ weight + state)  # tiny_cells: launch-bound

    if not cured:
        return step
    step()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step()
    return graph.replay


def checked_layers(cured):
    layers, batch = mlp(2048, 24, **HALF).requires_grad_(False), torch.randn(2048, 2048, **HALF)

    def step():
        h, flags = batch, []
        for layer in layers:
            h = layer(h)
            bad = h.isnan().any()
            flags.append(bad if cured else bad.item())  # checked_layers: sync

    return step


def resent_table(cured):
    train, table = trainer(mlp(4096, **HALF)), torch.randn(16384, 4096).bfloat16()
    table = table.cuda() if cured else table

    def step():
        rows = table.cuda()  # resent_table: copies
        train(rows[:4096])

    return step


def full_precision(cured):
    torch.set_float32_matmul_precision("high" if cured else "highest")
    weight, batch = torch.randn(4096, 4096, device="cuda") / 64, torch.randn(4096, 4096, device="cuda")

    def step():
        h = batch
        for _ in range(3):
            h = h @ weight  # full_precision: at-compute-roof
            h = F.layer_norm(h, (4096,))

    return step


def odd_vocabulary(cured):
    head = nn.Linear(1024, 50304 if cured else 50257, bias=False, **HALF).requires_grad_(False)
    hidden = torch.randn(8192, 1024, **HALF)

    def step():
        logits = head(F.layer_norm(hidden, (1024,)))  # odd_vocabulary: uncoalesced
        return logits.argmax(dim=1)

    return step


def emptied_cache(cured):
    train, batch = trainer(mlp(4096, **HALF)), torch.randn(8192, 4096, **HALF)

    def step():
        train(batch)
        return None if cured else torch.cuda.empty_cache()  # emptied_cache: host-bound

    return step


if __name__ == "__main__":
    turns.main(globals(), torch.cuda.synchronize)
