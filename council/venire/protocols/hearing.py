"""Takes many deliberations through a protocol together, so that each round's calls reach the seats in one batch."""

import asyncio
import secrets
from collections import deque
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from itertools import islice

from venire import blocking
from venire.budget import Purse
from venire.dispatch import Juror, seated
from venire.errors import BudgetError, SetupError
from venire.ledger.deliberation import Deliberation
from venire.ledger.events import digest
from venire.ledger.reading import Record
from venire.ledger.replay import rebuild
from venire.ledger.writing import Ledger, Watcher
from venire.protocols.clerk import Clerk
from venire.protocols.convening import Triage
from venire.protocols.matters import Matter
from venire.protocols.panel import Panel
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session
from venire.protocols.single import Single

AT_ONCE = 32


@dataclass(frozen=True)
class Hearing:
    panel: Panel
    protocol: Protocol
    seed: int | None = None
    watch: Watcher | None = None
    purse: Purse = field(default_factory=Purse)  # all its deliberations draw on it
    triage: Triage | None = None  # if given, a question that is not worth a council goes to one seat

    @property
    def identity(self) -> str:
        """A digest of all that its deliberations depend on, but their questions. The seats must be open."""
        panel = self.panel
        seats = [(panel.describe(juror), juror.config.model_dump_json()) for juror in panel.seats.values()]
        terms = panel.skeptic, panel.strict, panel.rubric, panel.stages_of(self.protocol), self.triage
        return digest(repr((seats, terms, self.protocol.name, self.seed)))

    async def hear(self, matters: Iterable[Matter]) -> AsyncGenerator[Deliberation]:
        """Opens the seats that it needs. A budget that cannot pay for the first verdict raises `BudgetError`."""
        waiting, seed = iter(matters), secrets.randbits(63) if self.seed is None else self.seed
        async with AsyncExitStack() as stack:
            first = True
            while some := list(islice(waiting, AT_ONCE)):
                sessions = deque(await self._sessions(some, seed, stack))
                while sessions:
                    await _together(batch := self._affordable(sessions, first))
                    first = False
                    for session in batch:
                        yield rebuild(Record(session.ledger.events, chained=True), session.ledger.path)

    async def _sessions(self, matters: Sequence[Matter], seed: int, stack: AsyncExitStack) -> list[Session]:
        async def seat(jurors: Iterable[Juror]) -> None:
            await stack.enter_async_context(seated(list(dict.fromkeys(jurors)), self.purse))

        clerks = [Clerk(Ledger(self.watch), self.purse) for _ in matters]
        if triage := self.triage:
            await seat([reader.juror] if (reader := triage.reader(self.panel)) else [])
            asked = zip(matters, clerks, strict=True)
            found = await blocking.together(triage.decide(one.question, clerk, reader) for one, clerk in asked)
            matters = [one._replace(convening=why) for one, why in zip(matters, found, strict=True)]
        benches = [self._bench(one) for one in matters]
        await seat(juror for panel, _ in benches for juror in panel.everyone)
        return [Session(*bench, one, seed, clerk) for bench, one, clerk in zip(benches, matters, clerks, strict=True)]

    def _bench(self, matter: Matter) -> tuple[Panel, Protocol]:
        declined = matter.convening is not None and not matter.convening.convene
        return (self.panel.alone(), Single()) if declined else (self.panel, self.protocol)

    def _affordable(self, waiting: deque[Session], first: bool) -> list[Session]:
        """As many as the money is ample for, or else one: short funds should finish a few, and not starve them all."""
        batch, free = list[Session](), max(self.purse.free, 0)
        while waiting and (not batch or waiting[0].funds.ample <= free):
            batch.append(session := waiting.popleft())
            free = max(free - session.funds.ample, 0)
            try:
                session.funds.claim()
            except BudgetError:
                if first and len(batch) == 1 and not session.clerk.account.cost:  # or its reads must go on record
                    raise
                session.failure = "the budget had run out before it began"
        return batch


async def _together(sessions: list[Session]) -> None:
    going: dict[Session, AsyncIterator[None]] = {}

    async def step(session: Session) -> None:
        if await anext(going[session], True):
            del going[session]
            session.close()

    try:
        for session in sessions:
            session.open()
            if session.failure:
                session.close()
            else:
                going[session] = session.protocol.rounds(session)
        while going:
            await blocking.together(map(step, list(going)))
    except (asyncio.CancelledError, KeyboardInterrupt, SetupError):
        for session in going:
            session.failure = session.failure or "it was interrupted"
            with suppress(SetupError):
                session.close()
        raise
