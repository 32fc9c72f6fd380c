"""What a jury is asked, and how its answers are named."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import Any, Literal
from unicodedata import normalize

from venire.errors import InputError

Kind = Literal["yes_no", "options", "score", "pairwise", "rank"]
Answer = str | float | list[str]

MOST_OPTIONS = 200
MOST_RANKED = 10
MOST_QUESTIONS = 100
LONGEST_OPTION = 200
YES_NO_SPELLINGS = {"true": "yes", "1": "yes", "y": "yes", "false": "no", "0": "no", "n": "no"}


def folded(name: str) -> str:
    """What two spellings of one name have in common."""
    return " ".join(normalize("NFC", name).replace("_", " ").casefold().split())


@dataclass(frozen=True)
class Form:
    """The answers that a question allows. For pairwise and rank, the options are columns."""

    kind: Kind
    options: tuple[str, ...]

    @classmethod
    def of(
        cls,
        options: Sequence[str] | None = None,
        score: tuple[int, int] | None = None,
        pairwise: Sequence[str] | None = None,
        rank: Sequence[str] | None = None,
    ) -> "Form":
        if sum(given is not None for given in (options, score, pairwise, rank)) > 1:
            raise InputError("Choose one of options, score, pairwise and rank.")
        if score is not None:
            if not 0 <= score[0] < score[1] <= 100:
                raise InputError(f"A score runs upward within 0..100, and {score[0]}..{score[1]} does not.")
            return cls("score", tuple(map(str, range(score[0], score[1] + 1))))
        if pairwise is not None:
            return cls("pairwise", _names(pairwise, "pairwise columns", 2))
        if rank is not None:
            return cls("rank", _names(rank, "ranked columns", MOST_RANKED))
        names = ("yes", "no") if options is None else _names(options, "options", MOST_OPTIONS)
        return cls("yes_no" if sorted(map(folded, names)) == ["no", "yes"] else "options", names)

    @cached_property
    def compares(self) -> bool:
        return self.kind in ("pairwise", "rank")

    @cached_property
    def pairs(self) -> list[tuple[int, int]]:
        """Every two options, in both orders."""
        return list(permutations(range(len(self.options)), 2))

    def gold(self, text: str) -> Answer | None:
        """A gold label in the verdict's own terms, or None if it names no answer."""
        if self.kind == "rank":
            ranking = [self._names.get(folded(name), "") for name in re.split(r"[,>;]", re.sub(r'[\[\]"]', "", text))]
            return ranking if sorted(ranking) == sorted(self.options) else None
        if self.kind == "score":
            number = float(text) if re.fullmatch(r"\s*\d+(\.\d+)?\s*", text) else -1
            return number if int(self.options[0]) <= number <= int(self.options[-1]) else None
        return self.option(text)

    def label(self, text: str | None) -> Answer | None:
        """As a row shows its gold: in the verdict's terms if it names an answer, and else as it was given."""
        gold = self.gold(text) if text else None
        return (text or None) if gold is None else gold

    def option(self, text: str) -> str | None:
        return text if text in self.options else self._names.get(folded(text))

    def is_right(self, verdict: Any, gold: Any) -> bool:
        return bool(abs(verdict - gold) <= 0.5 if self.kind == "score" else verdict == gold)

    @cached_property
    def _names(self) -> dict[str, str]:
        names = {folded(option): option for option in self.options}
        if self.kind == "yes_no":
            return {spelling: names[name] for spelling, name in YES_NO_SPELLINGS.items()} | names
        if self.compares:  # "b" is response_b wherever that stands, or else the second column
            endings = {name.rpartition(" ")[2]: option for name, option in names.items()}
            letters = dict(zip("abcdefghij", self.options, strict=False))
            return letters | (endings if len(endings) == len(names) else {}) | names
        return names


def check_questions(questions: str | Sequence[str]) -> tuple[str, ...]:
    texts = tuple(text.strip() for text in ([questions] if isinstance(questions, str) else questions))
    if not 0 < len(texts) <= MOST_QUESTIONS:
        raise InputError(f"A jury takes 1 to {MOST_QUESTIONS} questions, and was given {len(texts)}.")
    if not all(texts) or len(set(texts)) < len(texts):
        raise InputError("A question is given twice." if all(texts) else "A question is empty.")
    return texts


def _names(given: Sequence[str], what: str, most: int) -> tuple[str, ...]:
    names = tuple(str(name).strip() for name in (given.split(",") if isinstance(given, str) else given))
    if not 2 <= len(names) <= most:
        raise InputError(f"There must be {'2' if most == 2 else f'2 to {most}'} {what}, not {len(names)}.")
    for index, name in enumerate(names):
        if not folded(name) or len(name) > LONGEST_OPTION or "\n" in name:
            raise InputError(
                f"Each of the {what} is one line of 1 to {LONGEST_OPTION} characters, unlike {name[:40]!r}."
            )
        if folded(name) in map(folded, names[:index]):
            raise InputError(f"The {what} hold {name!r} twice.")
    return names
