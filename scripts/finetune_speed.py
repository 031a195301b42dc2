#!/usr/bin/env python3
"""Time a ZoVH step of basin finetune on distilgpt2 beside its three forward passes in PyTorch, in CPU time on one core.

Usage: finetune_speed.py BASIN, where BASIN is the built command. Needs torch and transformers.
PyTorch gets each saving that basin has, and the fastest of several ways to multiply.
"""

import itertools
import pathlib
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import AutoModelForCausalLM

MODEL = "distilbert/distilgpt2"
BATCH, LENGTH, WIDTH, HEADS, RANK, PROBES = 16, 24, 768, 12, 8, 3
STEPS = 4

Layer = Callable[[Tensor], Tensor]
Multiplier = Callable[[Tensor, Tensor, int], Layer]  # from a weight (outputs, inputs), a bias and the rows to come


def plain(weight: Tensor, bias: Tensor, _: int) -> Layer:
    return lambda x: F.linear(x, weight, bias)


def packed_for_mkl(weight: Tensor, bias: Tensor, rows: int) -> Layer:
    packed = torch.ops.mkl._mkl_reorder_linear_weight(weight, rows)
    return lambda x: torch.ops.mkl._mkl_linear(x, packed, weight, bias, rows)


def packed_for_onednn(weight: Tensor, bias: Tensor, rows: int) -> Layer:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight, rows)
    return lambda x: torch.ops.mkldnn._linear_pointwise(x, packed, bias, "none", [], "")


def heads(x: Tensor) -> Tensor:
    return x.view(BATCH, -1, HEADS, WIDTH // HEADS).transpose(1, 2)


class Block:
    def __init__(self, w: dict[str, Tensor], multiplier: Multiplier, last: bool) -> None:
        every, wanted = BATCH * LENGTH, BATCH if last else BATCH * LENGTH

        def layer(name: str, rows: int, part: slice = slice(None)) -> Layer:
            return multiplier(w[f"{name}.weight"].T[part].contiguous(), w[f"{name}.bias"][part].contiguous(), rows)

        self.w, self.last = w, last
        self.query, self.rest = layer("attn.c_attn", wanted, slice(WIDTH)), layer("attn.c_attn", every, slice(WIDTH, None))
        self.output, self.up, self.down = (layer(name, wanted) for name in ("attn.c_proj", "mlp.c_fc", "mlp.c_proj"))
        self.adapters = [torch.randn(shape) / 50 for shape in [(WIDTH, RANK), (RANK, WIDTH)] * 2]

    def norm(self, name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, (WIDTH,), self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def wanted(self, x: Tensor) -> Tensor:
        return x[LENGTH - 1 :: LENGTH].contiguous() if self.last else x

    def frozen_start(self, x: Tensor) -> tuple[Tensor, ...]:
        h = self.norm("ln_1", x)
        return x, h, self.query(self.wanted(h)), *self.rest(h).split(WIDTH, 1)

    def finish(self, x: Tensor, h: Tensor, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        a, b, c, d = self.adapters
        query, value = torch.addmm(query, self.wanted(h) @ a, b, alpha=2), torch.addmm(value, h @ c, d, alpha=2)
        h = F.scaled_dot_product_attention(heads(query), heads(key), heads(value), is_causal=not self.last)
        x = self.output(h.transpose(1, 2).reshape(-1, WIDTH)).add_(self.wanted(x))
        return self.down(F.gelu(self.up(self.norm("ln_2", x)), approximate="tanh")).add_(x)


def torch_step(w: dict[str, Tensor], multiplier: Multiplier) -> Callable[[], None]:
    blocks = [Block({k.removeprefix(f"h.{i}."): v for k, v in w.items()}, multiplier, i == 5) for i in range(6)]
    tokens, labels = torch.randint(50257, (BATCH, LENGTH)), torch.randint(2, (BATCH,))

    def step() -> None:
        start = blocks[0].frozen_start((w["wte.weight"][tokens] + w["wpe.weight"][:LENGTH]).view(-1, WIDTH))
        for _ in range(PROBES):
            x = blocks[0].finish(*start)
            for block in blocks[1:]:
                x = block.finish(*block.frozen_start(x))
            F.cross_entropy(blocks[0].norm("ln_f", x) @ w["wte.weight"][[7818, 1049]].T, labels)

    return step


def torch_seconds(step: Callable[[], None]) -> float:
    before = time.process_time()
    for _ in range(STEPS // 2):
        step()
    return (time.process_time() - before) / (STEPS // 2)


def basin_seconds(basin: str, folder: pathlib.Path) -> float:
    """The difference between two runs leaves out loading and validating."""
    for name, rows in ("train.csv", 20), ("test.csv", 2):  # 16 are left to train on
        labels = itertools.islice(itertools.cycle("ab"), rows)
        (folder / name).write_text("text,label\n" + "".join(f"{' '.join(['film'] * LENGTH)},{label}\n" for label in labels))
    used = []
    for steps in 1, 1 + 2 * STEPS:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        flags = f"--data train.csv --test test.csv --prompt {{text}} --words a=terrible,b=great --threads 1 --steps {steps} --validate-every 99"
        flags += " --solver zovh:queries=3 --adapt-blocks 6"
        run = subprocess.run([basin, "finetune", MODEL, *flags.split()], cwd=folder, check=False, capture_output=True)
        if not run.stdout:  # a run that did not beat its start fails too, but has made its steps
            raise SystemExit(run.stderr.decode())
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        used.append(after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)
    return (used[1] - used[0]) / (2 * STEPS)


def main() -> None:
    torch.set_num_threads(1)
    weights = AutoModelForCausalLM.from_pretrained(MODEL).transformer.state_dict()
    times: dict[str, list[float]] = {}
    with torch.inference_mode(), tempfile.TemporaryDirectory() as folder:
        steps = {f"PyTorch, {m.__name__}": torch_step(weights, m) for m in (plain, packed_for_mkl, packed_for_onednn)}
        for _ in range(3):
            times.setdefault("basin", []).append(basin_seconds(str(pathlib.Path(sys.argv[1]).resolve()), pathlib.Path(folder)))
            for name, step in steps.items():
                times.setdefault(name, []).append(torch_seconds(step))
    for name, seconds in times.items():
        print(f"{name}: {sorted(seconds)[1]:.2f} s a step, the median of", *(f"{s:.2f}" for s in seconds))


if __name__ == "__main__":
    main()
