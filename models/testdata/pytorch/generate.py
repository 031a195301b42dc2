"""Writes a small network's state as PyTorch saves it, in three types, and its outputs. Run it in this folder."""

import json
from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn

torch.manual_seed(1)
layers: OrderedDict[str, nn.Module] = OrderedDict(
    conv=nn.Conv2d(1, 2, 3, padding=1, bias=False),
    bn1=nn.BatchNorm2d(2),
    relu1=nn.ReLU(),
    pool=nn.MaxPool2d(2),
    flatten=nn.Flatten(),
    fc1=nn.Linear(8, 8, bias=False),
    bn2=nn.BatchNorm1d(8),
    relu2=nn.ReLU(),
    fc2=nn.Linear(8, 3),
)
net = nn.Sequential(layers)
with torch.no_grad():
    for parameter in net.parameters():
        parameter.normal_()
    for _ in range(20):
        net(torch.randn(16, 1, 4, 4))
x = torch.randn(2, 1, 4, 4)
expected = {"input": x.flatten().tolist()}

for name, dtype in [("f32", torch.float32), ("f16", torch.float16), ("bf16", torch.bfloat16)]:
    state = {key: value.clone() for key, value in net.to(dtype).state_dict().items()}
    state["mask"] = torch.ones(3, dtype=torch.bool)
    state["quantised"] = torch.ones(2).to(torch.float8_e4m3fn)
    expected[name] = net.float().eval()(x).flatten().tolist()
    if name != "bf16":
        save_file(state, f"{name}.safetensors")
        continue
    shards = {key: f"model-0000{1 + i % 2}-of-00002.safetensors" for i, key in enumerate(state)}
    for shard in set(shards.values()):
        save_file({key: state[key] for key in state if shards[key] == shard}, shard, {"format": "pt"})
    Path("model.safetensors.index.json").write_text(json.dumps({"metadata": {"total_size": 0}, "weight_map": shards}))
Path("expected.json").write_text(json.dumps(expected))
