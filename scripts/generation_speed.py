#!/usr/bin/env python3
"""Time generation with int8 weights beside llama.cpp's Q8_0, in turns on the same cores.

Needs Linux, Go, llama.cpp's programs on the path, and the packages gguf, huggingface_hub, safetensors and torch.
Each side writes 64 tokens after a prompt of one, and keeps its best round. basin's time includes choosing the tokens.
llama.cpp gets the faster of its two forms of attention. Build it for this processor: conda-forge's build 9222 uses no AVX.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import gguf
from huggingface_hub import hf_hub_download

TOKENS = 64  # as in BenchmarkGeneration


def run(*command: str | Path, **environment: str) -> str:
    root = Path(__file__).parent.parent
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=root, env=os.environ | environment)
    if done.returncode:
        raise SystemExit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def write_gguf(model: str, path: Path) -> None:
    """Converts a Llama in one file of weights. Timing needs no vocabulary."""
    # torch is slow to import, and a kept file does not need it.
    from safetensors.torch import load_file

    config = json.loads(Path(hf_hub_download(model, "config.json")).read_text())
    heads, kv_heads, blocks = config["num_attention_heads"], config["num_key_value_heads"], config["num_hidden_layers"]
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(blocks)
    writer.add_head_count(heads)
    writer.add_head_count_kv(kv_heads)
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, blocks)
    for name, tensor in load_file(hf_hub_download(model, "model.safetensors")).items():
        if rotated := {"q_proj": heads, "k_proj": kv_heads}.get(name.split(".")[-2]):
            # llama.cpp rotates neighbours, where transformers pairs the halves of a head.
            tensor = tensor.view(rotated, 2, -1, tensor.shape[1]).transpose(1, 2).reshape(tensor.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), tensor.float().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def llama_speed(weights: Path, cores: int) -> float:
    report = run("llama-bench", "-m", weights, *f"-p 0 -n {TOKENS} -t {cores} -ngl 0 -fa 0,1 -r 1 -o json".split())
    return max(float(test["avg_ts"]) for test in json.loads(report))


def basin_speed(binary: Path, model: str, cores: int) -> float:
    flags = f"-test.run ^$ -test.bench Generation/.*/.*/int8/row -test.benchtime 1x -test.cpu {cores}"
    report = run(binary, *flags.split(), BASIN_TEST_MODELS=model, GOMAXPROCS=str(cores))
    return float(re.findall(r"([\d.]+) tokens/s", report)[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M", help="a Llama on the hub")
    parser.add_argument("--cores", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a folder that keeps the converted weights for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder, binary, whole = (options.keep or Path(temporary)).resolve(), Path(temporary, "language.test"), Path(temporary, "float32.gguf")
        weights = folder / f"{options.model.replace('/', '--')}-Q8_0.gguf"
        if not weights.exists():
            folder.mkdir(parents=True, exist_ok=True)
            write_gguf(options.model, whole)
            run("llama-quantize", whole, weights, "Q8_0")
        run("go", "test", "-vet=off", "-c", "-o", binary, "./models/language")
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.cores])
        speeds: dict[str, list[float]] = {"basin": [], "llama.cpp": []}
        for _ in range(options.rounds):
            speeds["basin"].append(basin_speed(binary, options.model, options.cores))
            speeds["llama.cpp"].append(llama_speed(weights, options.cores))
    for name, rounds in speeds.items():
        print(f"{name}: {max(rounds):.1f} tokens a second, the best of", *(f"{s:.1f}" for s in rounds))
    print(f"basin ÷ llama.cpp: {max(speeds['basin']) / max(speeds['llama.cpp']):.2f}")


if __name__ == "__main__":
    main()
