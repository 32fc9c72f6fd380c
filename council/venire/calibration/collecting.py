"""Collects the votes that labelled rows lack. A jury that stopped early asked its later seats only the hard rows."""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from venire import egress, home
from venire.budget import dollars
from venire.calibration.binding import Binding
from venire.config import CouncilConfig, SeatConfig, parse
from venire.dispatch import seated
from venire.errors import InputError
from venire.jury import manifest
from venire.jury.ballots import Ballots
from venire.jury.charge import entry
from venire.jury.job import Progress, Watcher
from venire.jury.jury import Jury
from venire.jury.poll import Poll
from venire.jury.sitting import Sitting
from venire.jury.stored import Key, StoredVotes
from venire.jury.tally import Line
from venire.jury.verdict import Verdict
from venire.jury.voter import Case
from venire.seats import in_bulk
from venire_serving.contract import PASSING

BATCH = 64
Keyed = Sequence[tuple[Key, Verdict]]


def lacks(verdict: Verdict, seat: str) -> bool:
    return seat not in verdict.votes or verdict.absences.get(seat, {}).get("kind") in PASSING


class Collector:
    """What it collects is stored as a job's votes are, so that calibrating again asks for nothing twice."""

    def __init__(
        self, stored: StoredVotes, sitting: Sitting, source: Path, folder: Path | None, watch: Watcher
    ) -> None:
        assert stored.manifest and stored.path
        self._stored, self._made, self._source, self._watch = stored, stored.manifest, source, watch
        self._sitting = sitting
        self.poll = Poll(self._sitting.voters, stored.form, self._sitting.account)
        name = hashlib.sha256(f"{manifest.job_id(self._made)} {manifest.digest(stored.path)}".encode()).hexdigest()
        self._ballots = Ballots((folder or home.folder("jobs")) / f"{name[:32]}.sqlite")
        self.poll.resume(self._ballots)
        self._rows: dict[int, tuple[Case, Verdict]] = {}

    async def fill(self, keyed: Keyed, seats: Sequence[str]) -> None:
        rows = await asyncio.to_thread(self._cases, [pair for pair in keyed if any(lacks(pair[1], s) for s in seats)])
        needed = [seat for seat in seats if any(lacks(row, seat) for _, row in rows)]
        for _, row in rows:
            for seat in (seat for seat in needed if lacks(row, seat)):
                row.votes.pop(seat, None)
                row.absences.pop(seat, None)
        self._watch(Progress("Loading"))
        async with self._seated(needed):
            for seat in needed:
                self._announce(seat, [case for case, row in rows if seat not in row.votes and not case.local_only])
            for start in range(0, len(rows), BATCH):
                self._watch(Progress("Collecting votes", start, len(rows)))
                await self.poll.ask(needed, rows[start : start + BATCH])
        self._rows |= {case.number: (case, row) for case, row in rows}

    def record(self) -> list[Line]:
        """Once all is collected."""
        if self._rows:
            self.poll.note_endpoints([self._rows[number] for number in sorted(self._rows)])
        return self.poll.record()

    def close(self) -> None:
        self._ballots.close()

    def _announce(self, seat: str, cases: Sequence[Case]) -> None:
        if (voter := self.poll.voters[seat]).juror.outside and cases:
            worst = dollars(sum(map(voter.least_to_vote, cases)))
            price = "which has no price" if voter.juror.unpriced else f"for about {worst} at worst"
            notice = f"Sending up to {len(cases):,} labelled rows outside, to {voter.juror.endpoint} ({seat}), {price}."
            self._watch(Progress("Collecting votes", notice=notice))

    def _cases(self, keyed: Keyed) -> list[tuple[Case, Verdict]]:
        items, questions = self._stored.items({key for key, _ in keyed}, self._source), self._stored.questions
        rows = []
        for key, row in keyed:
            item, bodies = items[key], self._sitting.prompt.bodies(items[key].evidence)
            number = item.number * len(questions) + questions.index(row.question)
            rows.append((Case(number, bodies, row.question, item.evidence, item.local_only or row.local_only), row))
        return sorted(rows, key=lambda pair: pair[0].number)

    @asynccontextmanager
    async def _seated(self, needed: Sequence[str]) -> AsyncIterator[None]:
        """Only the seats that are needed are opened, and they must be as they were."""
        jurors = [self.poll.voters[seat].juror for seat in needed]
        async with seated(jurors, self._sitting.account.purse):
            opened = {juror.name: entry(juror) for juror in jurors}
            seats = [opened.get(seat["name"], seat) for seat in self._made["seats"]]
            now = Binding.of({**self._sitting.describe(), "seats": seats})
            if change := Binding.of(self._made).difference(now):
                raise InputError(f"The votes that labelled rows lack cannot be collected: {change}; vote again.")
            with in_bulk():
                yield


def jury_of(stored: StoredVotes, council: CouncilConfig, budget: float | None) -> Jury:
    """The jury that cast the votes. What may leave, and with which key, is for `council` alone to say."""
    assert stored.manifest
    made, form = stored.manifest, stored.form
    answers: dict[str, Any] = {"pairwise" if form.compares else "options": form.options}
    if form.kind == "score":
        answers = {"score": (int(form.options[0]), int(form.options[-1]))}
    return Jury(
        stored.questions, **answers, instructions=made["instructions"], evidence=stored.columns.evidence,
        gold=stored.columns.gold, seats=[_seat(seat, council) for seat in made["seats"]], config=council,
        reason=bool(made.get("reason")), budget=budget,
    )  # fmt: skip


def _seat(seat: Mapping[str, Any], council: CouncilConfig) -> SeatConfig:
    known = [one for one in council.everyone if (one.id, one.url) == (seat["id"], seat["url"])]
    own = known[0].model_dump(exclude_defaults=True, exclude={"script", "lens", "precision"}) if known else {}
    named = {key: seat[key] for key in ("name", "id", "url")}
    config = parse(SeatConfig, {**seat["settings"], "api_key_env": None, **own, **named}, "The manifest")
    if config.url and not known:  # leave for a seat by its id is no leave for whatever host a file names
        hosts = tuple(entry for entry in council.egress.allow if entry != config.id)
        egress.check(config, council.egress.model_copy(update={"allow": hosts}))
    return config
