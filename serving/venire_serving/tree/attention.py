"""The attention that transformers' layers call, and the pool of keys and values behind it."""

import math
import mmap
from dataclasses import dataclass, field
from typing import Any

import torch
from transformers import AttentionInterface

from venire_kernels import tape
from venire_kernels.scatter import scatter
from venire_kernels.tree_attention import Scoring, TreeLayout, tree_attention

NAME = "venire_tree"
HARMLESS_TENSORS = {"position_ids", "cache_position"}


class UnshareableError(Exception):
    """A layer asks for something that attention over a tree does not do."""


class Pool:
    """Keys and values, [2, kv heads, slots, size], for each attention layer. One more slot takes padding."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.layers: dict[torch.nn.Module, torch.Tensor] = {}

    def write(
        self, layer: torch.nn.Module, slots: torch.Tensor, key: torch.Tensor, value: torch.Tensor
    ) -> torch.Tensor:
        if layer not in self.layers:
            self.layers[layer] = _empty(key, 2, key.shape[1], self.capacity + 1, key.shape[2])
        scatter(self.layers[layer], slots, key, value)
        return self.layers[layer]

    def resize(self, capacity: int) -> None:
        """A layer at a time, so that two whole pools never stand side by side."""
        kept = self.capacity = min(capacity, self.capacity)  # which holds if memory runs out on the way
        for layer, old in self.layers.items():
            new = _empty(old, *old.shape[:2], capacity + 1, old.shape[3])
            new[:, :, :kept] = old[:, :, :kept]
            self.layers[layer] = new
        self.capacity = capacity

    def bytes_per_token(self) -> int:
        return sum(layer.nbytes // layer.shape[2] for layer in self.layers.values())


def _empty(like: torch.Tensor, *shape: int) -> torch.Tensor:
    """On a CPU it is mapped by itself, as the heap would not give a smaller pool's memory back."""
    if not like.is_cpu:
        return like.new_empty(shape)
    memory = mmap.mmap(-1, math.prod(shape) * like.itemsize, access=mmap.ACCESS_COPY)
    return torch.frombuffer(memory, dtype=like.dtype).view(shape)


@dataclass
class Pass:
    """What the attention layers need to know in one forward pass."""

    pool: Pool
    slots: torch.Tensor
    layout: TreeLayout
    rows: torch.Tensor  # the tokens whose logits are read
    last_layer: dict[torch.nn.Module, TreeLayout] = field(default_factory=dict)  # which attends for the rows alone
    scorings: list[Scoring] = field(default_factory=list)  # filled in as the layers call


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
    query, key, value = (part[0].transpose(0, 1) for part in (query, key, value))
    output = query.new_zeros(query.shape) if layer in now.last_layer else query.new_empty(query.shape)
    tape.call(_attend_now, now, layer, scoring, query, key, value, output)
    return output[None], None


def _attend_now(
    now: Pass, layer: torch.nn.Module, scoring: Scoring, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor,
    output: torch.Tensor,
) -> None:  # fmt: skip
    """The part that changes from step to step, and so is run again in full when a tape is played."""
    pool = now.pool.write(layer, now.slots, key, value)
    if layer in now.last_layer:
        output[now.rows] = tree_attention(query[now.rows], pool[0], pool[1], now.last_layer[layer], scoring)
    else:
        tree_attention(query, pool[0], pool[1], now.layout, scoring, output)


AttentionInterface.register(NAME, _attend)
