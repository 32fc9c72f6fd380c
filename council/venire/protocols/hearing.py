"""Takes many deliberations through a protocol together, so that each round's calls reach the seats in one batch."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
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
    for session in sessions:
        session.open("quorum")
    rounds = [quorum(session, gauge) for session in sessions]
    try:
        while rounds:
            ended = await blocking.together(anext(one, True) for one in rounds)
            rounds = [one for one, end in zip(rounds, ended, strict=True) if not end]
    except (asyncio.CancelledError, KeyboardInterrupt):
        for session in sessions:
            session.failure = session.failure or "it was interrupted"
            with suppress(SetupError):
                session.close()
        raise
    for session in sessions:
        session.close()
