"""Replays the small steps of writing, with none of transformers' Python: from tapes on a CPU, as graphs on CUDA."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from venire_kernels import tree_attention
from venire_kernels.cpu import TILE_ROWS
from venire_kernels.device import is_gpu, staged
from venire_kernels.gpu import graph, trial
from venire_kernels.gpu.tiling import Tilings
from venire_kernels.tape import Tape
from venire_serving.tree.attention import Pass, Pool
from venire_serving.tree.scheduler import Step

# A step is padded to one of these. Each recording keeps its activations, and a larger step hides the interpreter.
CPU_SIZES = [TILE_ROWS * tiles for tiles in range(1, 11)]
GPU_SIZES = [1, 2, 4, 8, 16, 32, 64, 128, 256]
Forward = Callable[[Tensor, Tensor, Pass], Tensor]  # tokens and positions to logits


@dataclass
class _Recording:
    recorder: Tape | graph.Graph
    inputs: Tensor  # [3, size]: tokens, positions and slots
    now: Pass
    logits: Tensor | None = None


class Tapes:
    def __init__(self, forward: Forward, pool: Pool, device: torch.device) -> None:
        self.usable = True
        self._forward, self._pool, self._device = forward, pool, device
        self._sizes = GPU_SIZES if is_gpu(device) else CPU_SIZES
        self.clear()

    def clear(self) -> None:
        self._recordings: dict[int, _Recording] = {}
        self._studio = graph.Studio() if self._device.type == "cuda" else None

    def take(self, step: Step) -> bool:
        """Attention's reference waits on the host, which a graph cannot."""
        usable = self.usable and not trial.failures.keys() & {tree_attention.NAME, graph.NAME}
        return usable and len(step.tokens) <= self._sizes[-1] and not any(probe.wanted for probe in step.probes)

    def run(self, step: Step) -> Tensor:
        """The logits after each token. They stand only until the next step."""
        size = next(size for size in self._sizes if size >= len(step.tokens))
        one = self._recordings.get(size) or self._blank(size, step)
        self._load(one, step)
        if one.logits is not None:
            one.recorder.play()
            return one.logits
        one.logits = one.recorder.record(lambda: self._forward(one.inputs[0], one.inputs[1], one.now))
        self.usable = one.recorder.faithful
        self._recordings = {**self._recordings, size: one} if self.usable else {}
        return one.logits

    def _blank(self, size: int, step: Step) -> _Recording:
        inputs = torch.zeros(3, size, dtype=torch.long, device=self._device)
        layout = replace(step.layout, tilings=Tilings(self._pool.capacity))
        now = Pass(self._pool, inputs[2], layout, torch.arange(size, device=self._device))
        return _Recording(graph.Graph(self._studio) if self._studio else Tape(), inputs, now)

    def _load(self, one: _Recording, step: Step) -> None:
        """The padding's keys and values go to the pool's spare slot."""
        inputs = np.repeat(np.array([[0], [0], [self._pool.capacity]], np.int64), one.inputs.shape[1], axis=1)
        inputs[:, : len(step.tokens)] = step.tokens, step.layout.positions, step.slots
        one.inputs.copy_(staged(inputs, self._device), non_blocking=True)
        one.now.layout = replace(step.layout, tilings=one.now.layout.tilings)
        one.now.layout.tilings.refill(step.layout.positions, step.layout.keys)
