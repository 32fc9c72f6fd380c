"""Takes stored votes and their labels to a calibration."""

import asyncio
import zlib
from collections.abc import Awaitable, Callable, Hashable, Mapping
from pathlib import Path
from typing import Any

from venire.calibration.binding import Binding
from venire.calibration.calibration import Calibration, Lesson, Terms
from venire.calibration.collecting import Collector, Keyed, lacks
from venire.calibration.labels import Labels
from venire.calibration.learning import Aim, Study
from venire.calibration.sample import Sample, Sampler
from venire.errors import InputError, SetupError, nearest
from venire.jury.stored import Key, StoredVotes, refuse_ranks
from venire.jury.tally import cost_of
from venire.prompts.votes import dwarfing

DOUBT = 0.05  # shared among the questions, so that all their certificates hold together at 95%


class Calibrator:
    def __init__(
        self, stored: StoredVotes, risk: float | None, option: str | None, most: int, source: Path | str | None
    ) -> None:
        refuse_ranks(stored.form)
        self._stored, self._source, self._most = stored, source, most
        self._aim = Aim(risk, _checked_option(stored, risk, option), DOUBT / len(stored.questions))
        self._made: Mapping[str, Any] = stored.manifest or {}
        self._collector: Collector | None = None

    async def run(self, collector: Callable[[], Awaitable[Collector]] | None) -> Calibration:
        """`collector` is called only if a vote is lacking, so that whole votes need no model and no configuration."""
        samples, self._make_collector = await asyncio.to_thread(self._samples), collector
        try:
            await self._collect([pair for s in samples for pair in zip(s.keys, s.rows, strict=True)], escalation=False)
            form, terms = self._stored.form, self._terms()
            studies = [await asyncio.to_thread(Study, sample, form, terms, self._aim) for sample in samples]
            pairs = list(zip(samples, studies, strict=True))
            await self._collect([(s.keys[at], s.rows[at]) for s, study in pairs for at in study.escalated()], True)
            lessons = [await asyncio.to_thread(self._lesson, sample, study) for sample, study in pairs]
            return self._calibration(lessons, samples)
        finally:
            if self._collector:
                self._collector.close()

    def _samples(self) -> list[Sample]:
        stored, labels = self._stored, Labels.beside(self._stored)
        samplers = {q: Sampler(q, stored.form, labels.of(q) if labels else {}, self._most) for q in stored.questions}
        for key, row in stored.judged():
            samplers[row.question].offer(key, row)
        if not (keys := {key for sampler in samplers.values() for key in sampler.rows()}):
            raise InputError(f"{stored.table.source} has no labels; give its rows gold, or run `venire label` on it.")
        documents = self._documents(keys)
        return [sampler.sample(documents, self._aim.risk) for sampler in samplers.values()]

    def _documents(self, keys: set[Key]) -> dict[Key, Hashable]:
        """Rows on one document tend to be right or wrong together."""
        if not (self._stored.manifest and self._stored.path):
            return {}
        if len(self._stored.columns.evidence) + len(self._stored.columns.compared) == 1:
            return {}  # a lone text is no document that rows share, so the input need not be read
        try:
            source = self._stored.input(self._source)
        except InputError:
            if self._aim.risk or self._source:
                raise
            return {}
        documents: dict[Key, Hashable] = {}
        for key, item in self._stored.items(keys, source).items():
            at = dwarfing(item.evidence) if len(item.evidence) > 1 else None
            documents[key] = key[0] if at is None else zlib.crc32(item.evidence[at].encode())
        return documents

    async def _collect(self, keyed: Keyed, escalation: bool) -> None:
        seats = [seat.name for seat in self._terms() if seat.escalation_only == escalation]
        if self._make_collector and any(lacks(row, seat) for _, row in keyed for seat in seats):
            self._collector = self._collector or await self._make_collector()
            await self._collector.fill(keyed, seats)
        for _, row in keyed:
            if unasked := [seat for seat in seats if seat not in row.votes]:
                raise InputError(
                    f"The labelled row {row.id!r} has no vote of {unasked[0]}, and with no manifest it cannot "
                    "be collected; vote with --all-seats, or write null for a seat that gave no answer."
                )
            if self._collector and (lost := [seat for seat in seats if lacks(row, seat)]):
                raise SetupError(
                    f"The vote of {lost[0]} on the labelled row {row.id!r} could not be collected "
                    f"({row.absences[lost[0]]['detail']}); the same command goes on from here."
                )

    def _terms(self) -> list[Terms]:
        costs = {**(self._collector.poll.costs() if self._collector else {}), **self._made.get("costs", {})}
        return [
            Terms(
                name=seat["name"], outside=seat.get("outside", False), cost=seat.get("settings", {}).get("cost"),
                escalation_only=seat.get("escalation_only", False), **costs.get(seat["name"], {}),
            )
            for seat in self._stored.entries
        ]  # fmt: skip

    def _lesson(self, sample: Sample, study: Study) -> Lesson:
        cascade, findings = study.finish(self._terms())
        return Lesson(question=sample.question, labels=len(sample.rows), cascade=cascade, findings=findings)

    def _calibration(self, lessons: list[Lesson], samples: list[Sample]) -> Calibration:
        collected = self._collector.record() if self._collector else []
        voters = self._collector.poll.voters.values() if self._collector else ()
        return Calibration(
            binding=Binding.of(self._made) if self._made else None, lessons=lessons, notes=self._noted(samples),
            fake=any(row.fake for sample in samples for row in sample.rows), egress=self._made.get("egress", []),
            collected=collected, reads=sum(voter.counts["reads"] for voter in voters),
            cost=cost_of(collected),
        )  # fmt: skip

    def _noted(self, samples: list[Sample]) -> list[str]:
        unnamed = sum(int((sample.gold < 0).sum()) for sample in samples)
        unseen = [seat["name"] for seat in self._made.get("seats", ()) if not seat.get("revision")]
        notes = {
            "The votes have no manifest, so this calibration serves only recount.": not self._made,
            f"{unnamed:,} labels were skipped or name no answer; a certificate counts them as errors.": unnamed,
            "Only some rows have gold, and Venire did not draw them. If they were not chosen at random, these figures "
            "say little of the rest.": any(sample.draw == "given" for sample in samples),
            f"Venire cannot tell when another model takes the place of {', '.join(unseen)}.": unseen,
        }
        return [note for note, applies in notes.items() if applies]


def _checked_option(stored: StoredVotes, risk: float | None, option: str | None) -> str | None:
    if risk is not None and not 1e-6 <= risk < 1:
        raise InputError(f"A risk is a share between 0 and 1, such as 0.05 for 5%, which {risk} is not.")
    if option is not None and risk is None:
        raise InputError("A bound on one option needs a risk.")
    if option is not None and stored.form.option(option) is None:
        raise InputError(f"The votes have no option {option!r}; {nearest(option, stored.form.options)}")
    return None if option is None else stored.form.option(option)
