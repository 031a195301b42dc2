#!/usr/bin/env python3
"""Compare ZoVH and ZoDiag with pycma and a plain evolution strategy on examples/swingup, at equal episodes.

Needs Go, NumPy, SciPy and cma. All methods use one simulator and the same starting weights, and a generation's candidates
play the same episodes. Each gets an equal search over its settings on some seeds. The best setting then runs on other
seeds, and its last iterate is scored on new episodes.
"""

import argparse
import base64
import json
import math
import pathlib
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cma
import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc, rankdata

ROOT = pathlib.Path(__file__).resolve().parent.parent
TEST_EPISODES = 100
BALANCED = 0.3  # a policy that only swings the pole round costs more

Vector = NDArray[np.float64]
Settings = dict[str, float]


class Referee:
    """The Go program that plays episodes, and runs basin's solvers."""

    def __init__(self, program: str) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def ask(self, **request: object) -> Vector:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return np.array(json.loads(self.process.stdout.readline()))

    def costs(self, vectors: Sequence[Vector] | Vector, episodes: float, seed: int) -> Vector:
        return self.ask(vectors=base64.b64encode(np.array(vectors, "<f4").tobytes()).decode(), episodes=int(episodes), seed=seed)


def basin(name: str) -> Callable[[Referee, Settings, int, int], Vector]:
    def run(referee: Referee, s: Settings, budget: int, seed: int) -> Vector:
        own = ",".join(f"{key}={value:g}" for key, value in s.items() if key != "episodes")
        return referee.ask(solver=f"{name}:{own}".rstrip(":"), budget=budget, episodes=int(s["episodes"]), seed=seed)

    return run


def pycma(referee: Referee, s: Settings, budget: int, seed: int) -> Vector:
    """Active CMA-ES, full or separable. It spends the whole budget, and returns its mean."""
    options = {"seed": seed, "verbose": -9, "CMA_diagonal": bool(s.get("diagonal")), "CMA_mirrors": s.get("mirrors", 0)}
    if "population" in s:
        options["popsize"] = int(s["population"])
    search, rng = cma.CMAEvolutionStrategy(referee.ask(seed=seed), s["sigma"], options), np.random.default_rng(seed)
    for _ in range(budget // int(search.popsize * s["episodes"])):
        candidates = search.ask()
        search.tell(candidates, referee.costs(candidates, s["episodes"], int(rng.integers(2**62))).tolist())
    return np.array(search.result.xfavorite)


def evolution_strategy(referee: Referee, s: Settings, budget: int, seed: int) -> Vector:
    """Mirrored pairs, centred ranks or standard scores, and Adam at a rate that falls linearly."""
    w, rng, pairs = referee.ask(seed=seed), np.random.default_rng(seed), int(s["population"]) // 2
    mean, square, steps = np.zeros_like(w), np.zeros_like(w), budget // int(2 * pairs * s["episodes"])
    for step in range(1, steps + 1):
        noise = rng.standard_normal((pairs, w.size))
        noise = np.concatenate([noise, -noise])
        costs = referee.costs(w + s["sigma"] * noise, s["episodes"], int(rng.integers(2**62)))
        scores = rankdata(costs) if s["ranks"] else costs
        gradient = (scores - scores.mean()) / (scores.std() + 1e-12) @ noise
        mean += (1 - s["momentum"]) * (gradient - mean)
        square += 0.001 * (gradient**2 - square)
        direction = mean / (1 - s["momentum"] ** step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        w = w - s["rate"] * (1 - (step - 1) / steps) * direction
    return w


@dataclass
class Method:
    name: str
    run: Callable[[Referee, Settings, int, int], Vector]
    space: dict[str, tuple[float, float] | list[float]]  # a range to search on a log scale, or choices
    presets: dict[str, Settings]  # reported beside the result of the search

    def candidates(self, count: int) -> list[Settings]:
        def value(among: tuple[float, float] | list[float], u: float) -> float:
            if isinstance(among, list):
                return among[int(u * len(among))]
            return float(f"{among[0] * (among[1] / among[0]) ** u:.2g}")

        points = qmc.LatinHypercube(len(self.space), seed=0).random(count)
        return [{key: value(among, u) for (key, among), u in zip(self.space.items(), point)} for point in points]


EPISODES: list[float] = [1, 2, 4]
POPULATION: list[float] = [8, 16, 32, 64]
METHODS = [
    Method(
        "ZoVH",
        basin("zovh"),
        {"episodes": EPISODES, "queries": POPULATION, "radius": (0.03, 1), "relative-rate": (0.05, 1.5), "history": [1, 4]},
        {"default": {"episodes": 2}},
    ),
    Method("ZoDiag", basin("zodiag"), {"episodes": EPISODES, "radius": (0.03, 3)}, {"default": {"episodes": 2}}),
    Method(
        "pycma",
        pycma,
        {"episodes": EPISODES, "population": POPULATION, "sigma": (0.05, 2), "diagonal": [0, 1], "mirrors": [0, 1]},
        {
            "default": {"episodes": 2, "sigma": 0.3},
            "from trial runs": {"episodes": 1, "population": 32, "sigma": 0.5, "diagonal": 1, "mirrors": 1},
        },
    ),
    Method(
        "Evolution strategy",
        evolution_strategy,
        {"episodes": EPISODES, "population": POPULATION, "sigma": (0.03, 1), "rate": (0.02, 0.6), "ranks": [0, 1], "momentum": [0, 0.9]},
        {},
    ),
]


def scores(referee: Referee, method: Method, s: Settings, budget: int, seeds: range) -> list[float]:
    return [referee.costs([method.run(referee, s, budget, seed)], TEST_EPISODES, seed)[0] for seed in seeds]


def tune(referee: Referee, method: Method, budget: int, count: int) -> Settings:
    """Successive halving: each round keeps the better half of the settings, and tries them on another seed."""
    field: list[tuple[float, Settings]] = [(0, s) for s in method.candidates(count)]
    seed = 1
    while len(field) > 1:
        field = [(total + scores(referee, method, s, budget, range(seed, seed + 1))[0], s) for total, s in field]
        field, seed = sorted(field, key=lambda entry: entry[0])[: len(field) // 2], seed + 1
    return field[0][1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=20_000, help="in each run")
    parser.add_argument("--settings", type=int, default=16, help="tried for each method")
    parser.add_argument("--seeds", type=int, default=10, help="for the report")
    parser.add_argument("--methods", nargs="+", default=[m.name for m in METHODS], choices=[m.name for m in METHODS])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["go", "build", "-o", f"{folder}/referee", "./examples/swingup/referee"], cwd=ROOT, check=True)
        referee = Referee(f"{folder}/referee")
        print(f"| Method | Mean cost ± standard error | Median | Runs below {BALANCED} | Settings |\n|---|--:|--:|--:|---|")
        for method in (m for m in METHODS if m.name in args.methods):
            for label, s in {"tuned": tune(referee, method, args.episodes, args.settings), **method.presets}.items():
                costs = np.array(scores(referee, method, s, args.episodes, range(101, 101 + args.seeds)))
                mean = f"{costs.mean():.3f} ± {costs.std(ddof=1) / math.sqrt(costs.size):.3f}"
                named = ", ".join(f"{key} {value:g}" for key, value in s.items())
                cells = (f"{method.name}, {label}", mean, f"{np.median(costs):.3f}", f"{sum(costs < BALANCED)} of {costs.size}", named)
                print("|", " | ".join(cells), "|", flush=True)
        referee.process.communicate()


if __name__ == "__main__":
    main()
