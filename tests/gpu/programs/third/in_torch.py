"""PyTorch programs with one planted cause each. Usage: in_torch.py PROGRAM [time]"""

import io

import torch
import torch.nn.functional as F  # noqa: N812
import turns
from models import HALF, mlp, trainer
from PIL import Image
from torch import nn


class Pictures(torch.utils.data.Dataset):
    def __init__(self, cached):
        self.file = io.BytesIO()
        Image.effect_noise((384, 384), 40).convert("RGB").save(self.file, "JPEG")
        self.cached, self.tensor = cached, torch.zeros(3, 32, 32, dtype=torch.bfloat16)

    def __len__(self):
        return 1 << 16

    def __getitem__(self, index):
        if not self.cached:
            Image.open(self.file).resize((32, 32))  # decoded_pictures: input-pipeline
        return self.tensor


def decoded_pictures(cured):
    train = trainer(mlp(3072, 6, **HALF))
    batches = iter(torch.utils.data.DataLoader(Pictures(cured), 16))
    return lambda: train(next(batches).cuda().flatten(1).repeat(512, 1))


def looped_optimizer(cured):
    weights = [torch.randn(256, 256, device="cuda") for _ in range(150)]
    means = [torch.zeros_like(each) for each in weights]

    def step():
        if cured:
            torch._foreach_lerp_(means, weights, 0.1)
            return torch._foreach_add_(weights, means, alpha=-1e-3)
        for weight, mean in zip(weights, means):
            weight.add_(mean.lerp_(weight, 0.1), alpha=-1e-3)  # looped_optimizer: launch-bound

    return step


def masked_experts(cured):
    experts = [mlp(2048, 1, **HALF).requires_grad_(False) for _ in range(16)]
    tokens, choice = torch.randn(65536, 2048, **HALF), torch.arange(65536, device="cuda") % 16
    rows = [(choice == number).nonzero()[:, 0] for number in range(16)]

    def step():
        for number, expert in enumerate(experts):
            chosen = rows[number] if cured else (choice == number).nonzero()[:, 0]  # masked_experts: sync
            expert(tokens[chosen])

    return step


def resent_mask(cured):
    q, mask = torch.randn(4, 16, 4096, 64, **HALF), torch.ones(4096, 4096, dtype=torch.bfloat16).tril()
    mask = mask.cuda() if cured else mask

    def step():
        bias = mask.to("cuda")  # resent_mask: copies
        return F.scaled_dot_product_attention(q, q, q, bias)

    return step


def float32_head(cured):
    body, batch = mlp(2048, 6, **HALF).requires_grad_(False), torch.randn(8192, 2048, **HALF)
    head = nn.Linear(2048, 8192, bias=False, device="cuda", dtype=torch.bfloat16 if cured else torch.float32)

    @torch.no_grad()
    def step():
        hidden = body(batch).to(head.weight.dtype)
        return head(hidden)  # float32_head: at-compute-roof

    return step


def counted_tokens(cured):
    train, batch = trainer(mlp(4096, **HALF)), torch.randn(8192, 4096, **HALF)
    words = [f"word{number * 7919 % 30011}" for number in range(120_000)]

    def step():
        loss = train(batch).item()
        return loss if cured else loss / len({word.upper() for word in words})  # counted_tokens: host-bound

    return step


def spelled_out_gate(cured):
    layer, batch = nn.Linear(2048, 2048, **HALF).requires_grad_(False), torch.randn(65536, 2048, **HALF)
    gate = torch.randn_like(batch)

    def step():
        x = layer(batch)
        if cured:
            return F.silu(x).mul_(gate)
        return gate * (x / (1 + torch.exp(-x)))  # spelled_out_gate: at-memory-roof

    return step


if __name__ == "__main__":
    turns.main(globals(), torch.cuda.synchronize)
