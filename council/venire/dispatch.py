"""The only road to a seat: the egress rule, the budget, retries, the one repair, and an absence for every failure."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import NamedTuple, TypeVar, cast

from venire import egress, lanes
from venire.account import Account, Sent
from venire.budget import Purse, Request, Tariff, room, with_room
from venire.config import Egress, Policy, SeatConfig
from venire.delivery import Delivery, Result
from venire.errors import BudgetError, InputError, SetupError, UnavailableError
from venire.papers.parsing import Paper
from venire.prompts import repairs
from venire.seats import Failure, SeatFacts, find_provider, make_seat
from venire_serving.contract import Absence, Message, Outcome, Read, Reading, Sampling, Write, Writing, Written

LEAST_MASS = 0.02  # below it, the model was about to say something else
RETRY_SECONDS = (0.5, 2.0, 6.0)
MOST_SILENT_CALLS = 8  # batches in a row with no reply at all
MOST_SEATS = 100
TOP_P = 0.9
MORE_ROOM = 2  # times, after a truncation
NEARLY = 0.9
NO_POLICY = Policy()

Filled = TypeVar("Filled", bound=Paper)


class Attempt(NamedTuple):
    """One call that was made to fill a paper."""

    write: Write
    writing: Writing | None  # None if no text came back
    problem: Absence | None = None
    paper: Paper | None = None
    calls: int = 0  # times that it was sent, with retries: none if the money had run out
    cost: float = 0


class Juror:
    """A seat as the council sees it: named, cleared for egress, and with each failed call an absence."""

    def __init__(self, name: str, config: SeatConfig, rules: Egress, beside: Sequence[SeatConfig] = ()) -> None:
        self.name, self.config = name, config
        self.outside, self.endpoint = egress.is_outside(config, rules), egress.endpoint(config)
        self.fake = config.provider == "fake"
        self.seat = make_seat(config)
        self.facts = SeatFacts()
        self._beside = beside
        self._users = self._silent_calls = 0
        self._opening: asyncio.Future[SeatFacts]
        self._lanes: lanes.Lanes

    @property
    def cost(self) -> float:
        known = [cost for cost in (self.config.cost, self.facts.cost) if cost is not None]
        return known[0] if known else float("inf")

    @property
    def context(self) -> int | None:
        return self.config.context_tokens or self.facts.context

    @property
    def prices(self) -> tuple[float, float] | None:
        """The configured ones, or once the seat is open, those that its provider lists."""
        return self.config.prices or self.facts.prices

    @property
    def unpriced(self) -> bool:
        return self.outside and self.prices is None

    @property
    def tariff(self) -> Tariff:
        per_m_input, per_m_output = self.prices or (0, 0)
        return Tariff(per_m_input, per_m_output, self.facts)

    async def __aenter__(self) -> "Juror":
        """Calls that overlap share one opening of the seat."""
        if not self._users:
            self._opening, self._silent_calls = asyncio.ensure_future(self.seat.open()), 0
            self._lanes = lanes.of(self.config, self._beside)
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

    async def read(
        self, reads: Sequence[Read], least_mass: float = LEAST_MASS, *, account: Account | None = None,
        policy: Policy = NO_POLICY,
    ) -> list[Outcome]:  # fmt: skip
        delivery, reads = self._delivery(self.seat.read, account, policy), self._roomy(reads, policy)
        outcomes = await delivery.make(reads) if reads else []
        if cut := [at for at, one in enumerate(outcomes) if isinstance(one, Absence) and one.kind == "truncated"]:
            again = await delivery.make([with_room(reads[at], MORE_ROOM * reads[at].max_tokens) for at in cut])
            for at, outcome in zip(cut, again, strict=True):
                outcomes[at] = outcome
        self.give_up_if_gone(outcomes)
        return [_checked(read, outcome, least_mass) for read, outcome in zip(reads, outcomes, strict=True)]

    async def fill(
        self, paper: type[Filled], messages: list[Message], seed: int | None,
        record: Callable[[Attempt], None] | None = None, *, account: Account | None = None, policy: Policy = NO_POLICY,
    ) -> Filled | Absence:  # fmt: skip
        """Has the seat write a paper, greedily if there is no seed.

        A reply that is cut off is asked for once more with twice the room; one that breaks its rules is sent back once.
        """

        async def attempt(write: Write) -> Attempt:
            delivery = self._delivery(self.seat.write, account, policy)
            (written,) = await delivery.make([write])
            made = _judged(paper, delivery.last or write, written)._replace(calls=delivery.calls, cost=delivery.cost)
            if record:
                record(made)
            return made

        last = await attempt(write := self._write(paper, messages, seed, policy))
        if _ran_out_of_room(last.write, last.writing) and room(last.write) == room(write):  # unless money cut it down
            last = await attempt(write := with_room(write, MORE_ROOM * room(write)))
        if last.writing and last.problem and last.problem.kind == "invalid":
            again = repairs.again(messages, last.writing.text, last.problem.detail, paper.grammar_schema())
            last = await attempt(write._replace(messages=again))
        return last.problem or cast(Filled, last.paper)

    def least_to_read(self, reads: Sequence[Read], policy: Policy = NO_POLICY) -> float:
        """The money that must be free for these reads to be sent. The seat must be open."""
        return sum(map(self.tariff.least, self._roomy(reads, policy)))

    def least_to_fill(self, paper: type[Paper], messages: list[Message], policy: Policy = NO_POLICY) -> float:
        """The same for one attempt at a paper."""
        return self.tariff.least(self._write(paper, messages, None, policy))

    def admit(self, purse: Purse) -> None:
        if self.unpriced and purse.max_usd is not None:
            raise BudgetError(
                f"The seat {self.name} has no price, so it cannot run under a budget; "
                "give it usd_per_m_input and usd_per_m_output in council.yaml."
            )

    def _roomy(self, reads: Sequence[Read], policy: Policy) -> Sequence[Read]:
        if not self.facts.read_tokens:
            return reads
        tokens = min(self.facts.read_tokens, policy.max_tokens or self.config.max_tokens)
        return [with_room(read, tokens) for read in reads]

    def _write(self, paper: type[Paper], messages: list[Message], seed: int | None, policy: Policy) -> Write:
        config, schema = self.config, paper.grammar_schema()
        sampling = Sampling(
            policy.max_tokens or config.max_tokens, 0 if seed is None else config.temperature, TOP_P, seed,
            config.thinking_tokens, paper.echo_penalty,
        )  # fmt: skip
        told = config.constrain == "prompt"
        return Write(repairs.with_schema(messages, schema) if told else messages, None if told else schema, sampling)

    def _delivery(
        self, call: Callable[[Sequence[Request]], Awaitable[list[Result | Absence]]], account: Account | None,
        policy: Policy,
    ) -> Delivery[Request, Result]:  # fmt: skip
        account = account or Account()
        self.admit(account.purse)
        blank = Sent(self.name, self.endpoint, self.outside, cost=None if self.unpriced else 0)
        timeout = policy.timeout_s or (self.config.timeout_s if self.facts.remote or not self.facts.batched else None)
        return Delivery(call, self.tariff, self._lanes, account, blank, timeout, RETRY_SECONDS)

    def give_up_if_gone(self, outcomes: Sequence[object]) -> None:
        self._silent_calls = self._silent_calls + 1 if outcomes and all(map(_is_silence, outcomes)) else 0
        if self._silent_calls >= MOST_SILENT_CALLS:
            why = cast(Absence, outcomes[0]).detail
            raise UnavailableError(f"The seat {self.name} has stopped answering ({why}); run again to resume.")


def _is_silence(outcome: object) -> bool:
    lasting = isinstance(outcome, Failure) and outcome.lasting
    return lasting or (isinstance(outcome, Absence) and outcome.kind in ("outage", "timeout"))


def _ran_out_of_room(write: Write, writing: Writing | None) -> bool:
    """Rather than out of context. Some providers count a little under the limit, and some count nothing."""
    return bool(writing and writing.ending == "length" and not 0 < writing.tokens_out < NEARLY * room(write))


def _judged(paper: type[Paper], write: Write, writing: Written) -> Attempt:
    if isinstance(writing, Absence):
        return Attempt(write, None, writing)
    writing = writing._replace(text=writing.text.encode(errors="replace").decode())
    if writing.ending == "length":
        limit = "max_tokens" if _ran_out_of_room(write, writing) else "the end of the context"
        detail = f"the reply reached {limit} at {writing.tokens_out} tokens, after a prompt of {writing.tokens_in}"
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
async def seated(jurors: Sequence[Juror], purse: Purse | None = None) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        # A wrong URL or key, or a missing price, should show before minutes go into loading weights.
        for juror in sorted(jurors, key=lambda juror: juror.config.provider == "local"):
            await stack.enter_async_context(juror)
            juror.admit(purse or Purse())
        yield


def clear(configs: Sequence[SeatConfig], rules: Egress) -> None:
    for config in configs:
        find_provider(config)  # a slip of the pen is no reason to speak of egress
        egress.check(config, rules)


def keep_inside(what: str, jurors: Sequence[Juror]) -> None:
    """For something that is marked local-only."""
    if outside := [juror.name for juror in jurors if juror.outside]:
        raise InputError(f"{what} is marked local-only, and the seat {outside[0]} is outside.")


def seat_all(configs: Sequence[SeatConfig], rules: Egress) -> list[Juror]:
    """Checks egress for every seat before it looks at any, and gives each a name of its own."""
    clear(configs, rules)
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
        jurors[name] = Juror(name, config, rules, configs)
    return list(jurors.values())


def _voice(config: SeatConfig) -> tuple[str | None, ...]:
    return config.id, config.url, config.lens
