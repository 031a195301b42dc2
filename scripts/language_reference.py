"""Writes the tiny models and tokenizers of models/language/testdata, and what transformers, tokenizers and peft make of them.

Run it from the repository's root. It needs torch, transformers, tokenizers and peft, and no network.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import save_file
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    models,
    normalizers,
    processors,
    trainers,
)
from tokenizers import pre_tokenizers as split
from transformers import (
    GPT2Config,
    GPT2LMHeadModel,
    LlamaConfig,
    LlamaForCausalLM,
    OPTConfig,
    OPTForCausalLM,
    Qwen2Config,
    Qwen2ForCausalLM,
    Qwen3Config,
    Qwen3ForCausalLM,
)

OUT = Path("models/language/testdata")
END = "<|endoftext|>"
CORPUS = [
    "the film was great and the acting was good . It was great",
    "the plot was dull and the ending was bad . It was terrible",
    "we've seen it 100 times , and they'll see it 2024 times more",
    "café  naïve   日本語    yes no\n\nanswer: maybe",
] * 3
TEXTS = [
    "",
    " ",
    "the film was great",
    "  the   film\twas \n\n great  ",
    "We'VE they'll it's 12345 times, ½ ٣ x²!!\r\n",
    "café cafe\u0301 naïve Ångström ﬁ",
    "日本語のテキスト 中文 한국어",
    "👩‍👩‍👧 🙂🙂 \u00ad\u00a0\u2003\u0085\x7f\x00\x1c ▁",
    f"the {END} film{END}{END} was <mask>  <sep>  great",
    "a" * 70 + " " * 40 + "thethethe",
]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def trained(pre: Any, normalizer: Any = None, pieces: bool = False, **settings: Any) -> Tokenizer:
    """A tokenizer of bytes or, with pieces, of characters as SentencePiece has them."""
    tokenizer = Tokenizer(models.BPE(**settings))
    tokenizer.normalizer, tokenizer.pre_tokenizer = normalizer, pre or split.Metaspace()
    special = [END, "<s>", "<unk>"] + [f"<0x{b:02X}>" for b in range(256) if settings.get("byte_fallback")]
    alphabet = [] if pieces else split.ByteLevel.alphabet()
    size = 330 if len(special) + len(alphabet) > 256 else 80
    tokenizer.train_from_iterator(
        CORPUS, trainers.BpeTrainer(vocab_size=size, special_tokens=special, initial_alphabet=alphabet, show_progress=False)
    )
    file = json.loads(tokenizer.to_str())
    file["added_tokens"] = file["added_tokens"][:3]  # the bytes are ordinary tokens
    tokenizer = Tokenizer.from_str(json.dumps(file))
    tokenizer.pre_tokenizer = pre
    tokenizer.add_tokens([AddedToken("<sep>", lstrip=True, rstrip=True, normalized=False), AddedToken("<mask>", normalized=False)])
    return tokenizer


def tokenizers_by_name() -> dict[str, Tokenizer]:
    bytes_alone = split.ByteLevel(add_prefix_space=False, use_regex=False)
    fallback: dict[str, Any] = {"pieces": True, "unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    made = {
        "gpt2": trained(split.ByteLevel(add_prefix_space=False)),
        "digits": trained(split.Sequence([split.Digits(individual_digits=True), split.ByteLevel()]), normalizers.NFKC()),
        "llama3": trained(split.Sequence([split.Split(Regex(LLAMA3_WORDS), "isolated"), bytes_alone]), ignore_merges=True),
        "llama2": trained(None, normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]), **fallback),
        "metaspace": trained(split.Metaspace(prepend_scheme="first", split=False), **fallback),
        "unknown": trained(split.Metaspace(), pieces=True, unk_token="<unk>", fuse_unk=True),
    }
    begin = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
    made["llama2"].post_processor = begin
    made["llama3"].post_processor = processors.Sequence([processors.ByteLevel(), begin])
    return made


def write(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False, separators=(",", ":")) + "\n")


def write_tokenizers(made: dict[str, Tokenizer]) -> None:
    cases = {}
    for name, tokenizer in made.items():
        ids = [tokenizer.encode(text).ids for text in TEXTS]
        tokenizer.encode_special_tokens = True
        plain = [tokenizer.encode(text).ids for text in TEXTS]
        cases[name] = {"tokenizer": json.loads(tokenizer.to_str()), "texts": TEXTS, "ids": ids, "plain": plain}
    write(Path("models/language/internal/tokenizer/testdata/cases.json"), cases)


def rounded(values: torch.Tensor) -> list[float]:
    return [round(v, 5) for v in values.flatten().tolist()]


def write_model(name: str, model: Any, tokenizer: Tokenizer, dtype: torch.dtype, targets: list[str], shard: str) -> None:
    folder = OUT / name
    shutil.rmtree(folder, ignore_errors=True)
    for key, weight in model.named_parameters():  # biases and norms start constant, which would hide a mix-up
        weight.data = (torch.randn_like(weight) * 0.3 + ("norm" in key or "ln_" in key) * key.endswith("weight")).to(dtype)
    model.save_pretrained(folder, max_shard_size=shard)
    (folder / "generation_config.json").unlink()
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    model = type(model).from_pretrained(folder, dtype=torch.float32).eval()
    tokens = torch.randint(3, 330, (2, 12))
    prompts = [tokens[0, :9].tolist(), tokens[1, :2].tolist(), tokens[1, :5].tolist()]
    expected = {
        "tokens": tokens.tolist(),
        "logits": rounded(model(tokens).logits[..., ::11]),
        "prompts": prompts,
        "completions": [model.generate(torch.tensor([p]), max_new_tokens=8, do_sample=False)[0, len(p) :].tolist() for p in prompts],
    }
    adapted: Any = get_peft_model(model, LoraConfig(r=2, lora_alpha=3, target_modules=targets, init_lora_weights=False, fan_in_fan_out=name == "gpt2"))
    expected["adapted"] = rounded(adapted(tokens).logits[..., ::11])
    adapted.save_pretrained(folder / "adapter")
    (folder / "adapter" / "README.md").unlink()
    write(folder / "expected.json", expected)
    merged = adapted.merge_and_unload().state_dict()
    changed = {key: merged[key].to(dtype).contiguous() for key in merged if key.endswith(tuple(f"{t}.weight" for t in targets))}
    save_file(changed, folder / "adapter" / "merged.safetensors")


def write_mixed_adapter() -> None:
    """An adapter with those of peft's settings that basin's own never have."""
    folder = OUT / "gpt2" / "mixed"
    config = LoraConfig(
        r=3,
        lora_alpha=2,
        use_rslora=True,
        target_modules=r".*\.(c_attn|1\.mlp\.c_proj|c_fc)",
        exclude_modules=["0.mlp.c_fc"],
        rank_pattern={"c_fc": 1},
        alpha_pattern={r"h\.1\.attn\..*": 5},
        init_lora_weights=False,
        fan_in_fan_out=True,
    )
    adapted: Any = get_peft_model(GPT2LMHeadModel.from_pretrained(OUT / "gpt2"), config).eval()
    tokens = torch.randint(3, 330, (1, 6))
    adapted.save_pretrained(folder)
    (folder / "README.md").unlink()
    write(folder / "expected.json", {"tokens": tokens.tolist(), "adapted": rounded(adapted(tokens).logits[..., ::11])})


def main() -> None:
    torch.manual_seed(1)
    torch.set_grad_enabled(False)
    made = tokenizers_by_name()
    write_tokenizers(made)
    ends: dict[str, Any] = {"vocab_size": 332, "bos_token_id": 0, "eos_token_id": 0}
    gpt2 = GPT2Config(n_positions=48, n_embd=16, n_layer=2, n_head=2, **ends)
    write_model("gpt2", GPT2LMHeadModel(gpt2), made["gpt2"], torch.float32, ["attn.c_proj", "mlp.c_fc"], "1GB")
    sizes: dict[str, Any] = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 4, **ends}
    llama = LlamaConfig(num_key_value_heads=2, max_position_embeddings=64, tie_word_embeddings=True, **sizes)
    write_model("llama", LlamaForCausalLM(llama), made["llama2"], torch.bfloat16, ["q_proj", "v_proj"], "1GB")
    rope = {"rope_type": "llama3", "rope_theta": 100.0, "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    llama3 = LlamaConfig(
        num_key_value_heads=1,
        head_dim=8,
        attention_bias=True,
        mlp_bias=True,
        max_position_embeddings=256,
        rope_parameters={**rope, "original_max_position_embeddings": 32},
        **sizes,
    )
    write_model("llama3", LlamaForCausalLM(llama3), made["llama3"], torch.float16, ["k_proj", "gate_proj", "down_proj"], "20KB")
    small: dict[str, Any] = {"hidden_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2, "max_position_embeddings": 48, **ends}
    opt = OPTConfig(ffn_dim=12, **small)
    write_model("opt", OPTForCausalLM(opt), made["gpt2"], torch.float16, ["q_proj", "v_proj"], "1GB")
    post_norm = OPTConfig(ffn_dim=12, do_layer_norm_before=False, word_embed_proj_dim=6, **small)  # as opt-350m
    write_model("opt-post-norm", OPTForCausalLM(post_norm), made["gpt2"], torch.float16, ["out_proj", "fc1", "fc2"], "1GB")
    small |= {"intermediate_size": 12, "num_key_value_heads": 1}
    write_model("qwen2", Qwen2ForCausalLM(Qwen2Config(**small)), made["gpt2"], torch.bfloat16, ["k_proj", "o_proj", "up_proj"], "1GB")
    qwen3 = Qwen3Config(head_dim=6, tie_word_embeddings=True, **small)
    write_model("qwen3", Qwen3ForCausalLM(qwen3), made["gpt2"], torch.bfloat16, ["q_proj", "k_proj"], "1GB")
    write_mixed_adapter()


if __name__ == "__main__":
    main()
