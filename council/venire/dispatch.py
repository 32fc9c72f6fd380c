"""The only road to a seat: the egress rule, retries, the one repair, and an absence for every failure."""

import asyncio
import random
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple, TypeVar, cast

from venire import egress
from venire.config import Egress, SeatConfig
from venire.errors import SetupError, UnavailableError
from venire.papers.parsing import Paper
from venire.prompts import repairs
from venire.seats import SeatFacts, find_provider, make_seat
from venire_serving.contract import Absence, Message, Outcome, Read, Reading, Sampling, Write, Writing

LEAST_MASS = 0.02  # below it, the model was about to say something else
RETRY_SECONDS = (0.5, 2.0, 6.0)
MOST_SILENT_CALLS = 8  # batches in a row with no reply at all
MOST_SEATS = 100
TOP_P = 0.9

Filled = TypeVar("Filled", bound=Paper)
Request = TypeVar("Request")
Result = TypeVar("Result")


class Attempt(NamedTuple):
    """One call that was made to fill a paper."""

    write: Write
    writing: Writing | None  # None if no text came back
    problem: Absence | None = None
    paper: Paper | None = None


class Juror:
    """A seat as the council sees it: named, cleared for egress, and with each failed call an absence."""

    def __init__(self, name: str, config: SeatConfig, rules: Egress) -> None:
        self.name, self.config = name, config
        self.outside = egress.is_outside(config, rules)
        self.fake = config.provider == "fake"
        self.seat = make_seat(config)
        self.facts = SeatFacts()
        self._users = self._silent_calls = 0
        self._opening: asyncio.Future[SeatFacts]

    @property
    def cost(self) -> float:
        known = [cost for cost in (self.config.cost, self.facts.cost) if cost is not None]
        return known[0] if known else float("inf")

    async def __aenter__(self) -> "Juror":
        """Calls that overlap share one opening of the seat."""
        if not self._users:
            self._opening, self._silent_calls = asyncio.ensure_future(self.seat.open()), 0
        self._users += 1
        try:
            self.facts = await asyncio.shield(self._opening)
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._users -= 1
        if not self._users:
            self._opening.cancel()
            await asyncio.gather(self._opening, return_exceptions=True)
            await self.seat.close()

    async def read(self, reads: Sequence[Read], least_mass: float = LEAST_MASS) -> list[Outcome]:
        outcomes = await _with_retries(lambda some: self.seat.read(some), reads)
        self.give_up_if_gone(outcomes)
        return [_checked(read, outcome, least_mass) for read, outcome in zip(reads, outcomes, strict=True)]

    async def fill(
        self,
        paper: type[Filled],
        messages: list[Message],
        seed: int | None,
        record: Callable[[Attempt], None] | None = None,
    ) -> Filled | Absence:
        """Has the seat write a paper, greedily if there is no seed. A reply that breaks its rules is sent back once."""
        config, schema = self.config, paper.grammar_schema()
        sampling = Sampling(
            config.max_tokens,
            0 if seed is None else config.temperature,
            TOP_P,
            seed,
            config.thinking_tokens,
            paper.echo_penalty,
        )
        told = config.constrain == "prompt"
        write = Write(repairs.with_schema(messages, schema) if told else messages, None if told else schema, sampling)
        attempt = await self._attempt(paper, write, record)
        if attempt.writing and attempt.problem and attempt.problem.kind == "invalid":
            again = repairs.again(messages, attempt.writing.text, attempt.problem.detail, schema)
            attempt = await self._attempt(paper, write._replace(messages=again), record)
        return attempt.problem or cast(Filled, attempt.paper)

    async def _attempt(self, paper: type[Paper], write: Write, record: Callable[[Attempt], None] | None) -> Attempt:
        (written,) = await _with_retries(lambda some: self.seat.write(some), [write])
        attempt = Attempt(write, None, written) if isinstance(written, Absence) else _judged(paper, write, written)
        if record:
            record(attempt)
        return attempt

    def give_up_if_gone(self, outcomes: Sequence[object]) -> None:
        silences = [o for o in outcomes if isinstance(o, Absence) and o.kind in ("outage", "timeout")]
        self._silent_calls = self._silent_calls + 1 if len(silences) == len(outcomes) > 0 else 0
        if self._silent_calls >= MOST_SILENT_CALLS:
            raise UnavailableError(
                f"The seat {self.name} has stopped answering ({silences[0].detail}); run again to resume."
            )


async def _with_retries(
    call: Callable[[Sequence[Request]], Awaitable[list[Result | Absence]]], requests: Sequence[Request]
) -> list[Result | Absence]:
    async def attempt(some: Sequence[Request]) -> list[Result | Absence]:
        try:
            return [outcome for _, outcome in zip(some, await call(some), strict=True)]
        except Exception as error:
            return [Absence("error", f"{type(error).__name__}: {error}"[:300])] * len(some)

    outcomes = await attempt(requests)
    for seconds in RETRY_SECONDS:
        again = [index for index, outcome in enumerate(outcomes) if _is_outage(outcome)]
        if not again:
            break
        await asyncio.sleep(seconds * random.uniform(0.5, 1.5))
        for index, outcome in zip(again, await attempt([requests[index] for index in again]), strict=True):
            outcomes[index] = outcome
    return outcomes


def _is_outage(outcome: object) -> bool:
    return isinstance(outcome, Absence) and outcome.kind == "outage"


def _judged(paper: type[Paper], write: Write, writing: Writing) -> Attempt:
    writing = writing._replace(text=writing.text.encode(errors="replace").decode())
    if writing.ending == "length":
        room = "max_tokens" if writing.tokens_out >= write.sampling.max_tokens else "the end of the context"
        detail = f"the reply reached {room} at {writing.tokens_out} tokens, after a prompt of {writing.tokens_in}"
        return Attempt(write, writing, Absence("truncated", detail))
    try:
        return Attempt(write, writing, paper=paper.parse(writing.text))
    except ValueError as error:
        return Attempt(write, writing, Absence("invalid", str(error)[:500].encode(errors="replace").decode()))


def _checked(read: Read, outcome: Outcome, least_mass: float) -> Outcome:
    if not isinstance(outcome, Reading):
        return outcome
    shares = outcome.probabilities
    if len(shares) != len(read.options) or not abs(sum(shares) - 1) < 1e-3 or min(shares) < 0:
        return Absence("invalid", "the seat gave no probability distribution over the options")
    if not outcome.mass >= least_mass:
        return Absence("red_flag", f"only {outcome.mass:.2%} of the model's probability was on an option")
    return outcome


@asynccontextmanager
async def seated(jurors: Sequence[Juror]) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        # A wrong URL or key should show before minutes go into loading weights.
        for juror in sorted(jurors, key=lambda juror: juror.config.provider == "local"):
            await stack.enter_async_context(juror)
        yield


def seat_all(configs: Sequence[SeatConfig], rules: Egress) -> list[Juror]:
    """Checks egress for every seat before it looks at any, and gives each a name of its own."""
    for config in configs:
        if config.provider not in egress.HOSTED:
            find_provider(config)  # a slip of the pen is no reason to speak of egress
        egress.check(config, rules)
    if not 0 < len(configs) <= MOST_SEATS:
        raise SetupError(f"A jury has 1 to {MOST_SEATS} seats, and this one has {len(configs)}.")
    jurors: dict[str, Juror] = {}
    for config in configs:
        if any(_voice(juror.config) == _voice(config) for juror in jurors.values()):
            raise SetupError(f"The seat {config.id} sits twice under the same lens, so one vote would count twice.")
        name = config.name or config.id
        name = f"fake:{name.removeprefix('fake:')}" if config.provider == "fake" else name
        if config.lens and not config.name:
            name += f"#{1 + sum(juror.config.id == config.id and bool(juror.config.lens) for juror in jurors.values())}"
        if name in jurors:
            raise SetupError(f"Two seats are named {name}; give each a name of its own.")
        jurors[name] = Juror(name, config, rules)
    return list(jurors.values())


def _voice(config: SeatConfig) -> tuple[str | None, ...]:
    return config.id, config.url, config.lens
