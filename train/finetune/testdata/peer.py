"""Prints what tokenizers, transformers and peft make of folders that basin saved. TestPythonAgrees runs it."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import hf_hub_download
from peft import AutoPeftModelForCausalLM
from tokenizers import Tokenizer
from transformers import AutoModelForCausalLM


def second_word(model: Any, tokenizer: Tokenizer, text: str, words: list[str]) -> float:
    scores, start = [], len(tokenizer.encode(text).ids)
    for word in words:
        ids = torch.tensor(tokenizer.encode(f"{text} {word}").ids)
        logs = model(ids[None, :-1]).logits[0].log_softmax(-1)
        scores.append(logs.gather(1, ids[1:, None])[start - 1 :].sum())
    return float(torch.stack(scores).softmax(0)[1])


def reading(folder: Path, texts: list[str], scored: int) -> dict[str, object]:
    saved = json.loads((folder / "finetune.json").read_text())
    name, _, revision = saved["model"].partition("@")
    words = [word["text"] for word in saved["words"]]
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json", revision=revision) if revision else f"{name}/tokenizer.json")
    ids = [tokenizer.encode(text).ids for text in texts]
    base = AutoModelForCausalLM.from_pretrained(name, revision=revision or None, dtype=torch.float32)
    loader: Any = AutoModelForCausalLM if saved["tuning"].get("all_weights") else AutoPeftModelForCausalLM
    tuned = loader.from_pretrained(folder, dtype=torch.float32)
    merged: Any = AutoModelForCausalLM.from_pretrained(folder / "merged", dtype=torch.float32)
    greedy = merged.generate(torch.tensor(ids[:1]), max_new_tokens=8, do_sample=False)[0, len(ids[0]) :].tolist()
    ends = torch.tensor(merged.generation_config.eos_token_id).flatten().tolist()
    return {
        "Greedy": [token for token in greedy if token not in ends],
        "IDs": ids,
        "Logits": base(torch.tensor(ids[:1])).logits.flatten().tolist(),
        "Before": [second_word(base, tokenizer, text, words) for text in texts[:scored]],
        "After": [second_word(tuned, tokenizer, text, words) for text in texts[:scored]],
    }


if __name__ == "__main__":
    torch.set_grad_enabled(False)
    request = json.load(sys.stdin)
    json.dump([reading(Path(folder), request["texts"], request["scored"]) for folder in request["folders"]], sys.stdout)
