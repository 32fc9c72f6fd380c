"""A model in this process, on the tree engine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from venire.config import SeatConfig
from venire.errors import LocalModelError
from venire.seats import LANE, SeatFacts
from venire_serving import hub
from venire_serving.contract import Engine, ModelError, Outcome, Read, Write, Written

if TYPE_CHECKING:
    from venire_serving.tree.engine import TreeEngine

# Seats that differ only in their lens share one engine, and so one prefix tree.
_engines: WeakValueDictionary[tuple[hub.Checkpoint, str], "TreeEngine"] = WeakValueDictionary()


@contextmanager
def as_setup_error() -> Iterator[None]:
    try:
        yield
    except ModelError as error:
        raise LocalModelError(str(error)) from error


def pull(model: str, to: Path | None = None) -> Path:
    """Downloads a model into the hub's cache, or into a folder of its name under `to`."""
    with as_setup_error():
        return hub.pull(model, to / model) if to else hub.locate(model).folder


class LocalSeat:
    engine: Engine

    def __init__(self, config: SeatConfig) -> None:
        self._config = config

    async def open(self) -> SeatFacts:
        with as_setup_error():
            checkpoint = hub.locate(self._config.model)
            cost = checkpoint.parameters() / 1e9

            from venire_serving import precision  # these load torch
            from venire_serving.tree.engine import TreeEngine

            chosen = precision.resolve(self._config.precision)
            engine = _engines.get((checkpoint, chosen)) or await TreeEngine.load(checkpoint.folder, chosen)
        self.engine = _engines[checkpoint, chosen] = engine
        return SeatFacts(checkpoint.revision, chosen, cost, context=engine.runner.context)

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return await self.engine.read(reads, LANE.get())

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        return await self.engine.write(writes, lane=LANE.get())

    async def close(self) -> None:
        """The model stays loaded for as long as the seat lives."""
