"""Dispatch's lower half: it takes requests to a seat within a lane, a reservation and a deadline, and bills them."""

import asyncio
import math
import random
import time
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from itertools import count
from typing import Generic, TypeVar

from venire.account import Account, Sent
from venire.blocking import together
from venire.budget import Request, Tariff, dollars
from venire.lanes import Lanes
from venire.seats import Failure
from venire_serving.contract import Absence, Reading, Writing

LONGER, LONGEST_WAIT = 1.5, 900  # after a timeout the deadline grows by this much, up to this many seconds
FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 16  # seconds, for a server that keeps asking for less
Result = TypeVar("Result", Reading, Writing)


@dataclass
class Delivery(Generic[Request, Result]):
    """One call to a juror, with all the tries that it takes."""

    call: Callable[[Sequence[Request]], Awaitable[list[Result | Absence]]]
    tariff: Tariff
    lanes: Lanes
    account: Account
    blank: Sent  # names the seat
    timeout_s: float | None
    pauses: Sequence[float]
    calls: int = 0
    cost: float = 0
    last: Request | None = None  # as it was sent, which may be with less room

    async def make(self, requests: Sequence[Request]) -> list[Result | Absence]:
        if self.tariff.facts.batched:
            return await self._with_retries(requests)
        return [outcome for (outcome,) in await together(self._with_retries([one]) for one in requests)]

    async def _with_retries(self, requests: Sequence[Request]) -> list[Result | Absence]:
        timeout, pauses = self.timeout_s, iter(self.pauses)
        least = (min(FIRST_BACKOFF * 2**tries, LONGEST_BACKOFF) for tries in count())
        outcomes = await self._paid(requests, timeout)
        deadline = time.monotonic() + (timeout or LONGEST_WAIT)
        while again := {at: o for at, o in enumerate(outcomes) if isinstance(o, Absence) and _may_pass(o, timeout)}:
            if (pause := self._pause(again.values(), pauses, next(least), deadline)) is None:
                break
            if timeout and any(absence.kind == "timeout" for absence in again.values()):
                timeout = min(timeout * LONGER, LONGEST_WAIT)
            await asyncio.sleep(pause)
            for at, outcome in zip(again, await self._paid([requests[at] for at in again], timeout), strict=True):
                outcomes[at] = outcome
        return outcomes

    def _pause(
        self, absences: Iterable[Absence], usual: Iterator[float], least: float, deadline: float
    ) -> float | None:
        """What the server asked for, or else the next of the usual pauses. None if there is to be no other try."""
        asked = [one.retry_after for one in absences if isinstance(one, Failure) and one.retry_after is not None]
        if not asked:
            return next((seconds * random.uniform(0.5, 1.5) for seconds in usual), None)
        if time.monotonic() + (pause := max(*asked, least * random.uniform(0.5, 1))) > deadline:
            return None
        self.lanes.close_for(max(asked))
        return pause + random.uniform(0, 0.3)

    async def _paid(self, requests: Sequence[Request], timeout: float | None) -> list[Result | Absence]:
        purse = self.account.purse
        if purse.max_usd is None or not self.tariff.charges:
            async with self._lane():
                return await self._send(requests, timeout)
        worst, outcomes = list(map(self.tariff.worst, requests)), list[Result | Absence]()
        while (done := len(outcomes)) < len(requests):
            async with self._lane(), purse.reserving(math.fsum(worst[done:])) as usd:
                covered = self._covered(requests[done:], worst[done:], usd)
                outcomes += await self._send(covered, timeout) if covered else [self._no_money(requests[done])]
        return outcomes

    def _lane(self) -> AbstractAsyncContextManager[None]:
        return nullcontext() if self.tariff.facts.batched else self.lanes

    def _covered(self, requests: Sequence[Request], worst: list[float], usd: float) -> Sequence[Request]:
        """The first requests that `usd` covers whole, or failing that, the first with less room."""
        if whole := bisect_right(range(1, len(worst) + 1), usd, key=lambda some: math.fsum(worst[:some])):
            return requests[:whole]
        return [] if (squeezed := self.tariff.within(requests[0], usd)) is None else [squeezed]

    def _no_money(self, request: Request) -> Absence:
        need = dollars(self.tariff.least(request), up=True)
        return Absence("no_money", f"too little of the budget is left for a call that may cost {need}")

    async def _send(self, requests: Sequence[Request], timeout: float | None) -> list[Result | Absence]:
        late = Absence("timeout", f"no reply came within {timeout or 0:g} seconds")
        outcomes: list[Result | Absence] = [late] * len(requests)  # a cancelled call is billed as one that timed out
        try:
            async with asyncio.timeout(timeout) as clock:
                outcomes = [outcome for _, outcome in zip(requests, await self.call(requests), strict=True)]
        except Exception as error:
            if not clock.expired():
                outcomes = [Failure("error", f"{type(error).__name__}: {error}"[:300], used=None)] * len(requests)
        finally:
            self._bill(requests, outcomes)
        return outcomes

    def _bill(self, requests: Sequence[Request], outcomes: Sequence[object]) -> None:
        used = list(map(_used, outcomes))
        tokens_in, tokens_out = map(sum, zip((0, 0), *filter(None, used), strict=True))
        cost = math.fsum(map(self._cost, requests, outcomes, used)) if self.tariff.charges else 0
        unknown = used.count(None) if self.tariff.charges else 0
        sent = replace(self.blank, calls=len(used), tokens_in=tokens_in, tokens_out=tokens_out, estimated=unknown)
        self.account.enter(sent if sent.cost is None else replace(sent, cost=cost))
        self.account.purse.spent += cost
        self.calls, self.cost, self.last = self.calls + len(used), self.cost + cost, requests[-1]

    def _cost(self, request: Request, outcome: object, used: tuple[int, int] | None) -> float:
        charged = outcome.charged if isinstance(outcome, Reading | Writing | Failure) else 0
        return max(self.tariff.price(*used) if used else self.tariff.worst(request), charged)


def _may_pass(absence: Absence, timeout: float | None) -> bool:
    return absence.kind == "outage" or (absence.kind == "timeout" and (timeout or math.inf) < LONGEST_WAIT)


def _used(outcome: object) -> tuple[int, int] | None:
    """Tokens in and out. None if the seat may have charged for work of which it gave no count."""
    if isinstance(outcome, (Reading, Writing)):
        return (outcome.tokens_in, max(outcome.tokens_out, 0)) if outcome.tokens_in > 0 else None
    if isinstance(outcome, Failure):
        return outcome.used
    return (0, 0) if isinstance(outcome, Absence) and outcome.kind in ("too_long", "outage", "error") else None
