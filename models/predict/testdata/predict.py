"""Predicts from a saved dense model with NumPy alone: predict.py DIR FILE.csv"""
import csv
import json
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

folder, path = sys.argv[1:]
model = json.loads(Path(folder, "model.json").read_text())
weights = load_file(f"{folder}/model.safetensors")
network, schema = model["network"], model["schema"]


def inputs(column, cell):
    if "categories" in column:
        return [float(cell == c) for c in column["categories"]] if cell in column["categories"] else column["shares"]
    return [0.0 if cell in ("", "NA") else (float(cell) - column.get("mean", 0)) / column["scale"]]


x = np.array([[v for c in schema["features"] for v in inputs(c, row[c["name"]])] for row in csv.DictReader(Path(path).read_text().splitlines())])
for i in range(len(network.get("hidden", []))):
    layer = f"dense{i + 1}"
    x = x @ weights[f"{layer}.weight"]
    if network.get("batch_norm"):
        x = (x - weights[f"batchnorm.{i}.running_mean"]) / np.sqrt(weights[f"batchnorm.{i}.running_var"] + 1e-5)
        x = x * weights[f"{layer}.scale"] + weights[f"{layer}.shift"]
    else:
        x = x + weights[f"{layer}.bias"]
    x = np.maximum(x, 0)
x = x @ weights["output.weight"] + weights["output.bias"]

target, out = schema["target"], csv.writer(sys.stdout, lineterminator="\n")
classes = target.get("categories", [])
out.writerow([target["name"]] + [f"p({c})" for c in classes])
for row in x:
    if classes:
        p = np.exp(row - row.max())
        out.writerow([classes[row.argmax()], *(p / p.sum()).tolist()])
    else:
        out.writerow([float(row[0] * target["scale"] + target.get("mean", 0))])
