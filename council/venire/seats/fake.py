"""A seat with no model, for dry runs and tests."""

import hashlib
from collections.abc import Sequence

from venire.config import SeatConfig
from venire.seats import SeatFacts
from venire_serving.contract import Absence, Outcome, Read, Reading


class FakeSeat:
    """Follows its script. Where that is silent, its name and the prompt seed the probabilities."""

    def __init__(self, config: SeatConfig) -> None:
        self._config = config

    async def open(self) -> SeatFacts:
        return SeatFacts(revision=hashlib.sha256(repr(self._config.script).encode()).hexdigest()[:12], cost=0)

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return [self._answer(read) for read in reads]

    async def close(self) -> None:
        """There is nothing to let go of."""

    def _answer(self, read: Read) -> Outcome:
        prompt = "".join([message["content"] for message in read.messages])
        for rule in self._config.script:
            if rule.when in prompt:
                return _scripted(rule.vote, read.options)
        noise = hashlib.shake_128((self._config.id + prompt).encode()).digest(len(read.options))
        weights = [(byte + 1) ** 3 for byte in noise]
        total = sum(weights)
        return Reading([weight / total for weight in weights])


def _scripted(vote: str | None, options: tuple[str, ...]) -> Outcome:
    if vote is None:
        return Absence("error", "the script gives no vote")
    return Reading.named(vote.replace("_", " "), options)
