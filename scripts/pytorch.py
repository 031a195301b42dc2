#!/usr/bin/env python3
"""Time basin and PyTorch on the same work, on one thread, and print both sides.

Needs Go and PyTorch 2 (conda-forge's pytorch-cpu). The two sides take turns, and each keeps its best round.
PyTorch runs eagerly with subnormals flushed, and gets the fastest of several ways to write each job.
"""

import argparse
import functools
import os
import pathlib
import re
import subprocess
import sys
import tempfile
import timeit

# The libraries read these as they load. A forced core type would hold OpenBLAS to slower kernels.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
# Keep large tensors on glibc's heap, so that PyTorch does not pay for fresh pages at every step.
if sys.platform == "linux" and "MALLOC_MMAP_MAX_" not in os.environ:
    os.execve(sys.executable, sys.orig_argv, os.environ | {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)})

import torch
import torch.nn.functional as F

ROOT = pathlib.Path(__file__).resolve().parent.parent
RATE = 1e-4


def weight(*shape):
    return 0.05 * torch.randn(*shape)


def sgd_steps(loss, weights):
    """Returns one SGD step written with torch.optim, and one by hand."""
    weights = [w.requires_grad_() for w in weights]
    optimiser = torch.optim.SGD(weights, lr=RATE)

    def stock():
        optimiser.zero_grad()
        loss(*weights).backward()
        optimiser.step()

    def by_hand():
        gradients = torch.autograd.grad(loss(*weights), weights)
        with torch.no_grad():
            torch._foreach_add_(weights, gradients, alpha=-RATE)

    return [stock, by_hand]


def phase():
    a, y = torch.randn(32, 150), torch.rand(32)
    return sgd_steps(lambda x: F.mse_loss((a @ x).square(), y), [weight(150)])


def student():
    x, y = torch.randn(30, 19), torch.rand(30)
    return sgd_steps(lambda w: 0.5 * F.mse_loss((x @ w).relu_().sum(1), y), [weight(19, 19)])


def mlp_problem():
    """Returns the weights, images and labels of the 784-128-10 network."""
    return [weight(128, 784), weight(128), weight(10, 128), weight(10)], torch.randn(128, 784), torch.randint(10, (128,))


def mlp_loss(weights, x, labels):
    w1, b1, w2, b2 = weights
    return F.cross_entropy(F.linear(F.linear(x, w1, b1).relu_(), w2, b2), labels)


def mlp():
    weights, x, labels = mlp_problem()
    return sgd_steps(lambda *w: mlp_loss(w, x, labels), weights)


def cnn():
    def steps(layout):
        x, labels = torch.randn(64, 1, 28, 28).to(memory_format=layout), torch.randint(10, (64,))

        def loss(f1, f2, w, b):
            h = F.max_pool2d(F.conv2d(x, f1, padding=1).relu_(), 2)
            h = F.max_pool2d(F.conv2d(h, f2, padding=1).relu_(), 2)
            return F.cross_entropy(F.linear(h.flatten(1), w, b), labels)

        filters = [weight(16, 1, 3, 3), weight(32, 16, 3, 3)]
        return sgd_steps(loss, [f.to(memory_format=layout) for f in filters] + [weight(10, 1568), weight(10)])

    return steps(torch.contiguous_format) + steps(torch.channels_last)


def product():
    a, b, c = torch.randn(3, 512, 512)
    return [functools.partial(torch.mm, a, b, out=c)]


def sample_gradients():
    each = torch.func.vmap(torch.func.grad(mlp_loss), in_dims=(None, 0, 0))
    return [functools.partial(each, *mlp_problem())]


# The work, its ways in PyTorch, and basin's package and benchmark.
ROWS = [
    ("SGD step, phase retrieval 32x150", phase, "bench", "Step/{}/phase/sgd"),
    ("SGD step, student 30x19x19", student, "bench", "Step/{}/student/sgd"),
    ("SGD step, MLP 784-128-10, batch 128", mlp, "bench", "Step/{}/mlp/sgd"),
    ("SGD step, CNN 28x28, batch 64", cnn, "bench", "Step/{}/cnn/sgd"),
    ("512x512 product", product, "kernel", "Product/{}/512"),
    ("Per-sample gradients of the MLP", sample_gradients, "bench", "SampleGradients/{}/mlp"),
]


def time_pytorch(run, seconds):
    run()
    count = max(1, round(seconds / timeit.timeit(run, number=1)))
    return timeit.timeit(run, number=count) / count


def output_of(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


@functools.cache
def build(package, folder):
    binary = os.path.join(folder, package + ".test")
    output_of("go", "test", "-c", "-o", binary, "./internal/" + package)
    return binary


def time_basin(binary, name, seconds):
    pattern = "/".join(f"^{part}$" for part in ("Benchmark" + name).split("/"))
    output = output_of(binary, "-test.run=^$", "-test.cpu=1", f"-test.bench={pattern}", f"-test.benchtime={seconds}s")
    times = re.findall(r"([\d.]+) ns/op", output)
    if len(times) != 1:
        sys.exit(f"expected one result from Benchmark{name}, got:\n{output}")
    return float(times[0]) * 1e-9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="turns for each side (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.3, help="length of a turn (default: %(default)s)")
    parser.add_argument("--only", default="", help="run only the rows whose name holds this text")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")
    rows = [row for row in ROWS if args.only.lower() in row[0].lower()]
    if not rows:
        parser.error("--only matches none of: " + "; ".join(row[0] for row in ROWS))

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.manual_seed(1)
    print(f"PyTorch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()}), {output_of('go', 'version')}")
    print(f"{'Work':<38}{'Type':<9}{'basin, us':>12}{'PyTorch, us':>14}{'PyTorch/basin':>15}")
    with tempfile.TemporaryDirectory() as folder:
        for dtype in ("float32", "float64"):
            torch.set_default_dtype(getattr(torch, dtype))
            for work, make_ways, package, name in rows:
                binary, ways = build(package, folder), make_ways()
                ours = theirs = float("inf")
                for _ in range(args.rounds):
                    ours = min(ours, time_basin(binary, name.format(dtype), args.seconds))
                    theirs = min(theirs, *(time_pytorch(way, args.seconds) for way in ways))
                print(f"{work:<38}{dtype:<9}{ours * 1e6:>12.1f}{theirs * 1e6:>14.1f}{theirs / ours:>15.2f}", flush=True)


if __name__ == "__main__":
    main()
