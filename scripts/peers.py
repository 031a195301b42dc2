#!/usr/bin/env python3
"""Time basin beside PyTorch, torch.compile and JAX on the same work, and print the tables of docs/performance.md.

Needs Go, PyTorch 2, JAX and a C++ compiler. Everything runs on one core, except basin's two-core table.
The sides take turns, and each keeps its best round. A peer gets the fastest of several ways to write each job.
Compilations are cached, so the first run takes several minutes longer than the next.
"""

import argparse
import dataclasses
import functools
import math
import os
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence

ROOT = pathlib.Path(__file__).resolve().parent.parent
CACHE = pathlib.Path(os.environ.get("XDG_CACHE_HOME", pathlib.Path.home() / ".cache")) / "basin-peers"
PEERS = ("PyTorch", "torch.compile", "JAX")


@dataclasses.dataclass(frozen=True)
class Row:
    work: str
    job: str  # its function in peers_torch.py and peers_jax.py
    benchmark: str  # basin's package and benchmark; {} stands for the float type, and * for the instruction set
    tape: bool = False  # whether the benchmark has a twin on Gorgonia's tape


ROWS = [
    Row("AdamW step, small transformer", "transformer_step", "bench Transformer/step"),
    Row("The same at odd sizes", "odd_transformer_step", "bench Transformer/odd-step"),
    Row("Forward, wide transformer", "forward", "bench Transformer/forward"),
    Row("The same with frozen weights", "frozen_forward", "bench Transformer/frozen"),
    Row("The same with bfloat16 products", "bfloat16_forward", "bench Transformer/bfloat16"),
    Row("SGD step, CNN", "cnn", "bench Step/{}/cnn/sgd", tape=True),
    Row("SGD step, MLP", "mlp", "bench Step/{}/mlp/sgd", tape=True),
    Row("SGD step, student", "student", "bench Step/{}/student/sgd", tape=True),
    Row("SGD step, phase retrieval", "phase", "bench Step/{}/phase/sgd", tape=True),
    Row("512×512 product", "product", "kernel Product/*/{}/512"),
    Row("Product at odd sizes", "odd_product", "kernel Product/*/{}/333x1001x777"),
    Row("The same product by packed bfloat16", "bfloat16_product", "kernel PackedProduct/*/bfloat16/333x1001x777"),
    Row("The MLP's per-sample gradients", "sample_gradients", "bench SampleGradients/{}/mlp"),
]

TWO_CORE_ROWS = [
    Row("AdamW step, small transformer", "", "bench Threads/transformer-step"),
    Row("Forward, wide transformer", "", "bench Threads/transformer-forward"),
    Row("SGD step, CNN", "", "bench Threads/{}/cnn"),
    Row("SGD step, MLP", "", "bench Threads/{}/mlp"),
]


class Basin:
    """Builds and runs basin's benchmarks."""

    def __init__(self, folder: str, dtype: str) -> None:
        self.dtype = dtype
        self.binaries = {package: os.path.join(folder, package) for package in ("bench", "kernel")}
        for package, binary in self.binaries.items():
            output_of("go", "test", "-c", "-o", binary, "./internal/" + package)

    def metrics(self, benchmark: str, cores: int, seconds: float) -> dict[str, float]:
        package, name = benchmark.format(self.dtype).split()
        pattern = "/".join("." if part == "*" else f"^{part}$" for part in ("Benchmark" + name).split("/"))
        flags = ["-test.run=^$", f"-test.cpu={cores}", f"-test.bench={pattern}", f"-test.benchtime={seconds}s"]
        output = output_of(self.binaries[package], *flags)
        results = [line for line in output.splitlines() if "ns/op" in line]
        if "*" in name:
            results = results[-1:]  # the sets run in order, up to the one that basin chooses
        if len(results) != 1:
            sys.exit(f"expected one result from Benchmark{name}, got:\n{output}")
        return {unit: float(value) for value, unit in re.findall(r"([\d.]+) ([a-zA-Z]\S*)", results[0])}

    def time(self, benchmark: str, seconds: float) -> float:
        return self.metrics(benchmark, 1, seconds)["ns/op"] * 1e-9


def output_of(*command: str) -> str:
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def time_peer(run: Callable[[], object], steps: int, seconds: float) -> float:
    """Returns the mean time of a step in a turn, as Go's benchmarks do. A call of run takes so many steps."""
    start, calls = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds or calls == 0:
        run()
        calls += 1
    return elapsed / calls / steps


def race(sides: list[tuple[str, Callable[[float], float]]], rounds: int, seconds: float) -> dict[str, float]:
    """Returns each side's best time. After two rounds, a way that is hopelessly behind sits out the rest."""
    best = [math.inf] * len(sides)
    for turn in range(rounds):
        for i, (_, timer) in enumerate(sides):
            if turn < 2 or best[i] < max(seconds, 3 * min(best)):
                best[i] = min(best[i], timer(seconds))
    return {name: min(t for (side, _), t in zip(sides, best, strict=True) if side == name) for name, _ in sides}


def duration(seconds: float) -> str:
    unit, scale = next((u, s) for u, s in (("s", 1), ("ms", 1e3), ("µs", 1e6)) if seconds * s >= 1 or u == "µs")
    return f"{seconds * scale:.3g} {unit}"


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))


def two_core_table(rows: Sequence[Row], basin: Basin, rounds: int) -> None:
    print_header("Work", "Speed-up on two cores", "Ceiling", "Share of the ceiling")
    for row in rows:
        runs = [basin.metrics(row.benchmark, 2, 3) for _ in range(min(rounds, 3))]
        gain, ceiling = (statistics.median(run[unit] for run in runs) for unit in ("speed-up", "ceiling"))
        print_row(row.work, f"{gain:.2f}", f"{ceiling:.2f}", f"{gain / ceiling:.0%}")


def one_core_table(rows: Sequence[Row], basin: Basin, rounds: int, seconds: float) -> None:
    # The libraries size their thread pools as they load, so they load only now.
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    os.environ.update(OMP_NUM_THREADS="1", MKL_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(CACHE / "torch"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(CACHE / "jax"))
    import peers_jax
    import peers_torch

    print(f"\n{peers_torch.configure(basin.dtype)}, {peers_jax.configure(basin.dtype)}, {output_of('go', 'version').split()[2]}")
    print_header("Work", "basin", *PEERS, "Fastest peer ÷ basin", "Gorgonia's tape ÷ basin")
    for row in rows:
        sides: list[tuple[str, Callable[[float], float]]] = [("basin", functools.partial(basin.time, row.benchmark))]
        if row.tape:
            sides.append(("tape", functools.partial(basin.time, row.benchmark.removesuffix("sgd") + "tape")))
        for peer, run, steps in [*peers_torch.ways(row.job), *peers_jax.ways(row.job)]:
            run()  # compiles
            sides.append((peer, functools.partial(time_peer, run, steps)))
        best = race(sides, rounds, seconds)
        ratio = min(best[peer] for peer in PEERS) / best["basin"]
        tape = f"{best['tape'] / best['basin']:.0f}" if row.tape else ""
        print_row(row.work, *(duration(best[side]) for side in ("basin", *PEERS)), f"{ratio:.2f}", tape)


def prepare_process() -> None:
    """Gives the peers the settings that are read as a process starts, by starting this one again."""
    os.environ.pop("OPENBLAS_CORETYPE", None)  # a forced core type would hold OpenBLAS to slower kernels
    if sys.platform != "linux" or "MALLOC_MMAP_MAX_" in os.environ:
        return
    # Keep large tensors on glibc's heap, so that no peer pays for fresh pages at every step.
    settings = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**32)}
    # conda-forge's PyTorch keeps SLEEF in a library of its own, which compiled code needs and does not link.
    if (sleef := pathlib.Path(sys.prefix, "lib", "libsleef.so")).exists():
        settings["LD_PRELOAD"] = str(sleef)
    os.execve(sys.executable, sys.orig_argv, os.environ | settings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, help="turns for each side (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.25, help="length of a turn (default: %(default)s)")
    parser.add_argument("--only", default="", help="run only the rows whose name holds this text")
    parser.add_argument("--cores", type=int, choices=(1, 2), help="print only the table for so many cores")
    parser.add_argument("--float64", action="store_true", help="use float64, and leave out the transformers")
    args = parser.parse_args()
    if args.rounds < 1 or not args.seconds > 0:
        parser.error("--rounds and --seconds must be positive")

    def chosen(rows: list[Row], cores: int) -> list[Row]:
        rows = [row for row in rows if args.only.lower() in row.work.lower() and args.cores in (None, cores)]
        return [row for row in rows if "{}" in row.benchmark or not args.float64]

    one_core, two_cores = chosen(ROWS, 1), chosen(TWO_CORE_ROWS, 2)
    if not one_core + two_cores:
        parser.error("no row is left of: " + "; ".join(row.work for row in ROWS))
    prepare_process()
    with tempfile.TemporaryDirectory() as folder:
        basin = Basin(folder, "float64" if args.float64 else "float32")
        if two_cores:
            two_core_table(two_cores, basin, args.rounds)
        if one_core:
            one_core_table(one_core, basin, args.rounds, args.seconds)


if __name__ == "__main__":
    main()
