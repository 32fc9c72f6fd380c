"""A model on a Venire fleet: over HTTP, or from inside the fleet's own gateway, over a Serve handle."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

from venire.blocking import together
from venire.config import SeatConfig
from venire.seats import LANE, SeatFacts
from venire.seats.connection import Connection, or_absent
from venire_serving import wire
from venire_serving.contract import Absence, Lane, Outcome, Read, Write, Written

NEARBY = "http://127.0.0.1:8000"
KEY = "VENIRE_API_KEY"
MOST_READS, MOST_WRITES = 256, 64  # in a request
Result = TypeVar("Result")


class Link(Protocol):
    """A fleet's models, as its own process reaches them."""

    def listing(self, model: str) -> dict[str, Any]: ...

    async def call(self, operation: str, model: str, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]: ...


LINK: ContextVar[Link | None] = ContextVar("link", default=None)


class FleetSeat:
    def __init__(self, config: SeatConfig) -> None:
        self._model, self._link = config.model, None if config.url else LINK.get()
        self._connection = Connection(config, f"{(config.url or NEARBY).rstrip('/').removesuffix('/v1')}/v1", KEY)

    async def open(self) -> SeatFacts:
        listed = self._link.listing(self._model) if self._link else await self._connection.open()
        return SeatFacts(
            listed.get("revision"), listed.get("precision"), listed.get("billions"), listed.get("replicas", 1),
            listed.get("context"), remote=not self._link,
        )  # fmt: skip

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        batches = [wire.pack_reads(reads[at : at + MOST_READS]) for at in range(0, len(reads), MOST_READS)]
        return await self._send("reads", batches, wire.unpack_reading)

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        packed = list(map(wire.pack_write, writes))
        batches = [{"writes": packed[at : at + MOST_WRITES]} for at in range(0, len(packed), MOST_WRITES)]
        return await self._send("writes", batches, wire.unpack_writing)

    async def close(self) -> None:
        await self._connection.close()

    async def _send(
        self, operation: str, batches: list[dict[str, Any]], unpack: Callable[[dict[str, Any]], Result]
    ) -> list[Result | Absence]:
        async def send(batch: dict[str, Any]) -> list[Result | Absence]:
            if self._link:
                return list(map(unpack, await self._link.call(operation, self._model, batch, LANE.get())))
            body = {"model": self._model, "bulk": LANE.get().bulk, **batch}
            return list(map(unpack, (await self._connection.post(operation, body))["outcomes"]))

        answers = zip(batches, await together(or_absent(send(batch)) for batch in batches), strict=True)
        return [
            one
            for batch, got in answers
            for one in ([got] * len(batch[operation]) if isinstance(got, Absence) else got)
        ]
