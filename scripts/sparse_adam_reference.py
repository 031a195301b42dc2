#!/usr/bin/env python3
"""Print solvers/testdata/sparse_adam.json: the weights that PyTorch's SparseAdam gives a small factorisation.

The table is looked up twice, the bias is a table of one column, and Adam moves the dense head. Everything is in float64.
"""

import json
from collections.abc import Sequence

import torch
from torch.nn.functional import embedding

ENTRIES, WIDTH, BATCH, STEPS = 12, 3, 4, 10


def flat(tensors: Sequence[torch.Tensor]) -> list[float]:
    return [x for t in tensors for x in t.flatten().tolist()]


def main() -> None:
    generator = torch.Generator().manual_seed(1)
    start = [
        torch.randn(shape, generator=generator, dtype=torch.float64).round(decimals=3)
        for shape in [(ENTRIES, WIDTH), (ENTRIES, 1), (WIDTH, 1)]
    ]
    left, right = torch.randint(ENTRIES - 1, (2, STEPS, BATCH), generator=generator)  # the last row is never looked up
    targets = torch.randn(STEPS, BATCH, 1, generator=generator, dtype=torch.float64).round(decimals=3)
    shares = torch.tensor([[1.0], [1.0], [1.0], [0.0]])  # a row with a zero gradient still counts as looked up
    runs = {}
    for name, (lr, betas, eps) in {"default": (1e-3, (0.9, 0.999), 1e-8), "settings": (0.1, (0.5, 0.8), 0.01)}.items():
        table, bias, head = weights = [t.clone().requires_grad_() for t in start]
        optimisers = [
            torch.optim.SparseAdam([table, bias], lr=lr, betas=betas, eps=eps),
            torch.optim.Adam([head], lr=lr, betas=betas, eps=eps),
        ]
        for i, j, y in zip(left, right, targets, strict=True):
            pairs = embedding(i, table, sparse=True) * embedding(j, table, sparse=True)
            torch.autograd.backward(((pairs @ head + embedding(j, bias, sparse=True) - y).square() * shares).mean())
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
        runs[name] = flat(weights)
    batches = {"left": left.tolist(), "right": right.tolist(), "targets": targets.squeeze(2).tolist()}
    print(json.dumps({"start": flat(start), **batches, "runs": runs}))


if __name__ == "__main__":
    main()
