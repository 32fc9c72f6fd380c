"""Takes many deliberations through a protocol together, so that each round's calls reach the seats in one batch."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import suppress
from itertools import islice

from venire import blocking
from venire.errors import SetupError
from venire.ledger.deliberation import Deliberation
from venire.ledger.reading import Record
from venire.ledger.replay import rebuild
from venire.ledger.writing import Ledger, Watcher
from venire.protocols.disagreement import Gauge
from venire.protocols.matters import Matter
from venire.protocols.panel import Panel
from venire.protocols.quorum import quorum
from venire.protocols.session import Session

AT_ONCE = 32


async def hear(
    panel: Panel, matters: Iterable[Matter], seed: int, watch: Watcher | None
) -> AsyncGenerator[Deliberation]:
    """The panel's seats must be open."""
    waiting, gauge = iter(matters), Gauge()
    while sessions := [Session(panel, one, seed, Ledger(watch)) for one in islice(waiting, AT_ONCE)]:
        await _together(sessions, gauge)
        for session in sessions:
            yield rebuild(Record(session.ledger.events, chained=True), session.ledger.path)


async def _together(sessions: list[Session], gauge: Gauge) -> None:
    going: dict[Session, AsyncIterator[None]] = {}

    async def step(session: Session) -> None:
        if await anext(going[session], True):
            del going[session]
            session.close()

    try:
        for session in sessions:
            session.open("quorum")
            going[session] = quorum(session, gauge)
        while going:
            await blocking.together(map(step, list(going)))
    except (asyncio.CancelledError, KeyboardInterrupt):
        for session in going:
            session.failure = session.failure or "it was interrupted"
            with suppress(SetupError):
                session.close()
        raise
