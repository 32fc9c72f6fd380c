"""Reads the questions of an evaluation, each with its gold answer or its rubric."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from venire.entries import bounded, lacking
from venire.errors import InputError
from venire.jury.columns import is_local_only, text_of
from venire.jury.questions import Form, folded
from venire.ledger.events import digest
from venire.prompts import evaluation as prompts
from venire.protocols.matters import Matter, matter
from venire.tables.reading import open_table

MOST_TASKS, MOST_CRITERIA = 10_000, 50
TAG = "favours_deliberation"
# What a debate yields by its very form: the other side, the premises, and doubt.
_OF_A_DEBATE = re.compile(
    r"\b(against (its|their|the) (own|recommend)|counter.?(argument|point)|objection|dissent|opposing|both sides"
    r"|perspectives|viewpoints|depends on|assumptions|uncertain|caveat|trade.?off|change its mind|alternatives)",
    re.IGNORECASE,
)


class Criterion(NamedTuple):
    text: str
    favours_deliberation: bool


class Task(NamedTuple):
    item: str | int  # the row's id, or its number
    matter: Matter
    gold: str | None
    rubric: list[Criterion]


class Tasks(NamedTuple):
    scored: list[Task]
    skipped: int  # rows with neither a gold answer nor a rubric
    form: Form | None  # with one, every answer is one of its options


def read_tasks(source: Path, options: Sequence[str] | None, limit: int | None) -> Tasks:
    """Takes the first `limit` rows that can be scored."""
    table, form = open_table(source), None if options is None else Form.of(options)
    names = {folded(str(column)): column for column in table.columns}
    if "question" not in names or not {"gold", "rubric"} & names.keys():
        raise lacking(table, "a column named question and one named gold or rubric")
    tasks, skipped, rows = list[Task](), 0, dict[str, int]()
    for number, (cells, problem) in enumerate(bounded(table), 1):
        try:
            if problem:
                raise InputError(f"{problem}.")
            task = _task(number, {name: cells.get(column) for name, column in names.items()}, form)
            if task and (first := rows.setdefault(digest(repr(task.matter)), number)) != number:
                raise InputError(f"It repeats row {first}, and one answer must not count twice.")
        except InputError as error:
            raise InputError(f"{source}, row {number}: {error}") from None
        tasks += [task] if task else []
        skipped += task is None
        if len(tasks) > MOST_TASKS:
            raise InputError(f"An evaluation takes up to {MOST_TASKS:,} questions; give --limit.")
        if len(tasks) == limit:
            break
    if not tasks:
        raise InputError(f"No row of {source} has a gold answer or a rubric.")
    return Tasks(tasks, skipped, form)


def _task(number: int, cells: Mapping[str, Any], form: Form | None) -> Task | None:
    gold, rubric = _text(cells.get("gold")), _rubric(cells.get("rubric"))
    if not gold and not rubric:
        return None
    documents = {name: text for name in ("context", "document") if (text := text_of(cells.get(name)))}
    asked = matter(text_of(cells["question"]), documents)._replace(local_only=is_local_only(cells))
    if form:
        if (gold := str(form.gold(gold) or "")) == "" or rubric:
            raise InputError(f"With options, a row has no rubric, and its gold is one of {', '.join(form.options)}.")
        question = prompts.with_options(asked.question, form.options)
        asked = asked._replace(question=question, schema={"enum": list(form.options)})
    return Task(_text(cells.get("id")) or number, asked, gold or None, rubric)


def _rubric(cell: Any) -> list[Criterion]:
    """A list, which a sheet holds as JSON or with a criterion on each line."""
    if isinstance(cell, str) and cell.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            cell = json.loads(cell)
    given = cell if isinstance(cell, list) else [cell] if isinstance(cell, dict) else text_of(cell).split("\n")
    rubric = [criterion for criterion in map(_criterion, given) if criterion.text]
    if len(rubric) > MOST_CRITERIA:
        raise InputError(f"A rubric may have {MOST_CRITERIA} criteria.")
    return rubric


def _criterion(given: Any) -> Criterion:
    fields = given if isinstance(given, dict) else {"text": given}
    if "text" not in fields or fields.keys() - {"text", TAG} or not isinstance(fields.get(TAG), bool | None):
        raise InputError(f"A criterion is a text, or an object with text and {TAG} (true or false).")
    text, tag = _text(fields["text"]), fields.get(TAG)
    return Criterion(text, bool(_OF_A_DEBATE.search(text)) if tag is None else tag)


def _text(cell: Any) -> str:
    return text_of(cell).strip().encode(errors="replace").decode()
