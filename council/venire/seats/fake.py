"""A seat with no model, for dry runs and tests."""

import hashlib
import json
import random
from collections.abc import Sequence
from typing import Any

from venire.config import Rule, SeatConfig
from venire.seats import SeatFacts
from venire_serving import schema
from venire_serving.contract import Absence, Message, Outcome, Read, Reading, Schema, Write, Writing, Written

WORDS = ("amber", "basalt", "cedar", "delta", "ember", "fjord", "garnet", "indigo", "juniper", "kelp", "lichen")


class FakeSeat:
    """Follows its script. Where that is silent, its name and the prompt seed what it gives."""

    def __init__(self, config: SeatConfig) -> None:
        self._config = config

    async def open(self) -> SeatFacts:
        return SeatFacts(revision=hashlib.sha256(repr(self._config.script).encode()).hexdigest()[:12], cost=0)

    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return [self._answer(read) for read in reads]

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        return [self._reply(write) for write in writes]

    async def close(self) -> None:
        """There is nothing to let go of."""

    def _answer(self, read: Read) -> Outcome:
        prompt = _text(read.messages)
        if self._config.script and (rule := self._rule("vote", prompt)):
            return _scripted(rule.vote, read.options)
        noise = hashlib.shake_128((self._config.id + prompt).encode()).digest(len(read.options))
        weights = [(byte + 1) ** 3 for byte in noise]
        total = sum(weights)
        return Reading([weight / total for weight in weights])

    def _reply(self, write: Write) -> Written:
        """Its tokens are words."""
        prompt = _text(write.messages)
        if rule := self._rule("reply", prompt):
            if rule.reply is None:
                return Absence("error", "the script gives no reply")
            text = rule.reply if isinstance(rule.reply, str) else json.dumps(rule.reply)
        else:
            chance = random.Random(self._config.id + prompt)
            text = (
                _sentence(chance) if write.schema is None else json.dumps(_value(schema.reduce(write.schema), chance))
            )
        return Writing(text, "stop", len(prompt.split()), len(text.split()))

    def _rule(self, kind: str, prompt: str) -> Rule | None:
        return next((r for r in self._config.script if kind in r.model_fields_set and r.when in prompt), None)


def _text(messages: list[Message]) -> str:
    return "".join([message["content"] for message in messages])


def _sentence(chance: random.Random) -> str:
    return f"Fake text: {' '.join(chance.sample(WORDS, 5))}."


def _value(part: Schema, chance: random.Random) -> Any:
    """It heeds everything that the protocols' schemas use, but no pattern."""
    if "enum" in part or "anyOf" in part:
        return chance.choice(part["enum"]) if "enum" in part else _value(chance.choice(part["anyOf"]), chance)
    if part.get("type") == "object":
        return {name: _value(inner, chance) for name, inner in part["properties"].items()}
    if part.get("type") == "array":
        least, first = part.get("minItems", 0), part.get("prefixItems", [])
        count = chance.randint(least, min(part.get("maxItems", least + 3), least + 3))
        if part.get("uniqueItems"):
            return chance.sample(part["items"]["enum"], count)
        return [_value(first[at] if at < len(first) else part["items"], chance) for at in range(count)]
    if part.get("type") in ("number", "integer"):
        low = part.get("minimum", part.get("maximum", 1) - 1)
        return round(chance.uniform(low, part.get("maximum", low + 1)), 2 if part["type"] == "number" else None)
    text = _sentence(chance).ljust(part.get("minLength", 0), ".")[: part.get("maxLength")]
    return {"boolean": chance.random() < 0.5, "null": None}.get(part.get("type", ""), text)


def _scripted(vote: str | None, options: tuple[str, ...]) -> Outcome:
    if vote is None:
        return Absence("error", "the script gives no vote")
    return Reading.named(vote.replace("_", " "), options)
