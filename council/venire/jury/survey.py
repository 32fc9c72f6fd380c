"""Finds the seats, questions and answers of votes that have no manifest."""

from collections.abc import Mapping
from typing import Any

from venire.errors import InputError
from venire.jury.columns import text_of
from venire.jury.questions import MOST_OPTIONS, MOST_QUESTIONS, Form, folded
from venire.jury.restoring import MAPPINGS, whole_text

MOST_SEATS = 1000


class Survey:
    def __init__(self, source: str) -> None:
        self.seats: dict[str, None] = {}
        self.questions: dict[str, None] = {}
        self._options: dict[str, str] = {}  # by their folded names
        self._golds: dict[str, str] = {}
        self._verdicts: set[type] = set()
        self._source = source

    def add(self, cells: Mapping[str, Any]) -> None:
        if not isinstance(votes := cells["votes"], MAPPINGS) or not votes:
            return
        if not votes.keys() <= self.seats.keys():
            self.seats |= dict.fromkeys(seat for seat in votes if isinstance(seat, str) and seat.isprintable())
        self.questions[whole_text(cells.get("question"))] = None
        names = [name for vote in votes.values() for name in (vote if isinstance(vote, MAPPINGS) else [text_of(vote)])]
        for name in filter(None, map(whole_text, dict.fromkeys(names))):
            self._options.setdefault(folded(name), name)
        if len(self._golds) < MOST_OPTIONS and (gold := whole_text(cells.get("gold"))):
            self._golds.setdefault(folded(gold), gold)
        verdict = cells.get("verdict")
        self._verdicts.add(list if isinstance(verdict, str) and verdict.startswith('["') else type(verdict))
        self._limit("seats", self.seats, MOST_SEATS)
        self._limit("questions", self.questions, MOST_QUESTIONS)
        self._limit("answers", self._options, MOST_OPTIONS)

    def form(self) -> Form:
        names = sorted((self._options if len(self._options) > 1 else self._golds | self._options).values())
        if not self._options or len(names) < 2:
            raise InputError(f"The votes in {self._source} name fewer than two answers.")
        if list in self._verdicts:
            return Form.of(rank=names)
        if float in self._verdicts and all(map(str.isdecimal, names)):
            return Form.of(score=(min(map(int, names)), max(map(int, names))))
        return Form.of(names)

    def _limit(self, what: str, found: Mapping[str, Any], most: int) -> None:
        if len(found) > most:
            raise InputError(f"The votes in {self._source} have more than {most:,} {what}.")
