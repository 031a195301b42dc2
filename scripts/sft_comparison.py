"""Fine-tunes a chat model with `basin finetune`, given no settings, and with TRL's SFTTrainer at three rates.

    python scripts/sft_comparison.py BASIN FOLDER

Both train the same adapters for three epochs, on the same rows of 200 made-up conversations and in batches of the same
size. transformers then scores every adapter on the rows that basin validated on. Runs that FOLDER already has are kept.
With --steps N, each side takes only so many steps, for their time. It needs torch, transformers, peft and trl.
"""

import argparse
import csv
import json
import random
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import SFTConfig, SFTTrainer
from trl.chat_template_utils import get_training_chat_template

from datasets import Dataset  # type: ignore[attr-defined]  # mypy finds the Go package

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ROWS, EPOCHS, BATCH = 200, 3, 4  # the last two are what basin chooses for so many rows

Row = dict[str, list[dict[str, str]]]

# A model made these up. Each entry has ways to ask and ways to reply, so that no model can reach a loss of zero.
THINGS = {"lamp": "Leeds", "kettle": "York", "chair": "Bath", "radio": "Hull", "rug": "Derby", "clock": "Perth"}
DAYS = ["Monday", "Tuesday", "Friday"]
EXCHANGES = [
    (["Where is my {thing}?", "Has the {thing} shipped?"], ["Your {thing} left {town} on {day}.", "It is in {town}, and ships on {day}."]),
    (["Cancel order {n}.", "Please stop order {n}."], ["Order {n} is cancelled.", "Done. We stopped order {n}."]),
    (["My {thing} is broken.", "The {thing} came damaged."], ["Sorry! Send the {thing} back to {town}.", "Sorry! A new {thing} comes on {day}."]),
    (["Can I return the {thing}?", "I want a refund for the {thing}."], ["Yes, within 40 days, to {town}.", "Yes. Post it to our {town} depot."]),
    (["When are you open?", "Can I call you?"], ["We answer from nine to four.", "Call before four, except on {day}."]),
]


def conversations(seed: int) -> list[Row]:
    rng, rows = random.Random(seed), []
    for _ in range(ROWS):
        turns = [{"role": "system", "content": "Shop"}]
        for _ in range(2 if rng.random() < 0.1 else 1):
            thing = rng.choice(list(THINGS))
            cells = {"thing": thing, "town": THINGS[thing], "day": rng.choice(DAYS), "n": rng.randrange(10, 100)}
            for role, texts in zip(["user", "assistant"], rng.choice(EXCHANGES)):
                turns.append({"role": role, "content": rng.choice(texts).format(**cells)})
        rows.append({"messages": turns})
    return rows


def basins_split(rows: list[Row]) -> tuple[list[Row], list[Row]]:
    """Returns the rows that basin trains and validates on with seed 1. main checks that against basin's own figures."""
    word = 2**64

    def mix(z: int) -> int:
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % word
        z = (z ^ z >> 27) * 0x94D049BB133111EB % word
        return z ^ z >> 31

    def pcg(state: int) -> Iterator[int]:
        while True:
            state = (state * 0x2360ED051FC65DA44385DF649FCCF645 + 0x5851F42D4C957F2D14057B7EF767814F) % word**2
            high, low = divmod(state, word)
            high = (high ^ high >> 32) * 0xDA942042E4DD58B5 % word
            yield (high ^ high >> 48) * (low | 1) % word

    stream = 1
    for label in [*b"split", word - 1 - len("split")]:
        stream = mix((mix((stream + 0x9E3779B97F4A7C15) % word) + (label + 1) * 0xD1342543DE82EF95) % word)
    rows = list(rows)
    for n, draw in zip(range(len(rows), 1, -1), pcg(word + stream)):
        other = draw % n if n & (n - 1) == 0 else draw * n // word
        rows[n - 1], rows[other] = rows[other], rows[n - 1]
    validation, test = len(rows) // 10, len(rows) // 20
    return rows[: -validation - test], rows[-validation - test : -test]


class Stopwatch(TrainerCallback):
    """Adds up the time in steps, as basin does."""

    seconds = 0.0

    def on_step_begin(self, *_: Any, **__: Any) -> None:
        self.seconds -= time.perf_counter()

    def on_step_end(self, *_: Any, **__: Any) -> None:
        self.seconds += time.perf_counter()


def train_with_trl(rows: list[Row], rate: float, steps: int, out: Path) -> dict[str, float]:
    # TRL's defaults are slower on a CPU: it would recompute activations, emulate bfloat16 and mix long rows with short.
    config = SFTConfig(
        str(out), learning_rate=rate, num_train_epochs=EPOCHS, max_steps=steps or -1, per_device_train_batch_size=BATCH,
        assistant_only_loss=True, use_cpu=True, bf16=False, gradient_checkpointing=False, train_sampling_strategy="group_by_length",
        pad_to_multiple_of=None, optim="adamw_torch_fused", save_strategy="no", logging_strategy="no", report_to="none", disable_tqdm=True,
    )
    adapters = LoraConfig(r=8, lora_alpha=16, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    watch, model = Stopwatch(), AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    trainer = SFTTrainer(model, config, train_dataset=Dataset.from_list(rows), peft_config=adapters, callbacks=[watch])
    trainer.train()
    trainer.save_model()
    return {"seconds": watch.seconds, "steps": trainer.state.global_step}


def train_with_basin(basin: str, data: Path, threads: int, steps: int, out: Path) -> dict[str, float]:
    command = [basin, "finetune", MODEL, "--data", str(data), "--out", str(out), "--json", "--threads", str(threads)]
    result = subprocess.run(command + (["--steps", str(steps)] if steps else []), stdout=subprocess.PIPE, check=True)
    return json.loads(result.stdout)


@torch.no_grad()
def score(rows: list[Row], adapter: Path | None) -> float:
    """Returns the mean cross-entropy over all the tokens that TRL would train on."""
    tokenizer, model = AutoTokenizer.from_pretrained(MODEL), AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    if adapter:
        model = PeftModel.from_pretrained(model, adapter)
    template, total, count = get_training_chat_template(tokenizer), 0.0, 0
    for first in range(0, len(rows), BATCH):
        batch = tokenizer.apply_chat_template(
            [row["messages"] for row in rows[first : first + BATCH]],
            chat_template=template, return_assistant_tokens_mask=True, return_dict=True, padding=True, return_tensors="pt",
        )
        trained = batch.pop("assistant_masks").bool()
        tokens = int(trained.sum())
        total += tokens * float(model(**batch, labels=batch["input_ids"].where(trained, -100)).loss)
        count += tokens
    return total / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("basin")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rates", type=float, nargs="+", default=[1e-3, 3e-3, 1e-2])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--steps", type=int, default=0)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)

    args.folder.mkdir(parents=True, exist_ok=True)
    rows, data = conversations(seed=2), args.folder / "chats.jsonl"
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    training, validation = basins_split(rows)

    results = {}
    for name, rate in [*((f"trl-{rate:g}", rate) for rate in args.rates), ("basin", 0)]:
        out, record = args.folder / name, args.folder / f"{name}.json"
        if not record.exists():
            result = train_with_trl(training, rate, args.steps, out) if rate else train_with_basin(args.basin, data, args.threads, args.steps, out)
            record.write_text(json.dumps(result if args.steps else result | {"loss": score(validation, out)}))
        results[name] = result = json.loads(record.read_text())
        loss = "" if args.steps else f", validation loss {result['loss']:.4f}"
        print(f"{name}: {result['steps']} steps of {result['seconds'] / result['steps']:.3f} s{loss}", flush=True)
    if args.steps:
        return

    start, own = score(validation, None), results.pop("basin")
    with (args.folder / "basin" / "history.csv").open() as history:
        reported = float(next(csv.DictReader(history))["validation_loss"]), own["validation_loss"]
    if max(abs(reported[0] - start), abs(reported[1] - own["loss"])) > 1e-3:
        raise SystemExit(f"basin reports {reported}, and transformers finds {start, own['loss']}: the rows or the measure differ")
    best = min(result["loss"] for result in results.values())
    print(f"From {start:.4f}, basin ends at {own['loss'] / best:.3f} times TRL's best loss.")


if __name__ == "__main__":
    main()
