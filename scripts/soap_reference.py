#!/usr/bin/env python3
"""Print solvers/testdata/soap.json: the weights that pytorch-optimizer's SOAP gives for fixed gradients.

Everything is in float64. No covariance lacks more than one rank, since the basis of a larger null space is arbitrary.
"""

import json
from collections.abc import Callable, Sequence
from unittest import mock

import torch
from pytorch_optimizer import SOAP

SHAPES = [(3, 3), (5, 4), (2, 3, 2, 2), (4,), (2, 1)]
STEPS = 24

Tensors = Sequence[torch.Tensor]


def draw(generator: torch.Generator) -> Tensors:
    return [torch.randn(shape, generator=generator, dtype=torch.float64).round(decimals=2) for shape in SHAPES]


def flat(tensors: Tensors) -> list[float]:
    return [x for t in tensors for x in t.flatten().tolist()]


def with_settings(w: Tensors) -> SOAP:
    groups = [{"params": w[:1], "max_precondition_dim": 1}, {"params": w[1:3]}, {"params": w[3:], "lr": 0.3, "weight_decay": 0}]
    return SOAP(groups, lr=0.1, betas=(0.5, 0.8), eps=0.01, weight_decay=0.5, precondition_frequency=3, max_precondition_dim=4)


def run(make: Callable[[Tensors], SOAP], start: Tensors, gradients: Sequence[Tensors]) -> dict[str, list[float]]:
    weights = [t.clone().requires_grad_() for t in start]
    optimiser = make(weights)
    for step in gradients:
        for weight, gradient in zip(weights, step, strict=True):
            weight.grad = gradient.clone()
        optimiser.step()
    return {"last": flat(weights)}


def main() -> None:
    generator = torch.Generator().manual_seed(1)
    start, gradients = draw(generator), [draw(generator) for _ in range(STEPS)]
    makers: dict[str, Callable[[Tensors], SOAP]] = {"defaults": SOAP, "settings": with_settings}
    with mock.patch.object(torch, "float32", torch.float64):  # it rounds before each QR decomposition
        runs = {name: run(make, start, gradients) for name, make in makers.items()}
    print(json.dumps({"shapes": SHAPES, "start": flat(start), "gradients": [flat(g) for g in gradients], "runs": runs}))


if __name__ == "__main__":
    main()
