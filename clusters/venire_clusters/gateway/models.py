"""The fleet's models as the gateway calls them. A replica's failure becomes an outage, which dispatch tries again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing, nullcontext
from typing import Any

from venire.errors import nearest
from venire_clusters.gateway.metrics import Metrics
from venire_clusters.gateway.refusals import FULL, RefusalError
from venire_serving import wire
from venire_serving.contract import Absence, Lane

BULK_CALLS = 64  # at once, for each replica


class Models:
    def __init__(self, metrics: Metrics) -> None:
        self.backends: dict[str, Any] = {}  # by name: a `Host`, or a `Handle` to its deployment
        self._metrics = metrics
        self._facts: dict[str, dict[str, Any]] = {}
        self._bulk: dict[tuple[object, str], asyncio.Semaphore] = {}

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
            async with self._places(model) if lane.bulk else nullcontext():
                outcomes: list[dict[str, Any]] = await getattr(self.backends[model], operation)(batch, lane)
        except Exception as error:
            outcomes = [_outage(error)] * len(batch[operation])
        self._metrics.calls(model, operation, outcomes)
        return outcomes

    def _places(self, model: str) -> asyncio.Semaphore:
        """Bulk work must not fill a model's queue. Jobs and requests run on two loops, and each has its share."""
        places = asyncio.Semaphore(BULK_CALLS * self._facts[model].get("replicas", 1))
        return self._bulk.setdefault((asyncio.get_running_loop(), model), places)

    async def stream(self, model: str, write: dict[str, Any], lane: Lane) -> AsyncIterator[str | dict[str, Any]]:
        try:
            async with aclosing(self.backends[model].stream(write, lane)) as pieces:
                while isinstance(piece := await anext(pieces), str):
                    yield piece
        except Exception as error:
            piece = _outage(error)
        self._metrics.calls(model, "writes", [piece])
        yield piece


def _outage(error: Exception) -> dict[str, Any]:
    """Only its type is told, as its text could hold another caller's prompt."""
    name = type(error).__name__
    return wire.pack_outcome(
        FULL if name == "BackPressureError" else Absence("outage", f"no replica answered ({name})")
    )
