"""The fleet's models as the gateway calls them. A replica's failure becomes an outage, which dispatch tries again."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from venire.errors import nearest
from venire_clusters.gateway.metrics import Metrics
from venire_clusters.gateway.refusals import RefusalError
from venire_serving import wire
from venire_serving.contract import Absence, Lane


class Models:
    def __init__(self, metrics: Metrics) -> None:
        self.backends: dict[str, Any] = {}  # by name: a `Host`, or a `Handle` to its deployment
        self._metrics = metrics
        self._facts: dict[str, dict[str, Any]] = {}

    async def open(self) -> None:
        self._facts = {name: await backend.facts() for name, backend in self.backends.items()}

    def listing(self, model: str) -> dict[str, Any]:
        if model not in self._facts:
            raise RefusalError(404, f"The fleet has no model {model[:200]!r}; {nearest(model[:200], self._facts)}")
        return self._facts[model]

    async def running(self) -> dict[str, int]:
        counts = {name: await backend.running() for name, backend in self.backends.items()}
        for name, count in counts.items():
            self._metrics.replicas.labels(name).set(count)
        return counts

    async def call(self, operation: str, model: str, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]:
        self.listing(model)
        try:
            outcomes: list[dict[str, Any]] = await getattr(self.backends[model], operation)(batch, lane)
        except Exception as error:
            outcomes = [_outage(error)] * len(batch[operation])
        self._metrics.calls(model, operation, outcomes)
        return outcomes

    async def stream(self, model: str, write: dict[str, Any], lane: Lane) -> AsyncIterator[str | dict[str, Any]]:
        try:
            async with aclosing(self.backends[model].stream(write, lane)) as pieces:
                async for piece in pieces:
                    self._metrics.calls(model, "writes", [piece] if isinstance(piece, dict) else [])
                    yield piece
        except Exception as error:
            yield _outage(error)


def _outage(error: Exception) -> dict[str, Any]:
    """Only its type is told, as its text could hold another caller's prompt."""
    return wire.pack_outcome(Absence("outage", f"no replica gave an answer ({type(error).__name__})"))
