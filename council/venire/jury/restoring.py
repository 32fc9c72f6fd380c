"""Makes a verdict again of one stored row, which anyone may have edited."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from venire.jury.columns import id_of, text_of
from venire.jury.questions import Form, folded
from venire.jury.verdict import Verdict
from venire.tables.reading import Table
from venire.tables.writing import FORMULA_STARTS

CARRIED = {"absences": dict, "reasons": dict, "hard": list, "sent_to": list}
MAPPINGS = (dict, Mapping)  # the first is far quicker to test for
SLACK = 0.05  # of a vote's sum


def field_of(column: str) -> str:
    return folded(str(column)).replace(" ", "_")


def whole_text(cell: Any) -> str:
    """Half of a surrogate pair cannot be saved."""
    return text_of(cell).encode(errors="replace").decode()


def fields(table: Table, path: Path | None) -> Iterator[tuple[dict[str, Any], str | None]]:
    """In a sheet, nested fields are JSON, and text that looks like a formula has a quotation mark before it."""
    columns = {field_of(column): column for column in table.columns}
    nested = [name for name in columns if name == "votes" or name in CARRIED]
    guarded = list(columns) if path and path.suffix.lower() in (".csv", ".tsv", ".xlsx") else []
    for row, problem in table.rows():
        cells = {name: row.get(column) for name, column in columns.items()}
        for name in nested:
            if isinstance(cell := cells[name], str):
                cells[name] = _loaded(cell)
        for name in guarded:
            if (
                isinstance(cell := cells[name], str)
                and cell[:1] == "'"
                and cell[1:].lstrip().startswith(FORMULA_STARTS)
            ):
                cells[name] = cell[1:]
        yield cells, problem


def _loaded(text: str) -> Any:
    try:
        return json.loads(text or "null")
    except (ValueError, RecursionError):
        return None


class Restorer:
    def __init__(self, form: Form, seats: Sequence[str], questions: Sequence[str]) -> None:
        self._form, self._seats, self._questions = form, set(seats), set(questions)
        self._unnamed = questions[0] if len(questions) == 1 else ""
        self._blank = dict.fromkeys(form.options, 0.0)

    def restore(self, number: int, cells: dict[str, Any], problem: str | None) -> tuple[Verdict, bool]:
        """With its votes and no verdict yet, and whether the row is damaged."""
        id = id_of(cells.get("id"))
        id = whole_text(id) or number if isinstance(id, str) else id
        question = whole_text(cells.get("question")) or self._unnamed
        gold = self._form.label(whole_text(cells.get("gold")).strip())
        try:
            if not problem:
                return self._filled(Verdict(id, question, gold=gold), cells, number), False
        except ValueError as error:
            problem = str(error)
        return Verdict(id, question, reason=problem, gold=gold), True

    def _filled(self, verdict: Verdict, cells: dict[str, Any], number: int) -> Verdict:
        if not isinstance(votes := cells["votes"], MAPPINGS):
            raise ValueError(f"the votes of row {number} are not an object with an entry for each seat")
        if verdict.question not in self._questions:
            raise ValueError(f"row {number} is not under one of the questions that were voted on")
        _carry(verdict, cells)
        self._enter(verdict, votes, number)
        if not votes and cells.get("status") == "failed":
            verdict.reason = whole_text(cells.get("reason")) or f"row {number} has no votes"
        return verdict

    def _enter(self, verdict: Verdict, votes: Mapping[str, Any], number: int) -> None:
        hard = set(map(str, verdict.hard)) if verdict.hard else ()
        for seat, vote in votes.items():
            if seat not in self._seats:
                raise ValueError(f"row {number} has a vote of {seat!a}, which is not among the seats")
            try:
                if isinstance(vote, MAPPINGS):
                    verdict.votes[seat] = self._shares(vote)
                elif name := text_of(vote):
                    verdict.votes[seat] = self._shares({name: 1})
                    verdict.hard += [] if seat in hard else [seat]
                else:
                    verdict.votes[seat] = None
            except ValueError as error:
                raise ValueError(f"the vote of {seat} in row {number} {error}") from None

    def _shares(self, vote: Mapping[Any, Any]) -> dict[str, float]:
        shares = self._blank.copy()
        for name, share in vote.items():
            if (option := name if name in shares else self._form.option(str(name))) is None:
                raise ValueError(f"names {str(name)[:40]!a}, which is not among the answers")
            if not isinstance(share, (float, int)) or not 0 <= share <= 1:
                raise ValueError("has a probability that is not a number from 0 to 1")
            shares[option] += share
        if abs(sum(shares.values()) - 1) > SLACK:
            raise ValueError("has probabilities that do not add up to 1")
        return shares


def _carry(verdict: Verdict, cells: dict[str, Any]) -> None:
    for name, kind in CARRIED.items():
        if isinstance(cells.get(name), kind):
            setattr(verdict, name, orjson.loads(json.dumps(cells[name], default=str)))  # a ValueError if unfit
    if verdict.absences:
        verdict.absences = {
            seat: {"kind": text_of(absence.get("kind")), "detail": text_of(absence.get("detail"))}
            for seat, absence in verdict.absences.items()
            if isinstance(absence, dict)
        }
    verdict.fake, verdict.local_only = _is_true(cells.get("fake")), _is_true(cells.get("local_only"))


def _is_true(cell: Any) -> bool:
    return cell is True or (isinstance(cell, str) and folded(cell) == "true")
