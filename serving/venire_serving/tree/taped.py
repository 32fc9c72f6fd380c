"""Runs the small steps of writing from tapes, one for each size of step."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from venire_kernels.matmul_cpu import ROWS
from venire_kernels.tape import Tape
from venire_serving.tree.attention import Pass
from venire_serving.tree.scheduler import Step

MOST_TOKENS = 10 * ROWS  # each tape keeps all its activations, and a larger step hides the interpreter anyway
Forward = Callable[[Tensor, Tensor, Pass], Tensor]  # tokens and positions to logits


class Tapes:
    def __init__(self, forward: Forward, usable: bool) -> None:
        self._forward, self._usable = forward, usable
        self._tapes: dict[int, tuple[Tape, Tensor, Pass, Tensor]] = {}

    def clear(self) -> None:
        self._tapes = {}

    def take(self, step: Step) -> bool:
        return self._usable and len(step.tokens) <= MOST_TOKENS and not any(probe.wanted for probe in step.probes)

    def run(self, step: Step, now: Pass) -> Tensor:
        """The logits after each token. They stand only until the next step."""
        count = len(step.tokens)
        size = count + -count % ROWS
        tape, inputs, taped, logits = self._tapes.get(size) or self._blank(size, now)
        inputs[0, :count], inputs[1, :count] = torch.from_numpy(step.tokens), torch.from_numpy(step.layout.positions)
        taped.slots, taped.layout = now.slots, now.layout
        if tape.calls:
            tape.play()
            return logits
        logits = tape.record(lambda: self._forward(inputs[0], inputs[1], taped))
        self._usable = tape.faithful
        self._tapes = {**self._tapes, size: (tape, inputs, taped, logits)} if tape.faithful else {}
        return logits

    def _blank(self, size: int, now: Pass) -> tuple[Tape, Tensor, Pass, Tensor]:
        every_row = replace(now, rows=torch.arange(size), last_layer=set())
        return Tape(), torch.zeros(2, size, dtype=torch.long), every_row, torch.empty(0)
