"""Writes train/finetune/testdata/reference: tokenizers, rows, and the tokens and loss masks that TRL's SFTTrainer makes of them.

Run it from the repository's root. It needs torch, transformers, trl and datasets, and no network.
With a model's name and a file, it writes only the reference for that model there, for BASIN_TEST_CHAT.
"""

import json
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM
from trl import SFTConfig, SFTTrainer

# The checkers take this for the Go package of the same name.
from datasets import Dataset, disable_progress_bars  # type: ignore[attr-defined]

OUT = Path("train/finetune/testdata/reference")
CASES = json.loads(Path("models/language/internal/tokenizer/testdata/cases.json").read_text())
Row = dict[str, Any]


def turns(*texts: str, system: str = "") -> list[Row]:
    start = [{"role": "system", "content": system}] if system else []
    return start + [{"role": ["user", "assistant"][i % 2], "content": text} for i, text in enumerate(texts)]


CHATS: list[Row] = [
    {"messages": turns("Was it good?", "It was great.")},
    {"messages": turns("the film\n", "  cafe\u0301 日本 ", "and  22?", "Do:\n\n1. see it", system="Be brief.")},
    {"messages": turns("why?", "\n\nno", "so?", "<think>\nhm\n</think>\n\nyes", "bye")},
]
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer", "description": "<é>"}}}
CALL = {"role": "assistant", "content": "", "tool_calls": [{"function": {"name": "f", "arguments": {"n": 7, "a": [1.0, 2.5], "b": True}}}]}
TOOL_USE: Row = {
    "messages": [*turns("Where?"), CALL, {"role": "tool", "content": "Oslo"}, {"role": "assistant", "content": "In Oslo."}],
    "tools": json.dumps([{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]),
}
TURNS: list[Row] = [
    {"prompt": turns(*texts[:-1]), "completion": turns(*texts)[-1:]} for texts in (["a", "b"], ["a", "yes", "c", "the end"], ["no", " x"])
]
COMPLETIONS: list[Row] = [{"prompt": p, "completion": c} for p, c in (("It was", " great"), ("It was ", "great"), ("a:\n", "  1"), ("a th", "e"))]
TEXTS: list[Row] = [{"text": text} for text in ("the film was great", " cafe\u0301  100\n\n2", "no\n")]


def prepare(folder: str, template: str | None, rows: list[Row]) -> Row:
    """The tokens of each row, with -1 for a label that has no loss, and those of its first prompt."""
    tokenizer = AutoTokenizer.from_pretrained(folder)
    own = tokenizer.chat_template
    tokenizer.chat_template = template or own
    model = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=1))
    made: list[Row] = []
    for row in rows:  # one at a time, since a Dataset would give all rows the same keys
        with tempfile.TemporaryDirectory() as scratch:
            settings = SFTConfig(scratch, assistant_only_loss="messages" in row, use_cpu=True, bf16=False, report_to="none")
            tokenizer.chat_template = template if template and "messages" in row else own
            trainer = SFTTrainer(model, settings, train_dataset=Dataset.from_list([row]), processing_class=tokenizer)
        made.append({"ids": trainer.train_dataset[0]["input_ids"], "trained": [int(label >= 0) for label in trainer.train_dataset[0]["labels"]]})
        if isinstance(row.get("prompt"), list):
            made[-1]["prompt"] = tokenizer.apply_chat_template(row["prompt"], add_generation_prompt=True)["input_ids"]
    return {"rows": rows, "want": made}


def references(folder: str, marked: str | None, tools: bool = False, chats: bool = True) -> list[Row]:
    sets = [CHATS + [TOOL_USE] * tools, TURNS] * chats + [COMPLETIONS, TEXTS]
    return [prepare(folder, marked, rows) for rows in sets]


def with_specials(name: str, *specials: str) -> Row:
    file: Row = json.loads(json.dumps(CASES[name]["tokenizer"]))
    flags = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
    first = 1 + max(token["id"] for token in file["added_tokens"])
    file["added_tokens"] += [{"id": first + i, "content": text, **flags} for i, text in enumerate(specials)]
    return file


def styles() -> dict[str, tuple[str, Row]]:
    """For each style, the name of its template and its files."""
    llama = {"tokenizer_class": "LlamaTokenizerFast", "bos_token": "<s>", "eos_token": "</s>", "unk_token": "<unk>"}
    pieces = with_specials("llama2", "</s>", "[INST]", "[/INST]")
    gpt2 = CASES["gpt2"]["tokenizer"]["model"]
    pair = {"vocab.json": gpt2["vocab"], "merges.txt": "#version: 0.2\n" + "".join(f"{a} {b}\n" for a, b in gpt2["merges"])}
    chatml = {"tokenizer.json": with_specials("digits", "<|im_start|>", "<|im_end|>")}
    header = with_specials("llama3", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>")
    config = "tokenizer_config.json"
    return {
        "smollm2": ("chatml", {**chatml, config: {"tokenizer_class": "GPT2Tokenizer", "eos_token": "<|im_end|>"}}),
        "qwen": ("qwen", {**chatml, config: {"tokenizer_class": "Qwen2Tokenizer", "eos_token": "<|im_end|>", "bos_token": None}}),
        "llama3": (
            "llama3",
            {"tokenizer.json": header, config: {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": "<s>", "eos_token": "<|eot_id|>"}},
        ),
        "mistral": ("mistral", {"tokenizer.json": pieces, config: {**llama, "legacy": False}}),
        "mistral-legacy": ("mistral", {"tokenizer.json": pieces, config: {**llama, "legacy": True}}),
        "mistral-no-space": ("mistral", {"tokenizer.json": pieces, config: {**llama, "add_prefix_space": False, "add_bos_token": False}}),
        "opt": (
            "",
            {
                **pair,
                config: {"tokenizer_class": "GPT2Tokenizer", "add_bos_token": True, "add_prefix_space": True},
                "special_tokens_map.json": {"bos_token": {"content": "<s>", "normalized": True}, "eos_token": "<s>"},
            },
        ),
    }


def write(path: Path, value: object) -> None:
    path.write_text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n")


def main() -> None:
    disable_progress_bars()
    if len(sys.argv) == 3:
        write(Path(sys.argv[2]), {"model": sys.argv[1], "sets": references(sys.argv[1], None)})
        return
    for name, (template, files) in styles().items():
        marked = (OUT / f"{template}.jinja").read_text() if template else None
        with tempfile.TemporaryDirectory() as folder:
            shutil.copy("models/language/testdata/llama3/config.json", folder)
            for file, content in files.items():
                write(Path(folder, file), content)
            if marked:
                write(Path(folder, "chat_template.jinja"), re.sub(r"\{%-? (end)?generation -?%\}", "{#- -#}", marked))
            sets = references(folder, marked, tools=name in ("qwen", "llama3"), chats=bool(marked))
        write(OUT / f"{name}.json", {"template": template, "files": files, "sets": sets})


if __name__ == "__main__":
    main()
