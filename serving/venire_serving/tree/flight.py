"""A step that the device has been given, and the answers that its probes wait for."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from venire_kernels.device import upload
from venire_serving.tree.scheduler import Probe


class Wanted:
    """The tokens whose probabilities some probes ask for."""

    def __init__(self, probes: Sequence[Probe], device: torch.device) -> None:
        tokens = sorted({token for probe in probes for token in probe.wanted})
        self.columns = {token: column for column, token in enumerate(tokens)}
        self.tokens = upload(np.array(tokens, np.int64), device) if tokens else None


class Flight:
    """Making one waits for nothing: a write gets its row of logits at once, on the device, and reads share one copy."""

    def __init__(self, logits: Tensor, probes: Sequence[Probe], places: Sequence[int], wanted: Wanted) -> None:
        self._columns, self._reads = wanted.columns, list[tuple[Probe, int]]()
        self._found, self._copied = torch.empty(0), None
        if wanted.tokens is not None:
            self._found = logits.softmax(-1)[:, wanted.tokens].to("cpu", non_blocking=True)
            self._copied = torch.cuda.current_stream().record_event() if logits.is_cuda else None
        for probe, place in zip(probes, places, strict=False):
            if probe.wanted:
                self._reads.append((probe, place))
            else:
                probe.found.set_result(logits[place])

    def land(self) -> None:
        """Waits for this step, and for none that was launched after it."""
        if self._copied:
            self._copied.synchronize()
        found = self._found.tolist()
        for probe, place in self._reads:
            if not probe.found.cancelled():
                probe.found.set_result([found[place][self._columns[token]] for token in probe.wanted])
