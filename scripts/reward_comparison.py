"""Tunes SmolLM2-135M-Instruct on the tasks of reward_tasks.py with `basin finetune`, and for as long with TRL's GRPO.

    python scripts/reward_comparison.py BASIN FOLDER

basin gets no settings. GRPO gets as much CPU time for its steps alone as basin's whole command took, and like
basin it has a rate that falls linearly, answers that end with their line, and the best iterate on 200 validation rows.
transformers scores both adapters on the test rows. Runs that FOLDER already has are kept, and with --seconds GRPO runs alone,
to choose its settings. It needs torch, transformers, peft and trl.
"""

import argparse
import json
import math
import os
import shlex
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

import reward_tasks
import torch
from peft import LoraConfig, PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer, TrainerCallback
from trl import GRPOConfig, GRPOTrainer

from datasets import Dataset  # type: ignore[attr-defined]  # mypy finds the Go package

MODEL, BLOCKS = "HuggingFaceTB/SmolLM2-135M-Instruct", 30
VALIDATION_ROWS, VALIDATIONS, ANSWER_TOKENS = 200, 6, 5
TASKS = {task.__name__: task for task in reward_tasks.TASKS}

Row = dict[str, str]


def template(task: str) -> str:
    return reward_tasks.TASKS[TASKS[task]] + "\n{question}"


def read(folder: Path, task: str, suffix: str = "") -> list[Row]:
    rows = map(json.loads, (folder / f"{task}{suffix}.jsonl").read_text().splitlines())
    return [{"prompt": template(task).format(**row), "answer": reward_tasks.right_answer(row)} for row in rows]


class Judge:
    """Scores a model's greedy answers."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL, padding_side="left")
        texts = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        self.line_ends = [self.tokenizer.eos_token_id, *(token for token, text in enumerate(texts) if "\n" in text)]

    @torch.no_grad()
    def exact_match(self, model: Any, rows: list[Row]) -> float:
        right = 0.0
        for first in range(0, len(rows), 16):
            part = rows[first : first + 16]
            batch = self.tokenizer([row["prompt"] for row in part], padding=True, return_tensors="pt")
            tokens = model.generate(**batch, max_new_tokens=ANSWER_TOKENS, do_sample=False, eos_token_id=self.line_ends)
            answers = self.tokenizer.batch_decode(tokens[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)
            right += sum(map(reward_tasks.score, part, answers))
        return right / len(rows)


class Budget(TrainerCallback):
    """Counts the CPU time in steps, fits the rate to it, and saves the best iterate."""

    def __init__(self, args: argparse.Namespace, judge: Judge, validation: list[Row]) -> None:
        self.args, self.judge, self.validation = args, judge, validation
        self.spent, self.began, self.validated, self.best = 0.0, 0.0, 0, -math.inf

    def on_step_begin(self, *_: Any, optimizer: Any, **__: Any) -> None:
        self.began = time.process_time()
        for group in optimizer.param_groups:
            group["lr"] = self.args.rate * (1 - self.spent / self.args.seconds)

    def on_step_end(self, _: Any, state: Any, control: Any, *, model: Any, **__: Any) -> None:
        self.spent += time.process_time() - self.began
        control.should_training_stop = self.spent >= self.args.seconds
        due = int(self.args.validations * self.spent / self.args.seconds)
        if due > self.validated:
            self.validated, score = due, self.judge.exact_match(model, self.validation)
            print(f"GRPO: step {state.global_step}, validation {score:.3f}", file=sys.stderr, flush=True)
            if score >= self.best:
                self.best = score
                model.save_pretrained(self.args.out)


def train_with_grpo(args: argparse.Namespace) -> dict[str, float]:
    def exact(completions: list[str], answer: list[str], **_: Any) -> list[float]:
        return [reward_tasks.score({"answer": right}, text) for text, right in zip(completions, answer)]

    judge, rows = Judge(), read(args.folder, args.tasks[0])
    # TRL's defaults are slower on a CPU: it would recompute activations, emulate bfloat16 and pad.
    config = GRPOConfig(
        str(args.out), max_steps=10**6, lr_scheduler_type="constant", num_generations=args.generations,
        per_device_train_batch_size=args.generations * args.prompts, max_completion_length=ANSWER_TOKENS, temperature=args.temperature,
        generation_kwargs={"eos_token_id": judge.line_ends}, use_cpu=True, bf16=False, gradient_checkpointing=False, pad_to_multiple_of=None,
        optim="adamw_torch_fused", save_strategy="no", logging_strategy="no", report_to="none", disable_tqdm=True, seed=args.seed,
    )
    modules, blocks = ["q_proj", "v_proj", "up_proj", "down_proj"], list(range(BLOCKS - args.blocks, BLOCKS))
    adapters = LoraConfig(r=8, lora_alpha=16, target_modules=modules, layers_to_transform=blocks, task_type="CAUSAL_LM")
    budget, model = Budget(args, judge, rows[-VALIDATION_ROWS:]), AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    trainer = GRPOTrainer(model, exact, config, train_dataset=Dataset.from_list(rows[:-VALIDATION_ROWS]), peft_config=adapters, callbacks=[budget])
    trainer.eos_token_ids = judge.line_ends  # or it would train on the padding after a line
    trainer.train()
    return {"steps": trainer.state.global_step, "validation": budget.best}


def basin_command(args: argparse.Namespace, task: str) -> list[str]:
    reward = ["--target", "answer", "--reward", "exact"]
    if task == "longest":
        reward = ["--reward-command", shlex.join([sys.executable, reward_tasks.__file__]), "--max-new-tokens", "4"]
    data = ["--data", f"{args.folder}/{task}.jsonl", "--test", f"{args.folder}/{task}-test.jsonl", "--prompt", template(task)]
    return [args.basin, "finetune", MODEL, *data, *reward, "--threads", str(args.threads), "--seed", str(args.seed), "--json"]


def measure(command: list[str], out: Path, test: list[Row]) -> dict[str, float]:
    """Runs a command that prints its result last, and adds its CPU time, its peak memory and its adapter's score."""
    record = out.with_name(out.name + ".json")
    if not record.exists():
        # GNU time, because a child of this process would start with this one's peak.
        usage = out.with_name(out.name + ".usage")
        timed = ["time", "-f", "%U %S %M", "-o", str(usage), *command, "--out", str(out)]
        result = json.loads(subprocess.run(timed, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
        model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32), out)
        user, system, kilobytes = map(float, usage.read_text().split())
        record.write_text(json.dumps(result | {"cpu": user + system, "megabytes": kilobytes / 1024, "exact": Judge().exact_match(model, test)}))
    return json.loads(record.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("basin")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS)[:3])
    parser.add_argument("--threads", type=int, default=os.cpu_count())
    parser.add_argument("--seed", type=int, default=1)
    grpo = parser.add_argument_group("GRPO")
    grpo.add_argument("--rate", type=float, default=3e-3)
    grpo.add_argument("--blocks", type=int, default=10, help="that get adapters, from the top")
    grpo.add_argument("--prompts", type=int, default=4, help="in a step")
    grpo.add_argument("--generations", type=int, default=4, help="for each prompt")
    grpo.add_argument("--temperature", type=float, default=1)
    grpo.add_argument("--validations", type=int, default=VALIDATIONS)
    grpo.add_argument("--seconds", type=float)
    grpo.add_argument("--out", type=Path, help=argparse.SUPPRESS)  # makes this the process that trains
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    if args.out:
        print(json.dumps(train_with_grpo(args)))
        return

    args.folder.mkdir(parents=True, exist_ok=True)
    for task in args.tasks:
        reward_tasks.write(args.folder, TASKS[task])
        test, results = read(args.folder, task, "-test"), {}
        print(f"{task}: the best constant answer scores {max(Counter(row['answer'] for row in test).values()) / len(test):.1%}")
        if not args.seconds:
            results["basin"] = own = measure(basin_command(args, task), args.folder / f"{task}-basin-{args.seed}", test)
            print(f"  basin reports {own['start']:.1%} at the start, and {own['test']:.1%} at the end")
        seconds = args.seconds or own["cpu"]
        name = f"{task}-grpo-{args.seed}-{seconds:.0f}-{args.rate:g}-{args.blocks}-{args.prompts}-{args.generations}-{args.temperature:g}"
        results["GRPO"] = measure([sys.executable, *sys.argv, "--tasks", task, "--seconds", str(seconds)], args.folder / name, test)
        for method, r in results.items():
            print(f"  {method}: {r['exact']:.1%} after {r['steps']} steps and {r['cpu']:.0f} s of CPU time, at a peak of {r['megabytes']:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
