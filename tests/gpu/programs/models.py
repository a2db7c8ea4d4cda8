"""What the PyTorch programs share."""

import torch
import torch._dynamo  # an optimizer would import it later, which takes seconds
from torch import nn

HALF = {"device": "cuda", "dtype": torch.bfloat16}


def mlp(width, layers=4, **kind):
    return nn.Sequential(*(m for _ in range(layers) for m in (nn.Linear(width, width, **kind), nn.GELU())))


def trainer(model):
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)

    def train(batch):
        loss = model(batch).square().mean()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss

    return train
