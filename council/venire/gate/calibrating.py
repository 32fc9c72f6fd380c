"""Collects every juror's vote on labelled cases, and learns a bound on false passes from them."""

from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from venire.blocking import together
from venire.budget import Purse
from venire.calibration.calibrating import acalibrate
from venire.calibration.calibration import Calibration
from venire.errors import InputError
from venire.gate.bench import Bench
from venire.gate.counting import enter
from venire.gate.polling import Polling
from venire.gate.proposal import Proposal, proposal
from venire.jury.columns import text_of
from venire.jury.questions import folded
from venire.jury.verdict import Verdict
from venire.prompts import gate as prompts
from venire.resident import Caller
from venire.tables.reading import Row, Table, from_items, open_table

MOST_CASES = 10_000
Cases = Iterable[Mapping[str, Any]] | Path | str


async def calibrate(bench: Bench, cases: Cases, risk: float, caller: Caller) -> Calibration:
    """Cases hold all their evidence in `state`: a probe would see today's world, and not theirs."""
    if not 0 < risk < 1:
        raise InputError(f"A risk is between 0 and 1, and {risk} is not.")
    labelled, purse, rows = await caller(lambda: _labelled(cases)), Purse(bench.budget), []
    for juror in bench.jurors:
        await bench.open(juror)
    for case, verdict in labelled.items():
        polling = Polling(bench, case, {}, caller, purse, lambda probe, result: None)
        for vote in await together(map(polling.ask, bench.sitters.values())):
            enter(vote, verdict)
        verdict.fake = any(juror.fake for juror in bench.jurors)
        rows.append(verdict.row())
    return await acalibrate(rows, manifest=bench.manifest(), risk=risk, option="yes", labels=MOST_CASES)


def _labelled(cases: Cases) -> dict[Proposal, Verdict]:
    """A case that is given twice counts once, as a copy is no new evidence."""
    table, found = _table(cases), dict[Proposal, Verdict]()
    for number, row in enumerate(table.rows(), 1):
        try:
            case, verdict = _case(row, number)
            if found.setdefault(case, verdict).gold != verdict.gold:
                raise InputError("It repeats an earlier case with the other gold.")
        except InputError as error:
            raise InputError(f"{table.source}, case {number:,}: {error}") from None
    if not found:
        raise InputError(f"{table.source} has no cases.")
    return found


def _table(cases: Cases) -> Table:
    if isinstance(cases, Path | str):
        return open_table(Path(cases))
    return from_items(islice(cases, MOST_CASES + 1), "The list of cases")


def _case(row: Row, number: int) -> tuple[Proposal, Verdict]:
    if row.problem or number > MOST_CASES:
        raise InputError(f"{row.problem or f'A gate is calibrated on up to {MOST_CASES:,} cases'}.")
    cells = {folded(str(name)): cell for name, cell in row.cells.items()}
    claim, gold = text_of(cells.get("claim")), prompts.FORM.gold(text_of(cells.get("gold")))
    if (
        gold is None
        or not claim.strip()
        or not (case := proposal(claim, cells.get("state"), cells.get("action"))).state
    ):
        raise InputError("It needs a claim, a state, and a gold of yes or no.")
    return case, Verdict(text_of(cells.get("id")) or number, prompts.QUESTION, gold=gold)
