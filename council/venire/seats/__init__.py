"""Seats: what a provider must offer, and how an id finds its provider."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import EntryPoint, entry_points
from typing import Literal, Protocol, Self

from venire.config import SeatConfig
from venire.errors import SetupError, nearest
from venire_serving.contract import ALONE, Absence, AbsenceKind, Outcome, Read, Write, Writing, Written

GROUP = "venire.providers"
BUILT_IN = {
    "local": "venire.seats.local:LocalSeat",
    "fleet": "venire.seats.fleet:FleetSeat",
    "compat": "venire.seats.compat:CompatSeat",
    "fake": "venire.seats.fake:FakeSeat",
    "claude-cli": "venire.seats.claude_cli:ClaudeSeat",
    **dict.fromkeys(("openai", "anthropic", "gemini", "openrouter", "ollama"), "venire.seats.hosted:hosted_seat"),
}


Enforced = Literal["none", "shape", "full"]  # of a schema: nothing; its fields, types and enums; or its bounds too
LANE = ContextVar("lane", default=ALONE)


@contextmanager
def in_bulk() -> Iterator[None]:
    """Marks the calls made within, and by tasks started within, as work that nobody is waiting for."""
    token = LANE.set(LANE.get()._replace(bulk=True))
    try:
        yield
    finally:
        LANE.reset(token)


@dataclass(frozen=True)
class SeatFacts:
    """What an open seat knows of its model."""

    revision: str | None = None  # None when the model behind the name could change unseen
    precision: str | None = None
    cost: float | None = None  # of a read, in billions of parameters; only the order matters
    replicas: int = 1  # how many batches it can work on at once
    context: int | None = None  # tokens
    prices: tuple[float, float] | None = None  # US dollars for a million tokens in and out, if the provider lists them
    fee: float = 0  # the most that a call may cost beside its tokens
    batched: bool = True  # if not, it is given one request a call, and its thinking counts toward `max_tokens`
    remote: bool = False  # a batched seat in another process; work in this one may queue for long, but it ends
    read_requests: int = 1  # the most times that one read sends its prompt
    read_tokens: int | None = None  # the room that a read needs, where the model may think before it answers
    overhead_tokens: int = 0  # the most that the provider adds to a prompt
    leans: bool = True  # a read continues a reply that was begun for the model, so its lean is taken out
    grammar: Enforced = "full"  # how much of a schema it is asked to enforce


class Failure(Absence):
    """An absence with its bill: the tokens in and out, or None if they are unknown."""

    used: tuple[int, int] | None = None
    retry_after: float | None = None
    charged: float = 0
    lasting: bool = False  # it is the seat's and not the request's, as when a key is revoked or credit runs out

    def __new__(
        cls, kind: AbsenceKind, detail: str, used: tuple[int, int] | None = (0, 0), retry_after: float | None = None,
        charged: float = 0, lasting: bool = False,
    ) -> Self:  # fmt: skip
        failure = super().__new__(cls, kind, detail)
        failure.used, failure.retry_after, failure.charged, failure.lasting = used, retry_after, charged, lasting
        return failure

    @classmethod
    def after(cls, writing: Writing, kind: AbsenceKind, detail: str) -> Self:
        """A reply came, and is paid for, but is of no use."""
        used = (writing.tokens_in, writing.tokens_out) if writing.tokens_in > 0 else None
        return cls(kind, detail[:400], used, charged=writing.charged)


class Seat(Protocol):
    """A provider is any callable that makes one of these from a `SeatConfig`, without doing I/O."""

    async def open(self) -> SeatFacts:
        """Gets ready to read, or raises `SetupError`. It may be called again after `close`."""
        ...

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        """One `Reading` or `Absence` for each read, in order."""
        ...

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        """One `Writing` or `Absence` for each write, in order. The text is checked against its schema later."""
        ...

    async def close(self) -> None:
        """Lets go of whatever is tied to the running event loop."""
        ...


def find_provider(config: SeatConfig) -> EntryPoint:
    if (name := config.provider) in BUILT_IN:
        return EntryPoint(name, BUILT_IN[name], GROUP)
    if name not in (added := entry_points(group=GROUP)).names:
        hint = nearest(name, [*BUILT_IN, *sorted(added.names)])
        raise SetupError(f"The seat {config.id} names an unknown provider; {hint}")
    return added[name]


def make_seat(config: SeatConfig) -> Seat:
    provider: Callable[[SeatConfig], Seat] = find_provider(config).load()
    return provider(config)
