"""The attention that transformers' layers call, and the pool of keys and values behind it."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers import AttentionInterface

from venire_kernels.tree_attention import Scoring, TreeLayout, tree_attention

NAME = "venire_tree"
HARMLESS_TENSORS = {"position_ids", "cache_position"}


class UnshareableError(Exception):
    """A layer asks for something that attention over a tree does not do."""


class Pool:
    """Keys and values, [2, kv heads, slots, size], for each attention layer."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.layers: dict[torch.nn.Module, torch.Tensor] = {}

    def write(
        self, layer: torch.nn.Module, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        if layer not in self.layers:
            self.layers[layer] = key.new_empty(2, key.shape[0], self.capacity, key.shape[2])
        self.layers[layer][0].index_copy_(1, slots, key)
        self.layers[layer][1].index_copy_(1, slots, value)
        return self.layers[layer]

    def bytes_per_token(self) -> int:
        return sum(layer.nbytes for layer in self.layers.values()) // self.capacity


@dataclass
class Pass:
    """What the attention layers need to know in one forward pass."""

    pool: Pool
    slots: torch.Tensor
    layout: TreeLayout
    rows: torch.Tensor  # the tokens whose logits are read
    last_layer: set[torch.nn.Module]
    scorings: list[Scoring]  # filled in as the layers call


def _attend(
    layer: torch.nn.Module, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **given: Any
) -> tuple[torch.Tensor, None]:
    """Takes [1, heads, tokens, size]; returns [1, tokens, heads, size]."""
    tensors = {name for name, argument in given.items() if isinstance(argument, torch.Tensor)}
    if NAME not in given or mask is not None or key.shape != value.shape or tensors - HARMLESS_TENSORS:
        raise UnshareableError
    now: Pass = given[NAME]
    scoring = Scoring(
        given.get("scaling") or query.shape[-1] ** -0.5, given.get("sliding_window"), given.get("softcap")
    )
    now.scorings.append(scoring)
    keys, values = now.pool.write(layer, now.slots, key[0], value[0])
    query = query[0].transpose(0, 1)
    if layer not in now.last_layer:
        return tree_attention(query, keys, values, now.layout, scoring)[None], None
    output = query.new_zeros(query.shape)
    output[now.rows] = tree_attention(query[now.rows], keys, values, now.layout.only(now.rows.cpu().numpy()), scoring)
    return output[None], None


AttentionInterface.register(NAME, _attend)
