#!/usr/bin/env python3
"""Print graph/testdata/gradient_penalty.json: PyTorch's gradient of a small critic's cost with the penalty of WGAN-GP, in float64."""

import json

import torch
from torch.nn.functional import conv2d, max_pool2d, softplus

SHAPES = [(2, 1, 3, 3), (8, 5), (1, 5), (5, 1)]


def main() -> None:
    generator = torch.Generator().manual_seed(1)
    images, *weights = [
        (torch.randn(shape, generator=generator, dtype=torch.float64) / 2).round(decimals=3).requires_grad_()
        for shape in [(3, 1, 4, 4), *SHAPES]
    ]
    filters, hidden, bias, head = weights
    x = images * 0.5
    scores = torch.tanh(max_pool2d(softplus(conv2d(x, filters, padding=1)), 2).flatten(1) @ hidden + bias) @ head
    (slopes,) = torch.autograd.grad(scores.sum(), x, create_graph=True)
    cost = scores.mean() + 10 * (slopes.flatten(1).norm(dim=1) - 1).square().mean()
    gradient = [g for part in torch.autograd.grad(cost, weights) for g in part.flatten().tolist()]
    given = {"shapes": SHAPES, "weights": [w.flatten().tolist() for w in weights], "images": images.flatten().tolist()}
    print(json.dumps({**given, "cost": cost.item(), "gradient": gradient}))


if __name__ == "__main__":
    main()
