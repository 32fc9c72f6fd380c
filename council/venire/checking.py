"""Tries each seat before it is trusted with a job."""

import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, get_args

from venire import egress
from venire.account import Account
from venire.config import Egress, Policy, SeatConfig
from venire.dispatch import Attempt, Juror, clear, seat_all, seated
from venire.errors import (
    KeyRefusedError,
    LocalModelError,
    MissingKeyError,
    NoSuchModelError,
    SetupError,
    UnavailableError,
)
from venire.jury.questions import Form
from venire.papers.parsing import Paper
from venire.prompts import trials
from venire.prompts.votes import VotePrompt
from venire.seats import Enforced
from venire_serving import schema
from venire_serving.contract import Absence, Read, Reading

FAULTS: dict[type[SetupError], dict[str, bool]] = {
    MissingKeyError: {"key": False},
    KeyRefusedError: {"reachable": True, "key": False},
    NoSuchModelError: {"reachable": True, "model": False},
    LocalModelError: {"model": False},
    UnavailableError: {"reachable": False},
}
UNBEGUN = re.compile(r"[\s{]*|\s*<think>.*", re.DOTALL)  # such a reply, cut off, tells nothing of a grammar
LEAST_ROOM = 128  # tokens, for the reply under a schema


@dataclass
class Findings:
    """None is what was not found out."""

    seat: str
    endpoint: str
    outside: bool
    reachable: bool | None = None
    key: bool | None = None
    model: bool | None = None
    context: int | None = None
    prices: tuple[float, float] | None = None
    grammar: Enforced | None = None
    probabilities: bool | None = None
    position_bias: float | None = None  # the first option's mean share over both orders, less a half
    flips: float | None = None  # the share of pairs whose winner changed with the order
    problem: str | None = None


class _Anything(Paper):
    """The reply is judged as it came, with no forgiveness and no repair."""

    @classmethod
    def grammar_schema(cls) -> dict[str, Any]:
        return trials.SCHEMA

    @classmethod
    def parse(cls, reply: str) -> Self:
        return cls()


async def check(seats: Sequence[SeatConfig], rules: Egress, account: Account, free: bool) -> AsyncIterator[Findings]:
    """One seat at a time, so that one local model is in memory. With `free`, no model is asked anything."""
    clear(seats, rules)
    seats = list({seat.model_dump_json(exclude={"name", "lens", "lab", "weight"}): seat for seat in seats}.values())
    if account.purse.max_usd is not None and not free:
        account.purse.require(sum([await _least(seat, rules) for seat in seats]), "try every seat")
    for config in seats:
        found = Findings(config.id, egress.endpoint(config), egress.is_outside(config, rules))
        try:
            await _examine(seat_all([config], rules)[0], found, account, free)
        except SetupError as error:
            vars(found).update(FAULTS.get(type(error), {}), problem=str(error))
        yield found


async def _least(config: SeatConfig, rules: Egress) -> float:
    """What a seat's trials may cost. One that cannot be opened is sent nothing, and its fault is named later."""
    if config.prices or config.provider != "local":
        with suppress(SetupError):
            async with seat_all([config], rules)[0] as juror:
                written = juror.least_to_fill(_Anything, trials.AGAINST_SCHEMA, _room(juror))
                return written + juror.least_to_read(_reads())
    return 0


def _reads() -> list[Read]:
    prompt = VotePrompt(Form.of(None, None, ["first", "second"], None), ["request"])
    return [prompt.read(body, trials.QUESTION, None) for pair in trials.PAIRS for body in prompt.bodies(pair)]


def _room(juror: Juror) -> Policy:
    return Policy(max_tokens=max(juror.facts.read_tokens or 0, LEAST_ROOM))


async def _examine(juror: Juror, found: Findings, account: Account, free: bool) -> None:
    async with seated([juror]):
        found.reachable = found.key = True
        found.model = juror.config.provider != "claude-cli" or None  # which lists no models
        found.context, found.prices = juror.context, juror.prices
        juror.admit(account.purse)
        if free:
            return
        absence = await _try_reads(juror, found, account) or await _try_grammar(juror, found, account)
        if absence:
            found.problem = f"The seat {found.seat} failed a trial ({absence.kind}: {absence.detail})."
    if found.context is None and juror.config.provider == "ollama":  # which lists it only once the model is loaded
        async with juror:
            found.context = juror.context


async def _try_reads(juror: Juror, found: Findings, account: Account) -> Absence | None:
    outcomes = await juror.read(_reads(), account=account)
    orders = zip(outcomes[::2], outcomes[1::2], strict=True)
    pairs = [(one, other) for one, other in orders if isinstance(one, Reading) and isinstance(other, Reading)]
    if 2 * len(pairs) < len(trials.PAIRS):
        return next(outcome for outcome in outcomes if isinstance(outcome, Absence))
    firsts = [(one.probabilities[0], other.probabilities[0]) for one, other in pairs]
    found.model, found.probabilities = True, not all(one.hard for pair in pairs for one in pair)
    found.position_bias = round(sum(map(sum, firsts)) / (2 * len(pairs)) - 0.5, 3)
    found.flips = round(sum((one - 0.5) * (other - 0.5) > 0 for one, other in firsts) / len(pairs), 3)
    return None


async def _try_grammar(juror: Juror, found: Findings, account: Account) -> Absence | None:
    """The prompt asks for what the schema forbids. A model that was merely told the schema may still obey it."""
    attempts = list[Attempt]()
    if juror.config.constrain == "prompt" or juror.facts.grammar == "none":
        found.grammar = "none"
        return None
    await juror.fill(_Anything, trials.AGAINST_SCHEMA, None, attempts.append, account=account, policy=_room(juror))
    writing = attempts[-1].writing
    if not writing or (writing.ending == "length" and UNBEGUN.fullmatch(writing.text)):
        return attempts[-1].problem
    found.grammar = min(_held(writing.text), juror.facts.grammar, key=get_args(Enforced).index)
    return None


def _held(text: str) -> Enforced:
    if not re.match(rf'\s*{{.*"tag"\s*:\s*"{trials.TAG}"', text, re.DOTALL):
        return "none"
    try:
        return "shape" if schema.violation(trials.SCHEMA, json.loads(text)) else "full"
    except ValueError:
        return "shape"  # a list with no bound may never close
