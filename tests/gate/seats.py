"""Juries for the gate's tests."""

import asyncio

from tests.council.seats import fake
from venire import Absence, Gate, Reading, SeatFacts, dispatch

FAMILIES = ["ash", "beech", "cedar", "elm", "fir", "hazel", "larch", "oak", "pine"]
CASE = {"claim": "It is in order.", "state": "all good"}


def jury(*votes, **options):
    """One juror for each scripted vote, each of a family of its own."""
    seats = [fake(name, vote) for name, vote in zip(FAMILIES, votes, strict=False)]
    return Gate(seats, **{"lenses": ["Look."], "explain": False, **options})


def sensible(**options):
    """Passes if the evidence says "all good"."""
    return Gate([fake(name, ("all good", "yes"), "no") for name in FAMILIES[:3]], **options)


class Scripted:
    """A seat whose reads are answered by `answer(config, read)`, which gives the probability of the first option."""

    def __init__(self, config, answer):
        self._config, self._answer = config, answer

    async def open(self):
        return SeatFacts(revision="1")

    async def read(self, reads):
        answers = [await self._answer(self._config, read) for read in reads]
        return [one if isinstance(one, Reading | Absence) else Reading([one, 1 - one]) for one in answers]

    async def write(self, writes):
        return [Absence("error", "it only reads")] * len(writes)

    async def close(self):
        pass


def script(monkeypatch, answer):
    monkeypatch.setattr(dispatch, "make_seat", lambda config: Scripted(config, answer))


async def never(*_):
    await asyncio.Event().wait()


def last_turn(messages):
    return [message["content"] for message in messages if message["role"] == "user"][-1]
