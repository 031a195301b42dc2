#!/usr/bin/env python3
"""Time package models/predict beside ONNX Runtime on a 784-128-10 network, and print the table of docs/serving.md.

Needs Go, NumPy, onnx and onnxruntime. The sides take turns, and each keeps its best round.
ONNX Runtime has one thread and every optimisation, and gets the faster of its two ways to be called.
"""

import argparse
import math
import pathlib
import re
import subprocess
import tempfile
import timeit
from collections.abc import Callable, Sequence

import numpy as np
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

ROOT = pathlib.Path(__file__).resolve().parent.parent
WIDTHS = (784, 128, 10)


def session(widths: Sequence[int]) -> onnxruntime.InferenceSession:
    rng = np.random.default_rng(1)
    nodes, weights, x = [], [], "x"
    for i in range(1, len(widths)):
        for name, shape in ((f"w{i}", widths[i - 1 : i + 1]), (f"b{i}", widths[i : i + 1])):
            weights.append(numpy_helper.from_array(rng.standard_normal(shape, dtype=np.float32), name))
        last = i == len(widths) - 1
        nodes.append(helper.make_node("Gemm", [x, f"w{i}", f"b{i}"], ["y" if last else f"z{i}"]))
        if not last:
            x = f"h{i}"
            nodes.append(helper.make_node("Relu", [f"z{i}"], [x]))
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", n])] for name, n in (("x", widths[0]), ("y", widths[-1]))]
    graph = helper.make_graph(nodes, "network", ends[0], ends[1], weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


def calls(widths: Sequence[int], rows: int) -> list[Callable[[], object]]:
    s = session(widths)
    x, y = np.random.default_rng(2).random((rows, widths[0]), dtype=np.float32), np.empty((rows, widths[-1]), np.float32)
    feed, values = {"x": x}, [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in (x, y)]
    binding = s.io_binding()
    binding.bind_ortvalue_input("x", values[0])
    binding.bind_ortvalue_output("y", values[1])
    return [lambda: s.run(["y"], feed), lambda: (s.run_with_iobinding(binding), values)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds
    peers = {"1": calls(WIDTHS, 1), "64": calls(WIDTHS, 64), "empty": calls((1, 1), 1)}
    peer: dict[str, float] = {}
    basin: dict[tuple[str, int], float] = {}
    with tempfile.TemporaryDirectory() as folder:
        binary = f"{folder}/predict.test"
        subprocess.run(["go", "test", "-c", "-o", binary, "./models/predict"], cwd=ROOT, check=True)
        command = [binary, "-test.run=^$", "-test.bench=^BenchmarkPredict$", "-test.cpu=1,2", "-test.benchtime=0.1s"]
        for _ in range(rounds):
            report = subprocess.run(command, check=True, capture_output=True, text=True).stdout
            for rows, cores, nanoseconds in re.findall(r"rows=(\d+)(?:-(\d+))?\s+\d+\s+([\d.]+) ns/op", report):
                key = (rows, int(cores or 1))
                basin[key] = min(basin.get(key, math.inf), float(nanoseconds) / 1e3)
            for name, ways in peers.items():
                count = 400 if name == "64" else 10_000
                peer[name] = min(peer.get(name, math.inf), *(timeit.timeit(way, number=count) / count * 1e6 for way in ways))
    print(f"ONNX Runtime {onnxruntime.__version__}; its call on a network of one weight takes {peer['empty']:.1f} µs.\n")
    print("| Rows in a call | basin | ONNX Runtime | The same, less that call | basin's rows a second on two cores, over one |")
    print("|---|---|---|---|---|")
    for rows in ("1", "64"):
        times = " | ".join(f"{t:.1f} µs" for t in (basin[rows, 1], peer[rows], peer[rows] - peer["empty"]))
        print(f"| {rows} | {times} | {basin[rows, 1] / basin[rows, 2]:.2f} |")


if __name__ == "__main__":
    main()
