"""Four shapes of jury work, from no sharing to much."""

from dataclasses import dataclass
from itertools import pairwise
from os.path import commonprefix


@dataclass(frozen=True)
class Shape:
    name: str
    documents: int
    words: int  # in a document, on average
    claims: int = 0  # for each document
    lenses: int = 0


CLAIM_WORDS = 9
SPREAD = (0.6, 1.4)  # of a text's length round its average
SHAPES = (
    Shape("short reviews", documents=96, words=12),
    Shape("one question an abstract", documents=16, words=220),
    Shape("five lenses an abstract", documents=8, words=220, lenses=5),
    Shape("ten claims a document", documents=12, words=70, claims=10),
)


def distinct_tokens(prompts: list[list[int]]) -> int:
    return sum(map(len, prompts)) - sum(len(commonprefix(pair)) for pair in pairwise(sorted(prompts)))
