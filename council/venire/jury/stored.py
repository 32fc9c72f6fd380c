"""Reads stored votes back: a vote's output in any of its formats, or rows whose votes are plain options."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from venire.errors import InputError
from venire.jury import manifest
from venire.jury.columns import Columns, Item
from venire.jury.questions import Form
from venire.jury.restoring import Restorer, field_of, fields
from venire.jury.survey import Survey
from venire.jury.verdict import Verdict
from venire.tables.reading import Table, from_items, open_table

Key = tuple[str, int]  # an item's id, and how many earlier items have the same
Votes = Path | str | Iterable[Verdict | Mapping[str, Any]]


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
        if "votes" not in map(field_of, stored.table.columns):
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
        return (verdict for verdict, _ in self._parsed())

    def judged(self) -> Iterator[tuple[Key, Verdict]]:
        """Leaves out the items that no jury could judge. A damaged row is refused, as leaving it out could bias."""
        repeats = dict[tuple[str, str], int]()
        for verdict, damaged in self._parsed():
            if damaged:
                raise InputError(f"{self.table.source}: {verdict.reason}.")
            seen = str(verdict.id), verdict.question
            repeats[seen] = repeat = repeats.get(seen, -1) + 1
            if verdict.reason is None:
                yield (seen[0], repeat), verdict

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
    def _survey(self) -> Survey:
        survey = Survey(self.table.source)
        for cells, _ in fields(self.table, self.path):
            survey.add(cells)
        return survey

    def _parsed(self) -> Iterator[tuple[Verdict, bool]]:
        restore = Restorer(self.form, self.seats, self.questions).restore
        return (restore(number, *row) for number, row in enumerate(fields(self.table, self.path), 1))


def refuse_ranks(form: Form) -> None:
    if form.kind == "rank":
        raise InputError("A ranking cannot be labelled or calibrated; compare two columns with --pairwise instead.")
