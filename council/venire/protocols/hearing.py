"""Takes many deliberations through a protocol together, so that each round's calls reach the seats in one batch."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from venire import blocking
from venire.errors import SetupError
from venire.ledger.deliberation import Deliberation
from venire.ledger.reading import Record
from venire.ledger.replay import rebuild
from venire.ledger.writing import Ledger, Watcher
from venire.protocols.matters import Matter
from venire.protocols.panel import Panel
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session

AT_ONCE = 32


@dataclass(frozen=True)
class Hearing:
    panel: Panel
    protocol: Protocol
    seed: int | None = None
    watch: Watcher | None = None

    async def hear(self, matters: Iterable[Matter]) -> AsyncGenerator[Deliberation]:
        """The panel's seats must be open."""
        waiting, seed = iter(matters), secrets.randbits(63) if self.seed is None else self.seed
        while batch := list(islice(waiting, AT_ONCE)):
            sessions = [Session(self.panel, self.protocol, one, seed, Ledger(self.watch)) for one in batch]
            await _together(sessions)
            for session in sessions:
                yield rebuild(Record(session.ledger.events, chained=True), session.ledger.path)


async def _together(sessions: list[Session]) -> None:
    going: dict[Session, AsyncIterator[None]] = {}

    async def step(session: Session) -> None:
        if await anext(going[session], True):
            del going[session]
            session.close()

    try:
        for session in sessions:
            session.open()
            going[session] = session.protocol.rounds(session)
        while going:
            await blocking.together(map(step, list(going)))
    except (asyncio.CancelledError, KeyboardInterrupt):
        for session in going:
            session.failure = session.failure or "it was interrupted"
            with suppress(SetupError):
                session.close()
        raise
