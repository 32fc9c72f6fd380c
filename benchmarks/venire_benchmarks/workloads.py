"""Reads in the four shapes of jury work, cut from a user's text or from generated words."""

import random
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from venire.errors import InputError
from venire.jury.columns import text_of
from venire.jury.questions import Form
from venire.prompts.votes import VotePrompt
from venire.tables.reading import open_table
from venire_benchmarks.shapes import CLAIM_WORDS, SHAPES, SPREAD, Shape
from venire_serving.contract import Read

MOST_WORDS = 200_000
GENERATED = (
    "the of and to in a is that for it as was with be by on not this are or from at which but have an had they you "
    "were their one all we can has there been if more when will would who so no study patients results report city "
    "service quality price delivery order market council season player treatment measured compared increased, "
    "reported. between after during 12 2019 (n=48) 95% significant. randomised postoperative follow-up, unremarkable."
)
LENSES = (
    "Read this as a sceptic who wants proof.",
    "Read this as a statistician who checks the numbers.",
    "Read this as a practitioner who must act on it.",
    "Read this as an editor who dislikes overstatement.",
    "Read this as a newcomer to the subject.",
)


class Workload(Shape):
    def reads(self, words: list[str], seed: str, scale: int, nonce: str) -> list[Read]:
        """The nonce opens every prompt, so that no server has any of them in its cache."""
        chance = random.Random(f"{seed} {self.name}")
        prompt = VotePrompt(Form.of(), ["document", "claim"] if self.claims else ["text"], f"Batch {nonce}.")

        reads = []
        for _ in range(self.documents * scale):
            document = passage(words, self.words, chance)
            question = "Does the document state the claim?" if self.claims else "Is the text favourable on the whole?"
            for row in [[document, passage(words, CLAIM_WORDS, chance)] for _ in range(self.claims)] or [[document]]:
                body = prompt.bodies(row)[0]
                reads += [prompt.read(body, question, lens) for lens in LENSES[: self.lenses] or [None]]
        return reads


WORKLOADS = tuple(Workload(**vars(shape)) for shape in SHAPES)


def passage(words: list[str], length: int, chance: random.Random) -> str:
    start = chance.randrange(len(words))
    return " ".join(words[(start + at) % len(words)] for at in range(round(length * chance.uniform(*SPREAD))))


def source_words(path: Path | None, seed: str) -> list[str]:
    if path is None:
        return random.Random(seed).choices(GENERATED.split(), k=MOST_WORDS)
    words = list(islice(chain.from_iterable(map(str.split, _passages(path))), MOST_WORDS))
    if len(words) < 200:
        raise InputError(f"{path} has {len(words)} words of running text, and a benchmark needs at least 200.")
    return words


def _passages(path: Path) -> Iterator[str]:
    seen: set[str] = set()
    for row in open_table(path).rows():
        for text in map(text_of, row.cells.values()):
            if " " in text and text not in seen:
                seen.add(text)
                yield text
