"""One deliberation under way. Every call that a protocol makes passes through here, into the ledger."""

import json
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

from venire import blocking
from venire.dispatch import Filled, Juror
from venire.ledger.comparing import differences
from venire.ledger.events import digest
from venire.papers.verdicts import Answering, Grading
from venire.prompts.frame import Frame, shown
from venire.protocols.blinding import Blinding
from venire.protocols.clerk import Clerk, Turn, strings
from venire.protocols.funds import Funds
from venire.protocols.matters import Matter
from venire.protocols.panel import ARBITER, Panel
from venire.protocols.protocol import Protocol
from venire.protocols.shield import Finding, Shield, suspicious
from venire_serving.contract import Absence, Message, Outcome, Read

Prompts = TypeVar("Prompts", bound=Frame)
Result = TypeVar("Result")


class Session:
    def __init__(self, panel: Panel, protocol: Protocol, matter: Matter, seed: int, clerk: Clerk) -> None:
        """The panel's seats must be open."""
        self.panel, self.protocol, self.matter, self.clerk, self._seed = panel, protocol, matter, clerk, seed
        self.ledger, self._stages = clerk.ledger, panel.stages_of(protocol)
        self.blinding = Blinding(f"{seed} {matter.question}")
        names = [name for juror in panel.everyone for name in (juror.config.id, juror.config.model, juror.name)]
        known = " ".join([matter.question, *(one.text for one in matter.documents)])
        self.shield = Shield(names, map(panel.lab, panel.everyone), known)
        self.failure: str | None = None
        self.funds = Funds(self)

    def open(self) -> None:
        panel, matter = self.panel, self.matter
        documents = [{"name": one.name, "sha256": digest(one.text), "text": shown(one)} for one in matter.documents]
        titles = [stage.name or self.protocol.stages[stage.kind] for stage in self._stages]
        posed = {
            "protocol": self.protocol.name, "rounds": titles, "stages": [stage.model_dump() for stage in self._stages],
            "task": matter.question, "documents": documents, "seed": str(self._seed), **panel.roll(),
            "schema": None if matter.schema is None else json.dumps(matter.schema),
            "convening": None if matter.convening is None else matter.convening.model_dump(),
            "budget": self.clerk.account.purse.max_usd, "local_only": matter.local_only,
        }  # fmt: skip
        if original := matter.rerun_of:
            posed |= {"rerun_of": original.session_id, "rerun_differs": differences(original.payload, posed)}
        self.clerk.open(posed)
        for one in matter.documents:
            self._flag(0, f"document:{one.name}", suspicious(one.text))

    def close(self) -> None:
        """The baseline is the first-round call of the dearest student, or among free ones, of the largest."""
        self.funds.release()
        size = {actor(seat): juror.cost for seat, juror in self.panel.students.items()}
        first = [event for event in self.ledger.events if event.event_type == "call_made" and event.round == 1]
        payload: dict[str, Any] = {"failed_reason": self.failure, "endpoints": self.clerk.account.record()}
        if one := max(first, key=lambda event: (event.cost_est, size[event.actor], event.actor), default=None):
            figures = {"model": one.payload["model_id"], "seconds": one.payload["seconds"]}
            figures |= one.model_dump(include={"tokens_in", "tokens_out", "cost_est"})
            payload |= {f"baseline_{name}": value for name, value in figures.items()}
        self.ledger.add("session_closed", self.ledger.events[-1].round, "system", payload)

    def juror(self, seat: int) -> Juror:
        return self.panel.seats[seat]

    def prompts(self, kind: type[Prompts]) -> Prompts:
        return kind(self.matter.question, self.matter.documents, self.shield.clean)

    def lens(self, seat: int) -> str | None:
        return self.juror(seat).config.lens

    def turn(self, round: int, seat: int) -> Turn:
        return Turn(round, actor(seat), self.juror(seat), self._stages[max(round, 1) - 1].policy)

    def record(self, kind: str, round: int, seat: int, payload: dict[str, Any]) -> None:
        self.clerk.record(kind, self.turn(round, seat), payload)

    def quorum(self, round: int, usual: int) -> int:
        return self._stages[round - 1].policy.quorum or usual

    def quorate(self, round: int, present: int, least: int = 2) -> bool:
        """Whether `least` members took part in a round, or the quorum that its stage sets. If not, no verdict."""
        if present < (needed := self.quorum(round, least)):
            seated = len(self.panel.students)
            self.failure = f"{present} of {seated} members contributed to round {round}, which needs {needed}"
        return present >= needed

    def blind(self, round: int, others: Mapping[int, Iterable[int]]) -> dict[int, dict[str, int]]:
        """For each recipient, the seats that it is shown, by label and in that order."""
        labels = {seat: self.blinding.labels(seat, round, seats) for seat, seats in others.items()}
        self.ledger.add("sheets_blinded", round, "system", {"mapping": {str(seat): to for seat, to in labels.items()}})
        return labels

    async def fill(
        self, round: int, seat: int, paper: type[Filled], messages: list[Message], *part: object
    ) -> Filled | None:
        """None if the seat is absent, which the ledger then says. `part` tells a seat's calls in one round apart."""
        filled = await self.attempt(round, seat, paper, messages, *part)
        if isinstance(filled, Absence):
            self.absent(round, seat, filled)
            return None
        return filled

    async def attempt(
        self, round: int, seat: int, paper: type[Filled], messages: list[Message], *part: object
    ) -> Filled | Absence:
        """The call is recorded. The caller must mend an absence, or pass it to `absent`."""
        turn = self.turn(round, seat)
        async with self.funds.turn(seat, lambda: turn.juror.least_to_fill(paper, messages, turn.policy)):
            filled = await self.clerk.fill(turn, paper, messages, self.blinding.seed(seat, round, *part))
        if isinstance(filled, Absence) or seat == ARBITER:
            return filled
        texts = [text for _, text in strings(filled.model_dump())]
        self.funds.written(texts)
        findings = [finding for text in texts for finding in self.shield.inspect(text)]
        self._flag(round, actor(seat), findings)
        if findings and self.panel.strict:
            return Absence("red_flag", f"the strict shield found {findings[0].kind}")
        return filled

    async def conclude(
        self, round: int, paper: type[Answering], messages: list[Message], seat: int = ARBITER
    ) -> Answering | None:
        """Has a seat write the deliberation's answer."""
        self.funds.release()
        if (verdict := await self.fill(round, seat, paper, messages)) is None:
            self.failure = f"the {'chair' if seat == ARBITER else 'seat'} was absent"
        else:
            self.record("verdict_delivered", round, seat, {"verdict": verdict.model_dump(), "capped": verdict.full()})
        return verdict

    async def grade(self, round: int, paper: type[Grading], messages: list[Message], seats: Mapping[str, int]) -> None:
        """The chair's answer and its minority report. A small chair repeats itself, which is no further dissent."""
        if verdict := await self.conclude(round, paper, messages):
            for item in dict.fromkeys(verdict.minority_report):
                self.dissent(round, item.model_dump(), seats[item.source])

    def dissent(self, round: int, item: dict[str, Any], seat: int) -> None:
        """Records a minority item, and the member that holds it."""
        source = {"source_seat": seat, "source_model": self.juror(seat).name}
        self.record("minority_recorded", round, ARBITER, {**item, **source})

    async def read(self, round: int, seat: int, reads: Sequence[Read]) -> list[Outcome]:
        """The reads are recorded and billed. The caller must pass any absence among them to `absent`."""
        return await self.clerk.read(self.turn(round, seat), reads)

    def absent(self, round: int, seat: int, absence: Absence) -> None:
        kind = "arbiter_absent" if seat == ARBITER else "student_absent"
        self.record(kind, round, seat, {"reason": absence.kind, "detail": absence.detail})

    def _flag(self, round: int, source: str, findings: list[Finding]) -> None:
        for finding in findings:
            self.ledger.add("injection_flagged", round, source, finding._asdict())


async def each(seats: Iterable[int], turn: Callable[[int], Awaitable[Result | None]]) -> dict[int, Result]:
    """What the seats that were present gave, by seat. Their calls claim money in the order given."""
    results = dict(zip(seats, await blocking.together(map(turn, seats)), strict=True))
    return {seat: result for seat in sorted(results) if (result := results[seat]) is not None}


def actor(seat: int) -> str:
    return "arbiter" if seat == ARBITER else f"student:{seat}"
