#!/usr/bin/env python3
"""Time a step that looks up 256 rows of a long table, in basin and with PyTorch's SparseAdam, on one thread.

Needs Go and PyTorch. The sides take turns, and each keeps its best round.
"""

import argparse
import math
import pathlib
import re
import subprocess
import tempfile
import time
from collections import defaultdict

import torch

ROOT = pathlib.Path(__file__).resolve().parent.parent
BATCH, WIDTH, LENGTHS = 256, 32, (200_000, 2_000_000)
PEER = "PyTorch's SparseAdam"


def pytorch(entries: int, steps: int) -> float:
    """Return the seconds that a step takes."""
    table, targets = torch.nn.Embedding(entries, WIDTH, sparse=True), torch.rand(BATCH, WIDTH)
    optimiser = torch.optim.SparseAdam(table.parameters())
    took = 0.0
    for batches in torch.randint(entries, (2, steps, BATCH)):  # the first half warms up
        start = time.perf_counter()
        for ids in batches:
            optimiser.zero_grad()
            torch.autograd.backward(torch.nn.functional.mse_loss(table(ids), targets))
            optimiser.step()
        took = time.perf_counter() - start
    return took / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    best: dict[str, dict[int, float]] = defaultdict(lambda: dict.fromkeys(LENGTHS, math.inf))
    with tempfile.TemporaryDirectory() as folder:
        bench = pathlib.Path(folder) / "bench"
        subprocess.run(["go", "test", "-c", "-o", bench, "./train/bench"], cwd=ROOT, check=True)
        for _ in range(rounds):
            for entries in LENGTHS:
                best[PEER][entries] = min(best[PEER][entries], pytorch(entries, 500))
            flags = ["-test.run=^$", "-test.bench=TableStep", "-test.benchtime=5000x"]
            output = subprocess.run([bench, *flags], check=True, capture_output=True, text=True).stdout
            for name, length, nanoseconds in re.findall(r"TableStep/(\w+)/(\d+)\S*\s+\d+\s+([\d.]+) ns/op", output):
                best[name][int(length)] = min(best[name][int(length)], float(nanoseconds) / 1e9)
    short, long = LENGTHS
    print(f"| Solver | {short:,} rows | {long:,} rows | Long ÷ short | PyTorch ÷ this, on the short table |\n|---|--:|--:|--:|--:|")
    for name, took in best.items():
        times = f"{took[short] * 1e6:.0f} µs | {took[long] * 1e6:.0f} µs"
        print(f"| {name} | {times} | {took[long] / took[short]:.2f} | {best[PEER][short] / took[short]:.1f} |")


if __name__ == "__main__":
    main()
