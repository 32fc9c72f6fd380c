"""Runs a model on a step, or on one prompt alone when it cannot share a tree."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from venire_kernels.device import Array, is_gpu, upload
from venire_kernels.gpu.trial import trial
from venire_kernels.tape import Tape
from venire_kernels.tree_attention import Scoring
from venire_serving.tree import attention, fusion
from venire_serving.tree.cache import common_length
from venire_serving.tree.flight import Flight, Wanted
from venire_serving.tree.head import Head, ReadRowsOnly
from venire_serving.tree.rehearsal import rehearse
from venire_serving.tree.scheduler import Probe, Scheduler, Step
from venire_serving.tree.taped import Tapes

ATTENTION_LAYERS = {"attention", "full_attention", "sliding_attention"}
CACHE_NAMES = {"cache", "past_key_values", "cache_params"}
UNLIMITED = 2**31


@dataclass
class Past:
    """What a reply that cannot share the tree has fed to the model so far."""

    tokens: Array = field(default_factory=lambda: np.empty(0, np.int32))
    cache: dict[str, Any] = field(default_factory=dict)


class Runner:
    def __init__(self, model: PreTrainedModel, integers: torch.dtype | None = None) -> None:
        self._model = model.eval().requires_grad_(False)
        self._config = model.config.get_text_config()
        self.context: int = getattr(self._config, "max_position_embeddings", None) or UNLIMITED
        capped = getattr(self._config, "attn_logit_softcapping", None)  # which torch's own attention ignores
        self._plain_attention = "eager" if capped else model.config._attn_implementation
        self._head = Head(model.get_output_embeddings())
        model.set_output_embeddings(self._head)
        self.device: torch.device = self._head.weight.device
        self.on_gpu, self._pool = is_gpu(self.device), attention.Pool(0)
        self._last_layer: set[nn.Module] = set()
        self._pruned: list[ReadRowsOnly] = []
        self.tapes = Tapes(self._over_tree, self._pool, self.device)
        self.longest_shared = self._try_sharing()
        self._fit_kernels(integers)
        if self.on_gpu:
            rehearse(self.run, min(self.longest_shared, self.context), self.vocabulary_size, self.device)
        elif self.longest_shared:
            self._try_a_token()  # so that a family that cannot run fails now, and not on every read
        self.bytes_per_token = self._pool.bytes_per_token() if self.longest_shared else 1

    @property
    def vocabulary_size(self) -> int:
        return len(self._head.weight)

    @property
    def stop_tokens(self) -> list[int]:
        stops = self._model.generation_config.eos_token_id
        return [stops] if isinstance(stops, int) else list(stops or ())

    @torch.inference_mode()
    def reserve(self, capacity: int) -> None:
        if capacity != self._pool.capacity:
            if self.on_gpu:  # a graph holds the pool's addresses
                self.tapes.clear()
            self._pool.resize(capacity)

    def release(self) -> None:
        """Gives back the memory of the pool and the tapes."""
        self.reserve(1)
        self.tapes.clear()

    @torch.inference_mode()
    def run(self, step: Step, capacity: int, taped: bool = True) -> Flight:
        """A taped step's logits are overwritten by the next of its size."""
        self.reserve(capacity)
        wanted = self._want(step.probes)
        if taped and self.tapes.take(step):
            return Flight(self.tapes.run(step), step.probes, step.rows.tolist(), wanted)
        read, places = np.unique(step.rows if step.probes else [0], return_inverse=True)
        now = self._pass(step, read)
        logits = self._over_tree(self._tensor(step.tokens), self._tensor(step.layout.positions), now)
        return Flight(logits, step.probes, places.tolist(), wanted)

    @torch.inference_mode()
    def run_alone(self, probe: Probe, past: Past | None = None) -> Flight:
        """With a past, the prompt goes on from it, in transformers' own cache."""
        known = len(past.tokens) if past and common_length(past.tokens, probe.tokens[:-1]) == len(past.tokens) else 0
        if known <= self.longest_shared < len(probe.tokens):  # past here, LongRoPE turns the earlier tokens anew
            known = 0
        more: dict[str, Any] = {"use_cache": bool(past), **(past.cache if past and known else {})}
        wanted = self._want([probe])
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
        return Flight(logits, [probe], [0], wanted)

    def _pass(self, step: Step, read: Array) -> attention.Pass:
        last = dict.fromkeys(self._last_layer, step.layout.only(read))
        return attention.Pass(self._pool, self._tensor(step.slots), step.layout, self._tensor(read), last)

    def _over_tree(self, tokens: Tensor, positions: Tensor, now: attention.Pass) -> Tensor:
        logits, _ = self._forward(
            tokens, now.rows, position_ids=positions[None], use_cache=False, **{attention.NAME: now}
        )
        return logits

    def _forward(self, tokens: Tensor, rows: Tensor, **more: object) -> tuple[Tensor, dict[str, Any]]:
        """The logits at the rows, and any cache, under the name that this family gives it."""
        for module in self._pruned:
            module.rows = rows
        output = self._model(input_ids=tokens[None], logits_to_keep=rows, **more)
        logits = output.logits[0].float()
        if len(logits) != len(rows):  # a class that knows no logits_to_keep
            logits = logits[rows]
        return logits, {name: part for name, part in output.items() if name in CACHE_NAMES}

    def _want(self, probes: list[Probe]) -> Wanted:
        wanted = Wanted(probes, self.device)
        self._head.wanted = wanted.tokens
        return wanted

    def _tensor(self, indexes: Array) -> Tensor:
        return upload(indexes.astype(np.int64, copy=False), self.device)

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

    @torch.inference_mode()
    def _fit_kernels(self, integers: torch.dtype | None) -> None:
        """A family that shares no tree may read any part's weights, so it keeps its own layers."""
        if not self.longest_shared:
            if integers == torch.int16:
                self._model.float()
            self._head.pack(None)
            return
        decoder = self._model.get_decoder()
        fusion.fuse(decoder, integers)
        self._prune(decoder.layers[self._config.num_hidden_layers - 1])
        self._head.pack(integers)
        if integers == torch.int16:
            fusion.widen(self._model)
            self._pool.layers.clear()  # the trial made them in the stored type

    def _try_a_token(self) -> list[Scoring]:
        """On a GPU, a tape finds out whether the pass waits on the host. Such a pass cannot be made a graph."""
        scheduler = Scheduler(1, 1)
        scheduler.add([Probe(np.zeros(1, np.int32), [0])])
        (step,) = iter(scheduler.next_step, None)
        self.reserve(1)
        now, zero, tape = self._pass(step, step.rows), self._tensor(step.rows), Tape()
        if not self.on_gpu:
            self._over_tree(zero, zero, now)
            return now.scorings
        with trial():
            tape.record(lambda: self._over_tree(zero, zero, now))
        self.tapes.usable = tape.faithful
        return now.scorings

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
