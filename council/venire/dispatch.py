"""The only road to a seat: the egress rule, retries, and the turning of every failure into an absence."""

import asyncio
import random
from collections.abc import Sequence

from venire import egress
from venire.config import Egress, SeatConfig
from venire.errors import SetupError
from venire.seats import SeatFacts, find_provider, make_seat
from venire_serving.contract import Absence, Outcome, Read, Reading

LEAST_MASS = 0.02  # below it, the model was about to say something else
RETRY_SECONDS = (0.5, 2.0, 6.0)
MOST_SILENT_CALLS = 8  # batches in a row with no reply at all
MOST_SEATS = 100


class Juror:
    """A seat as the council sees it: named, cleared for egress, and with each failed read an absence."""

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
        outcomes = await self._attempt(reads)
        for seconds in RETRY_SECONDS:
            again = [index for index, outcome in enumerate(outcomes) if _is_outage(outcome)]
            if not again:
                break
            await asyncio.sleep(seconds * random.uniform(0.5, 1.5))
            for index, outcome in zip(again, await self._attempt([reads[index] for index in again]), strict=True):
                outcomes[index] = outcome
        self._give_up_if_gone(outcomes)
        return [_checked(read, outcome, least_mass) for read, outcome in zip(reads, outcomes, strict=True)]

    def _give_up_if_gone(self, outcomes: list[Outcome]) -> None:
        silences = [o for o in outcomes if isinstance(o, Absence) and o.kind in ("outage", "timeout")]
        self._silent_calls = self._silent_calls + 1 if len(silences) == len(outcomes) > 0 else 0
        if self._silent_calls >= MOST_SILENT_CALLS:
            raise SetupError(f"The seat {self.name} has stopped answering ({silences[0].detail}); run again to resume.")

    async def _attempt(self, reads: Sequence[Read]) -> list[Outcome]:
        try:
            return [outcome for _, outcome in zip(reads, await self.seat.read(reads), strict=True)]
        except Exception as error:
            return [Absence("error", f"{type(error).__name__}: {error}"[:300])] * len(reads)


def _is_outage(outcome: Outcome) -> bool:
    return isinstance(outcome, Absence) and outcome.kind == "outage"


def _checked(read: Read, outcome: Outcome, least_mass: float) -> Outcome:
    if not isinstance(outcome, Reading):
        return outcome
    shares = outcome.probabilities
    if len(shares) != len(read.options) or not abs(sum(shares) - 1) < 1e-3 or min(shares) < 0:
        return Absence("invalid", "the seat gave no probability distribution over the options")
    if not outcome.mass >= least_mass:
        return Absence("red_flag", f"only {outcome.mass:.2%} of the model's probability was on an option")
    return outcome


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
