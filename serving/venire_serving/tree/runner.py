"""Runs a model on a step, or on one prompt alone when it cannot share a tree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from venire_kernels.linear import linear
from venire_kernels.tree_attention import Scoring
from venire_serving.tree import attention, fusion
from venire_serving.tree.cache import common_length
from venire_serving.tree.scheduler import Probe, Scheduler, Step
from venire_serving.tree.taped import Tapes

ATTENTION_LAYERS = {"attention", "full_attention", "sliding_attention"}
CACHE_NAMES = {"cache", "past_key_values", "cache_params"}
UNLIMITED = 2**31


@dataclass
class Past:
    """What a reply that cannot share the tree has fed to the model so far."""

    tokens: np.ndarray = field(default_factory=lambda: np.empty(0, np.int32))
    cache: dict[str, Any] = field(default_factory=dict)


class Head(nn.Module):
    """Logits in float32. bfloat16 would round one near 20 by up to 0.06, so the wanted ones are exact."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = head.weight, head.bias
        self.product = linear(head.weight.data, head.bias)
        self.wanted: list[int] = []

    def forward(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.product(hidden).float()
        if self.wanted:
            bias = 0 if self.bias is None else self.bias[self.wanted]
            logits[..., self.wanted] = hidden.float() @ self.weight[self.wanted].float().T + bias
        return logits


class ReadRowsOnly(nn.Module):
    """In the last layer, a token that is not read needs only its key and value."""

    def __init__(self, inner: nn.Module) -> None:
        super().__init__()
        self.inner = inner
        self.rows = torch.zeros(1, dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        some: Tensor = self.inner(x[:, self.rows])
        return some.new_zeros(*x.shape[:2], some.shape[2]).index_copy_(1, self.rows, some)


class Runner:
    def __init__(self, model: PreTrainedModel, int8: bool) -> None:
        self._model = model.eval().requires_grad_(False)
        self._config = model.config.get_text_config()
        self.context: int = getattr(self._config, "max_position_embeddings", None) or UNLIMITED
        capped = getattr(self._config, "attn_logit_softcapping", None)  # which torch's own attention ignores
        self._plain_attention = "eager" if capped else model.config._attn_implementation
        self._head = Head(model.get_output_embeddings())
        model.set_output_embeddings(self._head)
        self._pool = attention.Pool(0)
        self._last_layer: set[nn.Module] = set()
        self._pruned: list[ReadRowsOnly] = []
        self._tapes = Tapes(self._over_tree, usable=self._head.weight.is_cpu)
        self.longest_shared = self._try_sharing()
        self.bytes_per_token = self._pool.bytes_per_token() if self.longest_shared else 1
        if self.longest_shared:
            fusion.fuse(model.get_decoder(), int8)
            self._prune(model.get_decoder().layers[self._config.num_hidden_layers - 1])
            self._try_a_token()  # so that a family that cannot run fails now, and not on every read

    @property
    def vocabulary_size(self) -> int:
        return len(self._head.weight)

    @property
    def stop_tokens(self) -> list[int]:
        stops = self._model.generation_config.eos_token_id
        return [stops] if isinstance(stops, int) else list(stops or ())

    @torch.inference_mode()
    def release(self) -> None:
        """Gives back the memory of the pool and the tapes."""
        self._pool.resize(1)
        self._tapes.clear()

    @torch.inference_mode()
    def run(self, step: Step, capacity: int, scorings: list[Scoring] | None = None) -> list[Any]:
        """What each of the step's probes asks for."""
        if capacity != self._pool.capacity:
            self._pool.resize(capacity)
        read, places = np.unique(step.rows if step.probes else [0], return_inverse=True)
        slots, rows = self._tensor(step.slots), self._tensor(read)
        now = attention.Pass(
            self._pool, slots, step.layout, rows, self._last_layer, [] if scorings is None else scorings
        )
        self._want(step.probes)
        if self._tapes.take(step):
            return self._found(self._tapes.run(step, now), step.probes, step.rows.tolist())
        logits = self._over_tree(self._tensor(step.tokens), self._tensor(step.layout.positions), now)
        return self._found(logits, step.probes, places.tolist())

    @torch.inference_mode()
    def run_alone(self, probe: Probe, past: Past | None = None) -> Any:
        """With a past, the prompt goes on from it, in transformers' own cache."""
        known = len(past.tokens) if past and common_length(past.tokens, probe.tokens[:-1]) == len(past.tokens) else 0
        if known <= self.longest_shared < len(probe.tokens):  # past here, LongRoPE turns the earlier tokens anew
            known = 0
        more: dict[str, Any] = {"use_cache": bool(past), **(past.cache if past and known else {})}
        self._want([probe])
        self._model.set_attn_implementation(self._plain_attention)
        try:
            # Not every recurrent family can go on from its state by more than one token.
            for piece in self._tensor(probe.tokens[known:]).split(1 if known else len(probe.tokens)):
                logits, cache = self._forward(piece, self._tensor(np.array([len(piece) - 1])), **more)
                more |= cache
        finally:
            if self.longest_shared:
                self._model.set_attn_implementation(attention.NAME)
        probe.computed += len(probe.tokens) - known
        if past:
            past.tokens, past.cache = probe.tokens, cache
        return self._found(logits, [probe], [0])[0]

    def _over_tree(self, tokens: Tensor, positions: Tensor, now: attention.Pass) -> Tensor:
        return self._forward(tokens, now.rows, position_ids=positions[None], use_cache=False, **{attention.NAME: now})[
            0
        ]

    def _forward(self, tokens: Tensor, rows: Tensor, **more: object) -> tuple[Tensor, dict[str, Any]]:
        """The logits at the rows, and any cache, under the name that this family gives it."""
        for module in self._pruned:
            module.rows = rows
        output = self._model(input_ids=tokens[None], logits_to_keep=rows, **more)
        logits = output.logits[0].float()
        if len(logits) != len(rows):  # a class that knows no logits_to_keep
            logits = logits[rows]
        return logits, {name: part for name, part in output.items() if name in CACHE_NAMES}

    def _want(self, probes: list[Probe]) -> None:
        self._head.wanted = sorted({token for probe in probes for token in probe.wanted})

    def _found(self, logits: Tensor, probes: list[Probe], places: list[int]) -> list[Any]:
        wanted = self._head.wanted
        found = logits.softmax(-1)[:, wanted].tolist() if wanted else []
        columns = {token: column for column, token in enumerate(wanted)}
        return [
            [found[place][columns[token]] for token in probe.wanted] if probe.wanted else logits[place]
            for probe, place in zip(probes, places, strict=False)
        ]

    def _tensor(self, indexes: np.ndarray) -> Tensor:
        return torch.as_tensor(indexes, dtype=torch.long, device=self._head.weight.device)

    def _try_sharing(self) -> int:
        """The longest prompt that may share a tree: 0 unless every layer mixes tokens by our attention alone."""
        kinds = set(getattr(self._config, "layer_types", None) or [])
        decoder = self._model.get_decoder()
        recurrent = kinds - ATTENTION_LAYERS or any(isinstance(part, nn.Conv1d) for part in decoder.modules())
        if recurrent or not self._model.is_backend_compatible() or not hasattr(decoder, "layers"):
            return 0
        self._model.set_attn_implementation(attention.NAME)
        try:
            scorings = self._try_a_token()
        except attention.UnshareableError:
            return 0
        if not len(scorings) == len(self._pool.layers) == self._config.num_hidden_layers:
            return 0
        return min(self._unwindowed_length(scorings, kinds), self._fixed_rotary_length())

    def _try_a_token(self) -> list[Scoring]:
        scheduler, scorings = Scheduler(1, 1), list[Scoring]()
        scheduler.add([Probe(np.zeros(1, np.int32), [0])])
        for step in iter(scheduler.next_step, None):
            self.run(step, 1, scorings)
        return scorings

    def _unwindowed_length(self, scorings: list[Scoring], kinds: set[str]) -> int:
        """Some families apply their window through the mask alone, which we are never given."""
        window = getattr(self._config, "sliding_window", None)
        hidden = window and (not kinds or "sliding_attention" in kinds) and not any(s.window for s in scorings)
        return int(window or 0) if hidden else UNLIMITED

    def _fixed_rotary_length(self) -> int:
        """LongRoPE turns every token differently once the prompt is long, so long prompts go alone."""
        rope = getattr(self._config, "rope_parameters", None) or {}
        return int(rope["original_max_position_embeddings"]) if rope.get("rope_type") == "longrope" else UNLIMITED

    def _prune(self, layer: nn.Module) -> None:
        self._last_layer = set(layer.modules())
        for parent in (layer, *(child for name, child in layer.named_children() if "attn" in name)):
            for name, child in parent.named_children():
                if name in ("q_proj", "o_proj") or isinstance(child, fusion.GatedMLP):
                    self._pruned.append(ReadRowsOnly(child))
                    fusion.replace(parent, name, self._pruned[-1])
