"""Tiny models with random weights, and a tokenizer with one token for each byte."""

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

TEMPLATE = (
    "{% for m in messages %}<start>{{ m.role }}\n{{ m.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}<start>assistant\n{% endif %}"
)
SHAPE = {
    "vocab_size": 272,
    "hidden_size": 128,
    "intermediate_size": 192,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "max_position_embeddings": 512,
    "initializer_range": 0.15,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
MIXED = ["sliding_attention", "full_attention"]
LONG_ROPE = {
    "rope_type": "longrope",
    "rope_theta": 10000.0,
    "short_factor": [1.0] * 16,
    "long_factor": [4.0] * 16,
    "original_max_position_embeddings": 24,
}
FAMILIES = {
    "llama": ("llama", {}),
    "llama with odd heads": ("llama", {"head_dim": 24, "hidden_size": 120, "attention_bias": True, "mlp_bias": True}),
    "llama with gelu": ("llama", {"hidden_act": "gelu"}),
    "qwen3": ("qwen3", {}),
    "gemma2": ("gemma2", {"sliding_window": 7, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0}),
    "gemma3": ("gemma3_text", {"sliding_window": 7, "layer_types": MIXED, "query_pre_attn_scalar": 20}),
    "mistral": ("mistral", {"sliding_window": 9}),
    "phi3": ("phi3", {"sliding_window": 11}),
    "phi3 with longrope": ("phi3", {"rope_parameters": LONG_ROPE, "original_max_position_embeddings": 24}),
    "olmo2": ("olmo2", {}),
    "granite": ("granite", {"logits_scaling": 2.0, "attention_multiplier": 0.1, "residual_multiplier": 0.5}),
    "cohere": ("cohere", {"logit_scale": 0.5}),
    "mixtral": ("mixtral", {"num_local_experts": 4}),
    "qwen3 moe": ("qwen3_moe", {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 64}),
    "gpt-oss": ("gpt_oss", {"num_local_experts": 4, "num_experts_per_tok": 2, "sliding_window": 7}),
    "mamba": ("mamba", {"state_size": 8}),
    "recurrent hybrid": (
        "granitemoehybrid",
        {"layer_types": ["mamba", "attention"], "mamba_n_heads": 8, "mamba_d_state": 8, "mamba_chunk_size": 16},
    ),
}


def model(family):
    kind, changes = FAMILIES[family]
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **{**SHAPE, **changes})
    built = AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval().requires_grad_(False)
    for name, weight in built.named_parameters():
        if "norm" in name or name.endswith("proj.bias"):  # they start as constants, which would hide mistakes
            weight += 0.2 * torch.randn_like(weight)
    return built


def tokenizer(template=TEMPLATE):
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({letter: number for number, letter in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<start>", "<end>"])
    backend.add_tokens(["<think>"])
    return PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=template)
