"""Tallies stored votes again, with no model."""

import time
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import orjson

from venire.calibration.calibration import Calibration, CalibrationLike, judge
from venire.calibration.cascade import Cascade, certificates
from venire.errors import InputError
from venire.jury import manifest, output
from venire.jury.majority import Majority
from venire.jury.questions import Form
from venire.jury.spool import PLACE
from venire.jury.stored import StoredVotes, Votes
from venire.jury.tally import Summary, Tally
from venire.jury.verdict import Verdict
from venire.storage import saving

BATCH = 1024


class Recount:
    def __init__(self, votes: Votes, calibration: CalibrationLike | None = None) -> None:
        self._calibration = None if calibration is None else Calibration.load(calibration)
        self.stored = StoredVotes.open(
            votes, _form(self._calibration.lessons[0].cascade) if self._calibration else None
        )
        self._cascades = self._cascades_of(self._calibration) if self._calibration else {}
        seats = self.stored.entries
        escalation = [seat["name"] for seat in seats if seat.get("escalation_only")]
        self._majority = Majority(self.stored.form, {seat["name"]: seat.get("weight", 1) for seat in seats}, escalation)

    def verdicts(self) -> Iterator[Verdict]:
        return chain.from_iterable(self._batches())

    def lines(self) -> Iterator[bytes]:
        """As JSON Lines, a batch at a time."""
        if any(cascade.certificate for cascade in self._cascades.values()):
            deque(self._batches(), maxlen=0)  # so that a refusal comes before any row does
        return (_lines(map(Verdict.row, batch)) for batch in self._batches())

    def write(self, path: Path) -> Summary:
        started, stored, made = time.perf_counter(), self.stored, self.stored.manifest
        for source in (stored.path or path.parent, *([Path(made["input"]["path"])] if made else [])):
            output.check_destination(path, source)
        tally, extras = Tally(stored.form, stored.seats), set[str]()
        with saving(PLACE), TemporaryFile() as spool:  # a sheet's columns are known only after its last row
            for batch in self._batches():
                tally.add(batch)
                extras.update(*(rows := list(map(Verdict.row, batch))))
                spool.write(_lines(rows))
            spool.seek(0)
            self._save(path, map(bytes.rstrip, spool), extras)
        summary = tally.summary(stored.questions, made["egress"] if made else [])
        return replace(
            summary, certificates=certificates(self._cascades.values(), summary.mendable),
            seconds=time.perf_counter() - started, output=str(path),
            manifest=str(manifest.path_beside(path)) if made else "",
        )  # fmt: skip

    def _save(self, path: Path, rows: Iterable[bytes], extras: set[str]) -> None:
        if made := self.stored.manifest:
            pool = {**made["pool"], "calibration": self._calibration and self._calibration.digest()}
            output.write_votes(path, rows, {**made, "pool": pool}, extras)
        else:
            output.write_rows(path, rows, self.stored.form.options, extras)
            manifest.path_beside(path).unlink(missing_ok=True)  # it told of the file that was replaced

    def _batches(self) -> Iterator[list[Verdict]]:
        rows = self.stored.rows()
        while batch := list(islice(rows, BATCH)):
            if sound := [verdict for verdict in batch if verdict.reason is None]:
                self._by_cascades(sound) if self._calibration else self._by_majority(sound)
            yield batch

    def _by_cascades(self, verdicts: Sequence[Verdict]) -> None:
        for question, cascade in self._cascades.items():
            missed = judge(cascade, [verdict for verdict in verdicts if verdict.question == question])
            if missed and cascade.certificate:
                raise InputError(
                    f"Some rows lack a vote of {missed}, and the certificate does not hold on the others alone; "
                    "run `venire vote` with --calibration, which asks only for those, or with --all-seats."
                )

    def _by_majority(self, verdicts: Sequence[Verdict]) -> None:
        for verdict in (verdicts[at] for at in self._majority.settle(0, verdicts)):
            if verdict.reason is None:
                verdict.leave("the seats that were not asked could change the verdict")

    def _cascades_of(self, calibration: Calibration) -> dict[str, Cascade]:
        stored, source = self.stored, self.stored.table.source
        if calibration.binding and not stored.manifest:
            raise InputError(f"{source} has no manifest, so nothing shows that the calibration is for these votes.")
        if stored.manifest and calibration.binding:
            cascades = calibration.cascades(stored.manifest)
            return {question: cascades[question] for question in stored.questions}
        cascades = {lesson.question: lesson.cascade for lesson in calibration.lessons}
        if len(stored.questions) == 1 == len(cascades) and "" in (*stored.questions, *cascades):
            cascades = dict(zip(stored.questions, cascades.values(), strict=True))  # one of the two names no question
        for question in stored.questions:
            if question not in cascades:
                raise InputError(f"The calibration is not for the question {question[:200]!r} of {source}.")
            if sorted(cascades[question].options) != sorted(stored.form.options) or stored.form.kind == "rank":
                raise InputError(f"The calibration is for other answers than those of {source}.")
            if unknown := [seat for wave in cascades[question].waves for seat in wave if seat not in stored.seats]:
                raise InputError(f"The calibration weighs the seat {unknown[0]}, which has no vote in {source}.")
        return {question: cascades[question] for question in stored.questions}


def recount(votes: Votes, output: Path | str, calibration: CalibrationLike | None = None) -> Summary:
    """Writes the verdicts that stored votes give: under a calibration, or else as a jury with none pools them."""
    return Recount(votes, calibration).write(Path(output))


def _lines(rows: Iterable[dict[str, Any]]) -> bytes:
    return b"\n".join(map(orjson.dumps, rows)) + b"\n"


def _form(cascade: Cascade) -> Form:
    return Form("score", tuple(cascade.options)) if cascade.scored else Form.of(cascade.options)
