"""The money that a run may spend, and the most that a call can cost."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from venire.errors import BudgetError
from venire_serving.contract import Read, Write

if TYPE_CHECKING:
    from venire.seats import SeatFacts

FLOOR = 256  # tokens; a reply is not squeezed below this
MESSAGE_FRAME, SCHEMA_FRAME = 32, 512  # tokens that a template or a provider puts round a message, and a schema
Request = TypeVar("Request", Read, Write)


class Purse:
    """One run's money, shared by all of its seats. With no `max_usd` it only counts."""

    def __init__(self, max_usd: float | None = None, spent: float = 0) -> None:
        if max_usd is not None and not 0 <= max_usd < math.inf:
            raise BudgetError(f"A budget is a number of US dollars from 0 up, which {max_usd} is not.")
        self.max_usd, self.spent = max_usd, spent
        self._held: list[float] = []
        self._reserved: list[float] = []
        self._turn, self._settled = asyncio.Lock(), asyncio.Event()

    @property
    def free(self) -> float:
        return (
            math.inf if self.max_usd is None else self.max_usd - math.fsum([self.spent, *self._held, *self._reserved])
        )

    def require(self, usd: float, aim: str) -> None:
        """The preflight: refuses a run that cannot pay `usd`. `aim` is a verb, as in "reach quorum"."""
        if usd > max(self.free, 0):
            spent = f", of which {dollars(self.spent)} is spent," if self.spent else ""
            raise BudgetError(
                f"The budget of {dollars(self.max_usd or 0)}{spent} is too small to {aim}, "
                f"which may cost {dollars(usd, up=True)}; nothing was sent."
            )

    @contextmanager
    def holding(self, usd: float) -> Iterator[None]:
        """Keeps a sum for later: calls made meanwhile cannot spend it."""
        self._held.append(usd)
        try:
            yield
        finally:
            self._held.remove(usd)

    @asynccontextmanager
    async def reserving(self, usd: float) -> AsyncIterator[float]:
        """Sets `usd` aside, or what there is. Calls under way mostly cost less than they hold, so it waits for them."""
        async with self._turn:
            while self._reserved and usd > self.free:
                self._settled.clear()
                await self._settled.wait()
            self._reserved.append(granted := max(min(usd, self.free), 0))
        try:
            yield granted
        finally:
            self._reserved.remove(granted)
            self._settled.set()


@dataclass(frozen=True)
class Tariff:
    """What an open seat charges."""

    per_m_input: float
    per_m_output: float
    facts: "SeatFacts"

    @property
    def charges(self) -> bool:
        return any((self.per_m_input, self.per_m_output, self.facts.fee))

    def price(self, tokens_in: int, tokens_out: int) -> float:
        return (tokens_in * self.per_m_input + tokens_out * self.per_m_output) / 1e6

    def worst(self, request: Read | Write) -> float:
        prompt, reply = most_tokens(request) + self.facts.overhead_tokens, room(request)
        if isinstance(request, Read):
            return self.facts.fee + self.price(prompt * self.facts.read_requests, reply + self.facts.read_requests)
        thinking = request.sampling.thinking_tokens if self.facts.batched else 0
        return self.facts.fee + self.price(prompt, reply + thinking)

    def least(self, request: Request) -> float:
        """The worst case once the reply's room is down to the floor."""
        return self.worst(with_room(request, min(room(request), FLOOR)))

    def within(self, request: Request, usd: float) -> Request | None:
        """The request with as much of its room as `usd` covers, or None if that is under the floor."""
        if (short := self.worst(request) - usd) <= 0:
            return request
        if self.least(request) > usd:
            return None
        return with_room(request, max(room(request) - math.ceil(short * 1e6 / self.per_m_output), FLOOR))


def most_tokens(request: Read | Write) -> int:
    """Of the prompt. A token holds at least a byte, and options or a schema may be shown to the model twice."""
    text = sum(len(message["content"].encode(errors="replace")) + MESSAGE_FRAME for message in request.messages)
    if isinstance(request, Read):
        return text + 2 * len(json.dumps(request.options))
    return text + (0 if request.schema is None else 2 * len(json.dumps(request.schema)) + SCHEMA_FRAME)


def room(request: Read | Write) -> int:
    return request.max_tokens if isinstance(request, Read) else request.sampling.max_tokens


def with_room(request: Request, tokens: int) -> Request:
    if isinstance(request, Read):
        return request._replace(max_tokens=tokens)
    return request._replace(sampling=request.sampling._replace(max_tokens=tokens))


def dollars(usd: float, up: bool = False) -> str:
    """With enough places that a small sum does not look like nothing. A sum rounded `up` is enough."""
    places = 2 if usd <= 0 else max(2, 2 - math.floor(math.log10(usd)))
    usd = math.ceil(usd * 10**places) / 10**places if up else usd
    whole, _, cents = f"{usd:,.{places}f}".partition(".")
    return f"${whole}.{cents.rstrip('0').ljust(2, '0')}"
