#!/usr/bin/env python3
"""Time basin's steps on a GPU beside PyTorch's, on random weights. scripts/gpu-bundle.sh packs it.

Usage: gpu_speed.py BENCH, where BENCH is the test binary of train/bench. Needs torch, transformers and peft.
On both sides a step copies its batch to the card and reads its losses back, and float32 products do not use TF32.
"""

import argparse
import json
import os
import pathlib
import re
import shutil
import struct
import subprocess
import tempfile
import time
import traceback
from collections.abc import Callable

import torch
import torch.nn.functional as F
from peers_torch import RATE, Transformer
from peft import LoraConfig, get_peft_model
from torch import Tensor, nn
from transformers import OPTConfig, OPTForCausalLM

BATCH, LENGTH, PROBES, ANSWERS = 16, 32, 3, [5, 7]

Step = Callable[[], object]

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("bench", help="the test binary of train/bench")
parser.add_argument("--tokenizer", default=pathlib.Path(__file__).parent.parent / "models/language/testdata/opt/tokenizer.json")
parser.add_argument("--rehearse", action="store_true", help="try the script with no card: tiny, uncompiled and emulated, so no figure counts")
parser.add_argument("--only", choices=["zovh", "mlp", "cnn", "transformer", "large"], action="append", help="a part to run; may be repeated")
args = parser.parse_args()
DEVICE = "cpu" if args.rehearse else "cuda"


def seconds(step: Step) -> float:
    """The best of three rounds, after a warm-up. A step ends by waiting for the card."""
    for _ in range(4):
        step()
    rounds = []
    for _ in range(3):
        start, steps = time.perf_counter(), 0
        while steps == 0 or time.perf_counter() - start < 0.5:
            step()
            steps += 1
        rounds.append((time.perf_counter() - start) / steps)
    return min(rounds)


def used_memory() -> int:
    free, total = (0, 0) if args.rehearse else torch.cuda.mem_get_info()
    return total - free


def basin(benchmark: str, model: str = "", duration: str = "2s") -> tuple[float, int]:
    """Returns the seconds of a step, and the most bytes of the card that the process took, CUDA's own included."""
    torch.cuda.empty_cache()
    before = peak = used_memory()
    command = [args.bench, "-test.run=^$", f"-test.bench={benchmark}", "-test.benchtime=" + ("1x" if args.rehearse else duration)]
    settings = {"BASIN_TEST_GPU": "emulated" if args.rehearse else "card", "BASIN_BENCH_MODEL": model}
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, env=os.environ | settings, stdout=log, stderr=log)
        while process.poll() is None:
            peak = max(peak, used_memory())
            time.sleep(0.2)
        log.seek(0)
        output = log.read()
    found = re.search(r"([\d.]+) ns/op", output)
    if process.returncode or not found:
        raise RuntimeError(f"{benchmark} failed:\n{output}")
    print(*(line for line in output.splitlines(keepends=True) if "cuda:" in line), sep="", end="")
    return float(found[1]) / 1e9, peak - before


def compare(work: str, ours: float, peer: str, theirs: float, target: float) -> None:
    print(f"{work}: basin {1e3 * ours:.3f} ms, {peer} {1e3 * theirs:.3f} ms; {theirs / ours:.2f} times as fast (target {target})")


def compiled(f: Callable[..., Tensor], mode: str = "default") -> Callable[..., Tensor]:
    return f if args.rehearse else torch.compile(f, dynamic=False, mode=mode)


def graphed(work: Callable[[], Tensor]) -> Callable[[], Tensor]:
    """Captures work in a CUDA graph, after the warm-up on another stream that PyTorch asks for."""
    if args.rehearse:
        return work
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            work()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        result = work()

    def replay() -> Tensor:
        graph.replay()
        return result

    return replay


def fed(work: Callable[[], Tensor], *batch: Tensor) -> Step:
    """Copies a batch from the host before the work, and reads the result after it."""
    on_host = [x.clone() if args.rehearse else x.cpu().pin_memory() for x in batch]

    def step() -> object:
        for x, source in zip(batch, on_host, strict=True):
            x.copy_(source, non_blocking=True)
        return work().tolist()

    return step


def adamw(name: str, model: nn.Module, x: Tensor, labels: Tensor, target: float) -> None:
    ours, _ = basin(f"GPUAdamW/{name}$")
    model, x, labels = model.to(DEVICE), x.to(DEVICE), labels.to(DEVICE)
    optimiser = torch.optim.AdamW(model.parameters(), lr=RATE, fused=True, capturable=not args.rehearse)
    loss = compiled(lambda x, labels: F.cross_entropy(model(x).flatten(0, -2), labels.flatten()))

    def work() -> Tensor:
        optimiser.zero_grad()
        value = loss(x, labels)
        value.backward()
        optimiser.step()
        return value.detach()

    compare(f"AdamW step, {name}", ours, "compiled and graphed PyTorch", seconds(fed(graphed(work), x, labels)), target)


def mlp() -> None:
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    adamw("mlp", model, torch.randn(128, 784), torch.randint(10, (128,)), 1)


def cnn() -> None:
    stages = [nn.Sequential(nn.Conv2d(a, b, 3, padding=1, bias=False), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((1, 16), (16, 32))]
    adamw("cnn", nn.Sequential(*stages, nn.Flatten(), nn.Linear(1568, 10)), torch.randn(64, 1, 28, 28), torch.randint(10, (64,)), 0.5)


def transformer() -> None:
    model = Transformer(4, 128, 4, 16, 64, 96)
    adamw("transformer", model, model.ids, model.labels, 1)


def opt(width: int, blocks: int, heads: int) -> OPTConfig:
    vocabulary = 50272
    if args.rehearse:
        width, blocks, heads, vocabulary = 8, 2, 2, 332
    return OPTConfig(
        vocab_size=vocabulary, hidden_size=width, word_embed_proj_dim=width, ffn_dim=4 * width, num_hidden_layers=blocks,
        num_attention_heads=heads, architectures=["OPTForCausalLM"],
    )


def product_rate() -> float:
    """The card's FLOP/s on large products in bfloat16."""
    n = 64 if args.rehearse else 8192
    a = torch.randn(n, n, device=DEVICE).bfloat16()
    return 10 * 2 * n**3 / seconds(lambda: [a @ a for _ in range(10)][-1][0, 0].item())


def zovh() -> None:
    config = opt(2048, 24, 32)
    with torch.device(DEVICE):
        base = OPTForCausalLM(config).bfloat16()
    with tempfile.TemporaryDirectory() as folder:
        base.save_pretrained(folder)
        shutil.copy(args.tokenizer, folder)
        ours, memory = basin("GPUZoVH", folder)
    print(f"OPT-1.3B's shape: {memory / (2 * base.num_parameters()):.2f} times the weights' memory, with CUDA's own (target at most 1.15)")
    # basin finds the first block's queries, keys and values once, and of the last block needs only keys and values.
    done = 2 * BATCH * LENGTH * config.hidden_size**2 * (3 + PROBES * (12 * (config.num_hidden_layers - 1) - 1))
    rate = product_rate()
    print(f"OPT-1.3B's shape: {done / ours / 1e12:.0f} of the card's {rate / 1e12:.0f} TFLOP/s (target half)")

    answers = base.lm_head.weight[ANSWERS].detach()
    get_peft_model(base, LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"])).eval()  # which adapts base itself
    tokens, labels = torch.randint(4, 300, (BATCH, LENGTH), device=DEVICE), torch.randint(2, (BATCH,), device=DEVICE)

    def loss(tokens: Tensor) -> Tensor:
        hidden = base.model.decoder(input_ids=tokens, use_cache=False).last_hidden_state
        return F.cross_entropy((hidden[:, -1] @ answers.T).float(), labels)

    def passes(f: Callable[[Tensor], Tensor]) -> float:
        return seconds(fed(lambda: torch.stack([f(tokens).clone() for _ in range(PROBES)]), tokens))

    with torch.no_grad():
        compare("ZoVH step, OPT-1.3B's shape", ours, "its passes in transformers and peft", passes(loss), 3)
        compare("ZoVH step, OPT-1.3B's shape", ours, "those under torch.compile with CUDA graphs", passes(compiled(loss, "reduce-overhead")), 1)


def large() -> None:
    """Runs OPT-13B's shape. Its weights are zeros, in a sparse file that takes no time to write, so only the memory is telling."""
    config = opt(5120, 40, 40)
    with torch.device("meta"):
        weights = dict(OPTForCausalLM(config).named_parameters())
    header, size = {}, 0
    for name, w in weights.items():
        header[name] = {"dtype": "BF16", "shape": list(w.shape), "data_offsets": [size, size + 2 * w.numel()]}
        size += 2 * w.numel()
    text = json.dumps(header).encode()
    with tempfile.TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        shutil.copy(args.tokenizer, folder)
        with open(os.path.join(folder, "model.safetensors"), "wb") as file:
            file.write(struct.pack("<Q", len(text)) + text)
            file.truncate(file.tell() + size)
        _, memory = basin("GPUZoVH", folder, "2x")
    print(f"OPT-13B's shape runs, in {memory / size:.2f} times the weights' memory")


def main() -> None:
    torch.backends.cudnn.allow_tf32, torch.backends.cudnn.benchmark = False, True
    print(f"PyTorch {torch.__version__} on", "no card: a rehearsal, whose figures mean nothing" if args.rehearse else torch.cuda.get_device_name())
    failed = []
    for part in zovh, mlp, cnn, transformer, large:
        try:
            if not args.only or part.__name__ in args.only:
                part()
        except Exception:  # noqa: BLE001, since the card is rented, and the other parts may still tell something
            traceback.print_exc()
            failed.append(part.__name__)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
