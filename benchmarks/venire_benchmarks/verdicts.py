"""Verdicts a second: a calibrated jury, against asking every seat through an OpenAI-compatible peer.

Each side is timed alone and kept in the result file, so the peers need not fit in memory together.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any

from venire import InputError, Jury, SetupError, Verdict
from venire.jury import manifest
from venire.jury.majority import Majority
from venire.tables.reading import open_table, read_json
from venire_benchmarks import pages

FORMAT = 1
WARM_UP = 4  # rows. They are not timed, and nor is loading or measuring a seat's lean.
OURS = "venire"
Rows = Sequence[dict[str, Any]]


async def measure(
    file: Path, count: int, ours: Jury, peers: dict[str, Jury], output: Path, notify: Callable[[str], None]
) -> dict[str, Any]:
    """`peers` has a jury of one seat for each model that is being served now."""
    rows = [dict(row.cells) for row in islice(open_table(file).rows(), WARM_UP + count)]
    if len(rows) <= WARM_UP:
        raise InputError(f"{file} needs more than {WARM_UP} rows.")
    models = {juror.config.model: juror.config.weight for juror in ours.charge.jurors}
    if strangers := peers.keys() - models.keys():
        raise InputError(f"The peer's model {min(strangers)} does not sit on the jury.")
    result = _earlier(output, file, ours, len(rows) - WARM_UP)
    for name, jury in (peers or {OURS: ours}).items():
        notify(f"Timing {name}")
        result["runs"][name] = await _run(jury, rows)
    result |= _compared(result["runs"], ours, models)
    pages.write(result, output)
    return result


def _earlier(output: Path, file: Path, ours: Jury, rows: int) -> dict[str, Any]:
    calibration = ours.charge.calibration
    work = {"input": manifest.digest(file), "calibration": calibration and calibration.digest(), "rows": rows}
    blank = {"format": "venire.bench.verdicts", "version": FORMAT, **work, "questions": list(ours.charge.questions)}
    found = read_json(output) if output.exists() else {**blank, "runs": {}}
    if not isinstance(found, dict) or any(found.get(key) != value for key, value in blank.items()):
        raise InputError(f"{output} holds the result of other work; choose another name.")
    return found


async def _run(jury: Jury, rows: Rows) -> dict[str, Any]:
    charge = jury.charge
    jury.charge = replace(charge, all_seats=True)
    await jury.avote(rows[:WARM_UP])
    jury.charge, started = charge, time.perf_counter()
    verdicts = await jury.avote(rows[WARM_UP:])
    seconds = time.perf_counter() - started
    if failed := [verdict for verdict in verdicts if verdict.status == "failed"]:
        raise SetupError(f"A row failed, so nothing can be timed: {failed[0].reason}.")
    precisions = [juror.facts.precision for juror in charge.jurors]
    return {"seconds": seconds, "precisions": precisions, "verdicts": [verdict.row() for verdict in verdicts]}


def _compared(runs: dict[str, Any], ours: Jury, models: dict[str, float]) -> dict[str, Any]:
    sides = {}
    if OURS in runs:
        sides[OURS] = _side([Verdict(**row) for row in runs[OURS]["verdicts"]], runs[OURS]["seconds"], ours)
    if runs.keys() >= models.keys():
        pooled = []
        for rows in zip(*(runs[model]["verdicts"] for model in models), strict=True):
            votes = {model: next(iter(row["votes"].values())) for model, row in zip(models, rows, strict=True)}
            pooled.append(Verdict(rows[0]["id"], rows[0]["question"], gold=rows[0].get("gold"), votes=votes))
        Majority(ours.charge.form, models).settle(0, pooled)
        sides["peers"] = _side(pooled, sum(runs[model]["seconds"] for model in models), ours)
    rates = [side["verdicts_per_second"] for side in sides.values()]
    missing = [name for name in (OURS, *models) if name not in runs]
    return {"sides": sides, "ratio": None if missing else rates[0] / rates[1], "missing": missing}


def _side(verdicts: list[Verdict], seconds: float, ours: Jury) -> dict[str, Any]:
    decided = [verdict for verdict in verdicts if verdict.status == "decided"]
    right = [ours.charge.form.is_right(one.verdict, one.gold) for one in decided if one.gold is not None]
    return {
        "verdicts_per_second": len(decided) / seconds,
        "decided": len(decided) / len(verdicts),
        "votes": fmean(len(verdict.votes) for verdict in verdicts),
        "accuracy": fmean(right) if right else None,
    }
