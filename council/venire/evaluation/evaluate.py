"""`venire.evaluate`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict, Unpack

import orjson

from venire import blocking
from venire.account import Account
from venire.config import SeatLike, listed
from venire.council import Council
from venire.dispatch import Juror, keep_inside, seated
from venire.errors import InputError, SetupError
from venire.evaluation import results
from venire.evaluation.arms import arms
from venire.evaluation.contest import Contest, Notice
from venire.evaluation.judging import MEASURES, Judge
from venire.evaluation.outsider import outsider
from venire.evaluation.results import Answered, Evaluation
from venire.evaluation.tasks import Tasks, read_tasks
from venire.evaluation.trials import Trials
from venire.protocols.hearing import Hearing
from venire.seats import in_bulk
from venire.tables import writing

COLUMNS = ["item", "arm", "answer", *(f"scores.{one}" for one in MEASURES), *results.UNITS, "failed_reason", "id"]


class Options(TypedDict, total=False):
    council: Council | None
    judge: SeatLike | None
    options: Sequence[str] | None  # every answer is one of these, and code compares it with the gold
    protocol: str | None
    against: Sequence[str] | None
    limit: int | None
    seed: int
    fresh: bool
    budget: float | None  # in US dollars, for all that this call sends, in place of the council's
    output: Path | str | None
    notice: Notice  # is told how far the run has come


def evaluate(path: Path | str, **options: Unpack[Options]) -> Evaluation:
    """Sets a council against cheaper ways of answering the questions in a file."""
    return blocking.wait(aevaluate(path, **options))


async def aevaluate(
    path: Path | str, *, council: Council | None = None, judge: SeatLike | None = None,
    options: Sequence[str] | None = None, protocol: str | None = None, against: Sequence[str] | None = None,
    limit: int | None = None, seed: int = 0, fresh: bool = False, output: Path | str | None = None,
    budget: float | None = None, notice: Notice = lambda text: None,
) -> Evaluation:  # fmt: skip
    council, tasks = council or Council(), read_tasks(Path(path), options, limit)
    hearing, _ = council.hearing(protocol=protocol, seed=seed, budget=budget)
    contest = Contest(arms(hearing, None if against is None else listed(against)), tasks, Trials(fresh))
    scorer = _judge(judge, council, hearing, tasks)
    jurors = [*hearing.panel.everyone, *([scorer.juror] if scorer else [])]
    _keep_inside(tasks, jurors)
    if output:
        writing.check_destination(Path(output), Path(path))
    with in_bulk():
        async with seated(jurors, hearing.purse):
            await contest.answer(notice)
            await contest.score(scorer, seed, notice)
    found = contest.outcome(scorer)
    if output:
        _save(found.rows, Path(output))
    return found


def _judge(seat: SeatLike | None, council: Council, hearing: Hearing, tasks: Tasks) -> Judge | None:
    if tasks.form and seat:
        raise InputError("With options, code compares each answer with its gold, so a judge has nothing to do.")
    if tasks.form:
        return None
    if not seat:
        raise SetupError("Name a judge that is not on the council with --judge, or the gold answers with --options.")
    juror = outsider(seat, "judge", council.config, (one.config for one in hearing.panel.everyone))
    return Judge(juror, Account(hearing.purse))


def _keep_inside(tasks: Tasks, jurors: list[Juror]) -> None:
    for task in tasks.scored:
        if task.matter.local_only:
            keep_inside(f"The row {task.item!r}", jurors)


def _save(rows: list[Answered], output: Path) -> None:
    with writing.replacing(output) as file:
        writing.write_rows(file, output.suffix.lower(), (orjson.dumps(asdict(row)) for row in rows), COLUMNS)
