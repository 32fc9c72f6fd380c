"""Runs a model on a step, or on one prompt alone when it cannot share a tree."""

import numpy as np
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from venire_kernels.linear import linear
from venire_kernels.tree_attention import Scoring
from venire_serving.tree import attention, fusion
from venire_serving.tree.scheduler import Probe, Scheduler, Step

ATTENTION_LAYERS = {"attention", "full_attention", "sliding_attention"}
UNLIMITED = 2**31


class Head(nn.Module):
    """Logits in float32. bfloat16 would round one near 20 by up to 0.06, so the wanted ones are exact."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = head.weight, head.bias
        self.product = linear(head.weight.data, head.bias)
        self.wanted: list[int] = []

    def forward(self, hidden: Tensor) -> Tensor:
        logits: Tensor = self.product(hidden).float()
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
        self.longest_shared = self._try_sharing()
        self.bytes_per_token = self._pool.bytes_per_token() if self.longest_shared else 1
        if self.longest_shared:
            fusion.fuse(model.get_decoder(), int8)
            self._prune(model.get_decoder().layers[self._config.num_hidden_layers - 1])
            self._try_a_token()  # so that a family that cannot run fails now, and not on every read

    def run(self, step: Step, capacity: int) -> list[list[float]]:
        """The wanted tokens' probabilities, for each of the step's probes."""
        return self._run(step, capacity, [])

    def run_alone(self, probe: Probe) -> list[float]:
        self._model.set_attn_implementation(self._plain_attention)
        try:
            last = self._tensor(np.array([len(probe.tokens) - 1]))
            return self._forward(probe.tokens, last, [probe], [0])[0]
        finally:
            if self.longest_shared:
                self._model.set_attn_implementation(attention.NAME)

    def _run(self, step: Step, capacity: int, scorings: list[Scoring]) -> list[list[float]]:
        if capacity != self._pool.capacity:
            self._pool = attention.Pool(capacity)
        read, places = np.unique(step.rows if step.probes else [0], return_inverse=True)
        rows = self._tensor(read)
        now = attention.Pass(self._pool, self._tensor(step.slots), step.layout, rows, self._last_layer, scorings)
        positions = self._tensor(step.layout.positions)[None]
        return self._forward(
            step.tokens, rows, step.probes, places.tolist(), position_ids=positions, **{attention.NAME: now}
        )

    @torch.inference_mode()
    def _forward(
        self, tokens: np.ndarray, rows: Tensor, probes: list[Probe], places: list[int], **more: object
    ) -> list[list[float]]:
        self._head.wanted = sorted({token for probe in probes for token in probe.wanted})
        for module in self._pruned:
            module.rows = rows
        batch = self._tensor(tokens)[None]
        logits = self._model(input_ids=batch, logits_to_keep=rows, use_cache=False, **more).logits[0]
        if len(logits) != len(rows):  # a class that knows no logits_to_keep
            logits = logits[rows]
        found = logits.float().softmax(-1)[:, self._head.wanted].tolist()
        columns = {token: column for column, token in enumerate(self._head.wanted)}
        return [
            [found[place][columns[token]] for token in probe.wanted]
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
            self._run(step, 1, scorings)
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
