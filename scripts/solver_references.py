#!/usr/bin/env python3
"""Print solvers/testdata/baselines.json: the weights that reference optimisers give for fixed gradients.

Needs torch 2.9 or later, schedulefree and lion-pytorch. Everything is in float64.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any
from unittest import mock

import torch
from lion_pytorch import Lion
from schedulefree import AdamWScheduleFree

SHAPES = [(3, 5), (6, 2), (2, 2, 2, 2), (1, 4)]
STEPS = 6

Tensors = Sequence[torch.Tensor]
Optimisers = Sequence[torch.optim.Optimizer]


def draw(generator: torch.Generator) -> Tensors:
    """Draw a value for each weight. The filters are a matrix here, because torch.optim.Muon takes nothing else."""
    return [torch.randn(shape, generator=generator, dtype=torch.float64).flatten(1).round(decimals=3) for shape in SHAPES]


def flat(tensors: Tensors) -> list[float]:
    return [x for t in tensors for x in t.flatten().tolist()]


def groups(w: Tensors) -> list[dict[str, Any]]:
    return [{"params": w[:3]}, {"params": w[3:], "lr": 0.3, "weight_decay": 0}]


def muon(w: Tensors) -> Optimisers:
    return [torch.optim.Muon(w[:3], adjust_lr_fn="match_rms_adamw"), torch.optim.AdamW(w[3:], weight_decay=0.1)]


def muon_with_settings(w: Tensors) -> Optimisers:
    return [
        torch.optim.Muon(w[1:3], lr=0.1, momentum=0.8, weight_decay=0.5, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([{"params": w[:1]}, groups(w)[1]], lr=0.1, weight_decay=0.5),
    ]


def run(make: Callable[[Tensors], Optimisers], start: Tensors, gradients: Sequence[Tensors]) -> dict[str, list[float]]:
    weights = [t.clone().requires_grad_() for t in start]
    optimisers = make(weights)
    averagers = [o for o in optimisers if isinstance(o, AdamWScheduleFree)]
    for averager in averagers:
        averager.train()
    for step in gradients:
        for weight, gradient in zip(weights, step, strict=True):
            weight.grad = gradient.clone()
        for optimiser in optimisers:
            optimiser.step()
    last = flat(weights)
    for averager in averagers:
        averager.eval()
    return {"last": last, "scored": flat(weights)}


def main() -> None:
    generator = torch.Generator().manual_seed(1)
    start, gradients = draw(generator), [draw(generator) for _ in range(STEPS)]
    for step in gradients:
        step[0][0, 0] = 0  # the sign of 0 is 0
    makers: dict[str, Callable[[Tensors], Optimisers]] = {
        "Muon": muon,
        "Muon with settings": muon_with_settings,
        "Lion": lambda w: [Lion(w)],
        "Lion with settings": lambda w: [Lion(groups(w), lr=0.1, betas=(0.5, 0.8), weight_decay=0.5)],
        "ScheduleFree": lambda w: [AdamWScheduleFree(w)],
        "ScheduleFree with settings": lambda w: [
            AdamWScheduleFree(groups(w), lr=0.1, betas=(0.5, 0.8), weight_decay=0.5, warmup_steps=3)
        ],
        "SGD with settings": lambda w: [torch.optim.SGD(groups(w), lr=0.1, momentum=0.8, weight_decay=0.5)],
        "AdamW with settings": lambda w: [torch.optim.AdamW(groups(w), lr=0.1, weight_decay=0.5)],
    }
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        runs = {name: run(make, start, gradients) for name, make in makers.items()}
    runs["Muon in bfloat16"] = run(muon, start, gradients)
    print(json.dumps({"shapes": SHAPES, "start": flat(start), "gradients": [flat(g) for g in gradients], "runs": runs}))


if __name__ == "__main__":
    main()
