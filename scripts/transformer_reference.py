#!/usr/bin/env python3
"""Write models/testdata/transformer.json: the losses and gradients of models.Transformer, as PyTorch computes them.

The model is made of PyTorch's own modules, in float64. Its weights are then given basin's names and layout.
"""

import json
import pathlib
from collections.abc import Callable

import torch
from torch import nn

VOCABULARY, LENGTH, WIDTH, HEADS, BLOCKS, BATCH = 7, 5, 6, 2, 2, 3


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.positions = nn.Embedding(LENGTH, WIDTH)
        self.blocks = [
            nn.TransformerEncoderLayer(
                WIDTH, HEADS, 4 * WIDTH, dropout=0, activation=nn.GELU(approximate="tanh"), batch_first=True, norm_first=True
            )
            for _ in range(BLOCKS)
        ]
        self.stack = nn.ModuleList(self.blocks)
        self.norm = nn.LayerNorm(WIDTH)
        self.output = nn.Linear(WIDTH, VOCABULARY)

    def losses(self, tokens: torch.Tensor, following: torch.Tensor) -> torch.Tensor:
        x = self.tokens(tokens) + self.positions.weight
        for block in self.blocks:
            x = block(x, src_mask=nn.Transformer.generate_square_subsequent_mask(LENGTH))
        logits = self.output(self.norm(x))
        return nn.functional.cross_entropy(logits.transpose(1, 2), following, reduction="none").mean(dim=1)

    def export(self, read: Callable[[torch.Tensor], torch.Tensor]) -> dict[str, list[float]]:
        """Returns what read takes from each parameter."""
        found = {"tokens.weight": read(self.tokens.weight), "positions.weight": read(self.positions.weight)}
        linears, norms = {"output": self.output}, {"norm": self.norm}
        for number, block in enumerate(self.blocks, start=1):
            name, attention = f"block{number}.", block.self_attn
            weights, biases = read(attention.in_proj_weight).chunk(3), read(attention.in_proj_bias).chunk(3)
            for part, weight, bias in zip(["query", "key", "value"], weights, biases, strict=True):
                found |= {f"{name}{part}.weight": weight.T, f"{name}{part}.bias": bias}
            linears |= {name + "mix": attention.out_proj, name + "expand": block.linear1, name + "contract": block.linear2}
            norms |= {name + "norm1": block.norm1, name + "norm2": block.norm2}
        for name, linear in linears.items():
            found |= {name + ".weight": read(linear.weight).T, name + ".bias": read(linear.bias)}
        for name, norm in norms.items():
            found |= {name + ".scale": read(norm.weight), name + ".shift": read(norm.bias)}
        return {name: [round(v, 12) for v in values.flatten().tolist()] for name, values in found.items()}


def gradient(parameter: torch.Tensor) -> torch.Tensor:
    assert parameter.grad is not None
    return parameter.grad


def main() -> None:
    torch.manual_seed(1)
    torch.set_default_dtype(torch.float64)
    model = Transformer()
    with torch.no_grad():
        for parameter in model.parameters():  # so that no bias is 0 and no scale 1
            parameter.copy_((parameter + 0.3 * torch.randn_like(parameter)).round(decimals=2))
    text = torch.randint(VOCABULARY, (BATCH, LENGTH + 1))
    tokens, following = text[:, :-1], text[:, 1:]
    losses = model.losses(tokens, following)
    torch.autograd.backward(losses.mean())
    reference = {
        "pytorch": torch.__version__,
        "model": {"vocabulary": VOCABULARY, "length": LENGTH, "width": WIDTH, "heads": HEADS, "blocks": BLOCKS},
        "tokens": tokens.flatten().tolist(),
        "next": following.flatten().tolist(),
        "losses": losses.tolist(),
        "weights": model.export(torch.Tensor.detach),
        "gradients": model.export(gradient),
    }
    path = pathlib.Path(__file__).resolve().parent.parent / "models" / "testdata" / "transformer.json"
    path.write_text(json.dumps(reference, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
