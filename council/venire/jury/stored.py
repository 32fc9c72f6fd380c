"""Reads stored votes back: a vote's output in any of its formats, or rows whose votes are plain options."""

import json
import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import orjson

from venire.errors import InputError
from venire.jury import manifest
from venire.jury.columns import Columns, Item, text_of
from venire.jury.questions import Form, folded
from venire.jury.survey import Survey, whole_text
from venire.jury.verdict import Verdict
from venire.tables.reading import Row, Table, from_items, open_table
from venire.tables.writing import FORMULA_STARTS

Key = tuple[str, int]  # an item's id, and how many earlier items have the same
Votes = Path | str | Iterable[Verdict | Mapping[str, Any]]
CARRIED = {"absences": dict, "reasons": dict, "hard": list, "sent_to": list}


@dataclass
class StoredVotes:
    table: Table
    path: Path | None
    manifest: dict[str, Any] | None
    known_form: Form | None = None  # for votes with no manifest

    @classmethod
    def open(cls, votes: Votes, form: Form | None = None, made: Mapping[str, Any] | None = None) -> "StoredVotes":
        """A file's manifest lies beside it, and a list's is `made`."""
        if isinstance(votes, Path | str):
            stored = cls(open_table(Path(votes)), Path(votes), manifest.read_beside(Path(votes)), form)
        else:
            rows = [row.row() if isinstance(row, Verdict) else row for row in votes]
            stored = cls(from_items(rows, "The list of votes"), None, dict(made) if made else None, form)
        if "votes" not in stored._columns:
            raise InputError(f"{stored.table.source} has no column 'votes'; give the output of `venire vote`.")
        if not stored.seats:
            raise InputError(f"{stored.table.source} holds no votes.")
        return stored

    @cached_property
    def form(self) -> Form:
        if self.manifest:
            return Form(self.manifest["form"]["kind"], tuple(self.manifest["form"]["options"]))
        return self.known_form or self._survey.form()

    @cached_property
    def entries(self) -> list[dict[str, Any]]:
        """The seats as a manifest has them, or with a `name` alone."""
        return list(self.manifest["seats"]) if self.manifest else [{"name": name} for name in self._survey.seats]

    @cached_property
    def seats(self) -> list[str]:
        return [seat["name"] for seat in self.entries]

    @cached_property
    def questions(self) -> list[str]:
        return list(self.manifest["questions"] if self.manifest else self._survey.questions)

    @property
    def columns(self) -> Columns:
        assert self.manifest
        return Columns(**self.manifest["columns"])

    def rows(self) -> Iterator[Verdict]:
        """With their votes, and no verdict yet. A row that cannot be judged has no votes, and a `reason`."""
        for verdict, _ in self._parsed():
            yield verdict

    def judged(self) -> Iterator[tuple[Key, Verdict]]:
        """Leaves out the items that no jury could judge. A damaged row is refused, as leaving it out could bias."""
        repeats = Counter[tuple[str, str]]()
        for verdict, damaged in self._parsed():
            if damaged:
                raise InputError(f"{self.table.source}: {verdict.reason}.")
            repeats[seen := (str(verdict.id), verdict.question)] += 1
            if verdict.reason is None:
                yield (seen[0], repeats[seen] - 1), verdict

    def items(self, keys: Collection[Key], source: Path | str | None = None) -> dict[Key, Item]:
        """Their evidence, from the input that the manifest names."""
        assert self.manifest and self.path
        path, ids, found = self.input(source), {id for id, _ in keys}, dict[Key, Item]()
        repeats = Counter[str]()
        for item in self.columns.items(open_table(path)):
            if (id := str(item.id)) in ids:
                found[id, repeats[id]] = item
                repeats[id] += 1
        if max(repeats.values(), default=0) > 1 and manifest.digest(self.path) != self.manifest["output"]["sha256"]:
            raise InputError(f"{self.path} was edited and its ids repeat, so its rows cannot be found in {path}.")
        if lost := [key for key in keys if key not in found or found[key].problem]:
            raise InputError(f"{self.path} has a row with the id {lost[0][0]!r}, for which {path} has no evidence.")
        return {key: found[key] for key in keys}

    def input(self, source: Path | str | None = None) -> Path:
        """Where it was, or else beside the votes."""
        assert self.manifest and self.path
        named = Path(self.manifest["input"]["path"])
        places = [Path(source)] if source else [named, self.path.with_name(named.name)]
        for path in places:
            if path.is_file() and manifest.digest(path) == self.manifest["input"]["sha256"]:
                return path
        state = "has changed since" if places[0].is_file() else "is gone"
        raise InputError(f"{places[0]}, the input of these votes, {state}; name the file as it was with --input.")

    @cached_property
    def _columns(self) -> dict[str, str]:
        return {folded(str(column)).replace(" ", "_"): column for column in self.table.columns}

    @cached_property
    def _survey(self) -> Survey:
        survey = Survey(self.table.source)
        for row in self.table.rows():
            survey.add(self._cells(row))
        return survey

    def _cells(self, row: Row) -> dict[str, Any]:
        """In a sheet, nested fields are JSON, and text that looks like a formula has a quotation mark before it."""
        cells = {name: row.cells.get(column) for name, column in self._columns.items()}
        for name, cell in cells.items():
            if isinstance(cell, str) and (name == "votes" or name in CARRIED):
                try:
                    cells[name] = json.loads(cell or "null")
                except (ValueError, RecursionError):
                    cells[name] = None
            elif isinstance(cell, str) and cell.startswith("'") and self._is_sheet:
                cells[name] = cell[1:] if cell[1:].lstrip().startswith(FORMULA_STARTS) else cell
        return cells

    @property
    def _is_sheet(self) -> bool:
        return bool(self.path and self.path.suffix.lower() in (".csv", ".tsv", ".xlsx"))

    def _parsed(self) -> Iterator[tuple[Verdict, bool]]:
        unnamed = self.questions[0] if len(self.questions) == 1 else ""
        for number, row in enumerate(self.table.rows(), 1):
            cells = self._cells(row)
            id, gold = cells.get("id"), whole_text(cells.get("gold")).strip()
            id = id if type(id) is int and abs(id) < 2**63 else whole_text(id) or number
            verdict = Verdict(id, whole_text(cells.get("question")) or unnamed)
            verdict.gold = self.form.label(gold)
            try:
                if row.problem:
                    raise ValueError(row.problem)
                self._fill(verdict, cells, f"row {number}")
            except ValueError as error:
                yield Verdict(id, verdict.question, reason=str(error), gold=verdict.gold), True
            else:
                yield verdict, False

    def _fill(self, verdict: Verdict, cells: dict[str, Any], place: str) -> None:
        if not isinstance(votes := cells["votes"], Mapping):
            raise ValueError(f"the votes of {place} are not an object with an entry for each seat")
        if verdict.question not in self.questions:
            raise ValueError(f"{place} is not under one of the questions that were voted on")
        for name, kind in CARRIED.items():
            if isinstance(cells.get(name), kind):
                setattr(verdict, name, orjson.loads(json.dumps(cells[name], default=str)))  # a ValueError if unfit
        verdict.absences = {
            seat: {"kind": text_of(absence.get("kind")), "detail": text_of(absence.get("detail"))}
            for seat, absence in verdict.absences.items()
            if isinstance(absence, Mapping)
        }
        verdict.fake, verdict.local_only = (folded(text_of(cells.get(f))) == "true" for f in ("fake", "local_only"))
        for seat, vote in votes.items():
            if seat not in self._seat_set:
                raise ValueError(f"{place} has a vote of {seat!a}, which is not among the seats")
            verdict.votes[seat] = self._vote(vote, f"the vote of {seat} in {place}")
            if verdict.votes[seat] and not isinstance(vote, Mapping) and seat not in verdict.hard:
                verdict.hard.append(seat)
        if not votes and cells.get("status") == "failed":
            verdict.reason = whole_text(cells.get("reason")) or f"{place} has no votes"

    @cached_property
    def _seat_set(self) -> set[str]:
        return set(self.seats)

    def _vote(self, vote: Any, what: str) -> dict[str, float] | None:
        if not isinstance(vote, Mapping) and not text_of(vote):
            return None
        shares = dict.fromkeys(self.form.options, 0.0)
        for name, share in vote.items() if isinstance(vote, Mapping) else [(text_of(vote), 1)]:
            if (option := name if name in shares else self.form.option(str(name))) is None:
                raise ValueError(f"{what} names {name[:40]!a}, which is not among the answers")
            if not isinstance(share, int | float) or not 0 <= share <= 1:
                raise ValueError(f"{what} has a probability that is not a number from 0 to 1")
            shares[option] += share
        if not math.isclose(sum(shares.values()), 1, abs_tol=0.05):
            raise ValueError(f"{what} has probabilities that do not add up to 1")
        return shares


def refuse_ranks(form: Form) -> None:
    if form.kind == "rank":
        raise InputError("A ranking cannot be labelled or calibrated; compare two columns with --pairwise instead.")
