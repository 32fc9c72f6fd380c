"""Collects every juror's vote on labelled cases, and learns a bound on false passes from them."""

from collections.abc import Iterable, Iterator, Mapping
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
from venire.tables.reading import from_items, open_table

MOST_CASES = 10_000


async def calibrate(
    bench: Bench, cases: Iterable[Mapping[str, Any]] | Path | str, risk: float, caller: Caller
) -> Calibration:
    """Cases hold all their evidence in `state`: a probe would see today's world, and not theirs."""
    if not 0 < risk < 1:
        raise InputError(f"A risk is between 0 and 1, and {risk} is not.")
    labelled, purse, rows = await caller(lambda: list(_labelled(cases))), Purse(bench.budget), []
    for juror in bench.jurors:
        await bench.open(juror)
    for case, verdict in labelled:
        polling = Polling(bench, case, {}, caller, purse, lambda probe, result: None)
        for vote in await together(map(polling.ask, bench.sitters.values())):
            enter(vote, verdict)
        verdict.fake = any(juror.fake for juror in bench.jurors)
        rows.append(verdict.row())
    return await acalibrate(rows, manifest=bench.manifest(), risk=risk, option="yes", labels=MOST_CASES)


def _labelled(cases: Iterable[Mapping[str, Any]] | Path | str) -> Iterator[tuple[Proposal, Verdict]]:
    table = open_table(Path(cases)) if isinstance(cases, Path | str) else from_items(list(cases), "The list of cases")
    seen: set[Proposal] = set()
    for number, row in enumerate(table.rows(), 1):
        cells = {folded(str(name)): cell for name, cell in row.cells.items()}
        claim, gold = text_of(cells.get("claim")), prompts.FORM.gold(text_of(cells.get("gold")))
        if row.problem or gold is None or not claim.strip():
            problem = row.problem or f"case {number} needs a claim, and a gold of yes or no"
            raise InputError(f"{table.source} cannot be used: {problem}.")
        if number > MOST_CASES:
            raise InputError(f"{table.source} has more than {MOST_CASES:,} cases.")
        if (case := proposal(claim, cells.get("state"), cells.get("action"))) not in seen:  # a copy is no new evidence
            seen.add(case)
            yield case, Verdict(text_of(cells.get("id")) or number, prompts.QUESTION, gold=gold)
