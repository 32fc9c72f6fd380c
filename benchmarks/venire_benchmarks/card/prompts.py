"""Token ids in the shapes of the four workloads."""

import random

from venire_benchmarks.shapes import CLAIM_WORDS, SHAPES, SPREAD, Shape

Prompts = list[list[int]]

IDS = range(10, 1000)  # which every model here has
OPTIONS = [3, 4]
TOKENS_A_WORD = 1.4
OPENING, LENS, QUESTION = 30, 12, 18  # tokens


def workloads(scale: int, seed: int) -> dict[str, Prompts]:
    """At scale 0, each has two short documents."""
    return {shape.name: _prompts(shape, scale, random.Random(f"{seed} {shape.name}")) for shape in SHAPES}


def _prompts(shape: Shape, scale: int, chance: random.Random) -> Prompts:
    def text(words: int) -> list[int]:
        return chance.choices(IDS, k=round(words * TOKENS_A_WORD * chance.uniform(*SPREAD)))

    opening, question = (chance.choices(IDS, k=length) for length in (OPENING, QUESTION))
    lenses = [chance.choices(IDS, k=LENS) for _ in range(shape.lenses)]
    prompts = []
    for _ in range(shape.documents * scale or 2):
        document = opening + text(shape.words if scale else min(shape.words, 20))
        parts = [text(CLAIM_WORDS) for _ in range(shape.claims)] or lenses or [[]]
        prompts += [document + part + question for part in (parts if scale else parts[:2])]
    return prompts


def replies(count: int, shared: int, own: int) -> Prompts:
    """The prompts of replies to one long text."""
    chance = random.Random(count)
    opening = chance.choices(IDS, k=shared)
    return [opening + chance.choices(IDS, k=own) for _ in range(count)]
