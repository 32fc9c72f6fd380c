"""`venire.Jury`."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from venire import blocking
from venire.budget import Purse
from venire.calibration.calibration import Calibration, CalibrationLike
from venire.config import CouncilConfig, SeatConfig, SeatLike, listed, parse
from venire.dispatch import MOST_SEATS, seat_all
from venire.errors import InputError, SetupError
from venire.jury.charge import Charge
from venire.jury.job import Job, Watcher
from venire.jury.questions import Form, check_questions
from venire.jury.sitting import Sitting
from venire.jury.tally import Line, Summary
from venire.jury.verdict import Verdict
from venire.tables.reading import from_items, open_table
from venire_serving.contract import Precision

Items = Iterable[str | Mapping[str, Any]]


class Jury:
    """Seats that vote on items, under one or more questions.

    The answer is yes or no, unless one of `options`, `score`, `pairwise` and `rank` is given. With
    no `seats` and no `config`, the default local jury sits. Models load at the first vote. A `budget`
    is in US dollars, for each call of `vote` and for each file.
    """

    def __init__(
        self,
        question: str | Sequence[str],
        *,
        options: Sequence[str] | None = None,
        score: tuple[int, int] | None = None,
        pairwise: Sequence[str] | None = None,
        rank: Sequence[str] | None = None,
        instructions: str | None = None,
        evidence: Sequence[str] | None = None,
        gold: str | None = None,
        seats: Sequence[SeatLike] = (),
        config: CouncilConfig | Path | str | None = None,
        lenses: Sequence[str] = (),
        precision: Precision | None = None,
        all_seats: bool = False,
        reason: bool = False,
        calibration: CalibrationLike | None = None,
        budget: float | None = None,
        local_only: str | None = None,
    ) -> None:
        questions, form = check_questions(question), Form.of(options, score, pairwise, rank)
        council = config if isinstance(config, CouncilConfig) else CouncilConfig.load(config)
        chosen = council.voters(listed(seats))
        if len(chosen) * len(listed(lenses)) > MOST_SEATS:
            raise SetupError(f"A jury has up to {MOST_SEATS} seats, and each seat counts once for each lens.")
        varied = [variant for seat in chosen for variant in _variants(seat, listed(lenses), precision)]
        self._turn = threading.Lock()  # open seats belong to one event loop, and each blocking call has its own
        evidence = None if evidence is None else listed(evidence)
        if all(seat.escalation_only for seat in varied):
            raise SetupError("Every seat is for escalation only, so none would see a row first.")
        self.charge = Charge(
            seat_all(varied, council.egress), questions, form, instructions, evidence, gold, all_seats, reason,
            None if calibration is None else Calibration.load(calibration),
            Purse(council.budget.max_usd if budget is None else budget).max_usd, local_only,
        )  # fmt: skip

    async def avote(self, items: Items) -> list[Verdict]:
        """A verdict for each item and question, in order. An item is a text, or a mapping of columns."""
        return (await self.avote_recorded(items))[0]

    async def avote_recorded(self, items: Items) -> tuple[list[Verdict], list[Line]]:
        """The same, with what each seat was sent, as a summary's `egress` has it."""
        if isinstance(items, str | Mapping | Path):
            raise InputError("A jury votes on a list of items; for a file, use vote_file.")
        if not (items := list(items)):
            return [], []
        sitting = Sitting(self.charge, from_items(items, "The list of items"))
        async with (
            sitting.seated() as waves,
            aclosing(waves.judge(sorted(sitting.items(), key=sitting.sharing_key))) as batches,
        ):
            sitting.check_budget(waves)
            judged = [pair async for batch in batches for pair in batch]
        return [verdict for _, verdict in sorted(judged, key=lambda pair: pair[0])], waves.poll.record()

    async def avote_file(
        self, path: Path | str, output: Path | str, *, fresh: bool = False, watch: Watcher | None = None
    ) -> Summary:
        """Votes on a file of any size. It resumes an earlier run of the same job, unless `fresh`."""
        return await Job(self.sitting(path), Path(path), Path(output)).run(fresh, watch)

    def vote(self, items: Items) -> list[Verdict]:
        with self._turn:
            return blocking.wait(self.avote(items))

    def vote_file(
        self, path: Path | str, output: Path | str, *, fresh: bool = False, watch: Watcher | None = None
    ) -> Summary:
        with self._turn:
            return blocking.wait(self.avote_file(path, output, fresh=fresh, watch=watch))

    def sitting(self, path: Path | str) -> Sitting:
        """The file as this jury would take it: its `columns`, and its `prompts()`. No model is loaded."""
        return Sitting(self.charge, open_table(Path(path)))


def _variants(seat: SeatConfig, lenses: list[str], precision: Precision | None) -> list[SeatConfig]:
    given = dict(seat.at(precision))
    lensed = [{**given, "lens": lens, "name": seat.name and f"{seat.name}#{at}"} for at, lens in enumerate(lenses, 1)]
    return [parse(SeatConfig, settings, seat.id) for settings in lensed or [given]]
