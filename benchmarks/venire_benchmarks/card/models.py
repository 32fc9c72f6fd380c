"""Models with random weights, and the least work that a pass over one takes."""

import gc
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, PreTrainedModel

from venire_kernels.device import INTERPRETED
from venire_serving import precision
from venire_serving.contract import Precision

PRECISION: Precision = "float32" if INTERPRETED else "bfloat16"  # few CPUs are quick in bfloat16


def _llama(layers: int, width: int, inner: int, heads: int, kv_heads: int, vocabulary: int) -> Any:
    return LlamaConfig(
        num_hidden_layers=layers, hidden_size=width, intermediate_size=inner, num_attention_heads=heads,
        num_key_value_heads=kv_heads, vocab_size=vocabulary, max_position_embeddings=8192,
        architectures=["LlamaForCausalLM"],
    )  # fmt: skip


FULL = {"8B": _llama(32, 4096, 14336, 32, 8, 128_256), "1.7B": _llama(24, 2048, 8192, 32, 32, 49_152)}
SMALL = {"tiny": _llama(2, 128, 256, 2, 1, 1024)}


class Weights(NamedTuple):
    """Counts of the numbers in matrices."""

    every_token: int
    read_tokens: int  # the head, and all of the last layer but its keys and values

    @classmethod
    def of(cls, config: Any) -> "Weights":
        width, kept = config.hidden_size, 2 * config.hidden_size * config.num_key_value_heads * config.head_dim
        rest = 2 * width * config.num_attention_heads * config.head_dim + 3 * width * config.intermediate_size
        return cls(config.num_hidden_layers * (kept + rest) - rest, rest + width * config.vocab_size)

    def operations(self, tokens: int, reads: int) -> int:
        return 2 * (tokens * self.every_token + reads * self.read_tokens)

    def bytes(self) -> int:
        return sum(self) * precision.dtype(PRECISION).itemsize


def clear_card() -> None:
    gc.collect()  # a runner and its graphs refer to each other
    torch.cuda.empty_cache()


def build(config: Any) -> PreTrainedModel:
    torch.manual_seed(0)
    with precision.device():
        model = AutoModelForCausalLM.from_config(config, dtype=precision.dtype(PRECISION), attn_implementation="sdpa")
    return model.eval()
