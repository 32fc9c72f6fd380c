"""One deliberation under way. Every call that a protocol makes passes through here, into the ledger."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from venire import blocking
from venire.dispatch import Attempt, Juror
from venire.ledger.events import digest
from venire.ledger.writing import Ledger
from venire.papers.parsing import Paper
from venire.papers.verdicts import Answering
from venire.prompts.frame import Frame, shown
from venire.protocols.blinding import Blinding
from venire.protocols.matters import Matter
from venire.protocols.panel import ARBITER, Panel
from venire.protocols.protocol import Protocol
from venire.protocols.shield import Finding, Shield, suspicious
from venire_serving.contract import Absence, Message, Outcome, Read, Reading

GIVEN = r"(^|\.)(claim|quote|source|kind|ranking|chosen|minority|opposed)(\.\d+)?$"  # picked or copied by a seat
Filled = TypeVar("Filled", bound=Paper)
Prompts = TypeVar("Prompts", bound=Frame)
Result = TypeVar("Result")


class Session:
    def __init__(self, panel: Panel, protocol: Protocol, matter: Matter, seed: int, ledger: Ledger) -> None:
        self.panel, self.protocol, self.matter, self.ledger, self._seed = panel, protocol, matter, ledger, seed
        self.blinding = Blinding(f"{seed} {matter.question}")
        names = [name for juror in panel.everyone for name in (juror.config.id, juror.config.model, juror.name)]
        known = " ".join([matter.question, *(one.text for one in matter.documents)])
        self.shield = Shield(names, map(panel.lab, panel.everyone), known)
        self.failure: str | None = None

    def open(self) -> None:
        panel, matter = self.panel, self.matter
        documents = [{"name": one.name, "sha256": digest(one.text), "text": shown(one)} for one in matter.documents]
        self.ledger.add("task_posed", 0, "system", {
            "protocol": self.protocol.name, "rounds": list(self.protocol.stages.values()), "task": matter.question,
            "documents": documents, "schema": None if matter.schema is None else json.dumps(matter.schema),
            "seed": str(self._seed), **panel.roll(),
        })  # fmt: skip
        for one in matter.documents:
            self._flag(0, f"document:{one.name}", suspicious(one.text))

    def close(self) -> None:
        """The baseline is the first-round call of the dearest student, or among free ones, of the largest."""
        size = {actor(seat): juror.cost for seat, juror in self.panel.students.items()}
        first = [event for event in self.ledger.events if event.event_type == "call_made" and event.round == 1]
        payload: dict[str, Any] = {"failed_reason": self.failure}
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

    def record(self, kind: str, round: int, seat: int, payload: dict[str, Any], **bill: Any) -> None:
        who = {"seat": None if seat == ARBITER else seat, "model_id": self.juror(seat).name}
        self.ledger.add(kind, round, actor(seat), {**who, **payload}, **bill)

    def quorate(self, round: int, present: int, least: int) -> bool:
        """Whether enough members took part in a round. If not, there is no verdict."""
        if present < least:
            seated = len(self.panel.students)
            self.failure = f"{present} of {seated} members contributed to round {round}, which needs {least}"
        return present >= least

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
        seed, record = self.blinding.seed(seat, round, *part), partial(self._called, round, seat)
        filled = await self.juror(seat).fill(paper, messages, seed, record)
        if isinstance(filled, Absence) or seat == ARBITER:
            return filled
        findings = [finding for _, text in _strings(filled.model_dump()) for finding in self.shield.inspect(text)]
        self._flag(round, actor(seat), findings)
        if findings and self.panel.strict:
            return Absence("red_flag", f"the strict shield found {findings[0].kind}")
        return filled

    async def conclude(
        self, round: int, paper: type[Answering], messages: list[Message], seat: int = ARBITER
    ) -> Answering | None:
        """Has a seat write the deliberation's answer."""
        if (verdict := await self.fill(round, seat, paper, messages)) is None:
            self.failure = f"the {'chair' if seat == ARBITER else 'seat'} was absent"
        else:
            self.record("verdict_delivered", round, seat, {"verdict": verdict.model_dump(), "capped": verdict.full()})
        return verdict

    def dissent(self, round: int, item: dict[str, Any], seat: int) -> None:
        """Records a minority item, and the member that holds it."""
        source = {"source_seat": seat, "source_model": self.juror(seat).name}
        self.record("minority_recorded", round, ARBITER, {**item, **source})

    async def read(self, round: int, seat: int, reads: Sequence[Read]) -> list[Outcome]:
        """The reads are recorded and billed. The caller must pass any absence among them to `absent`."""
        juror = self.juror(seat)
        outcomes = await juror.read(reads)
        readings = [outcome for outcome in outcomes if isinstance(outcome, Reading)]
        made = [{**read._asdict(), **outcome._asdict()} for read, outcome in zip(reads, outcomes, strict=True)]
        tokens = sum(reading.tokens_in for reading in readings)
        bill = {"tokens_in": tokens, "cost_est": juror.config.price(tokens, len(readings))}
        self.record("reads_made", round, seat, {"reads": len(reads), "each": made}, **bill)
        return outcomes

    def _called(self, round: int, seat: int, attempt: Attempt) -> None:
        payload: dict[str, Any] = {"messages": attempt.write.messages}
        if attempt.problem:
            payload |= {"reason": attempt.problem.kind, "detail": attempt.problem.detail}
        if (writing := attempt.writing) is None:
            self.record("call_failed", round, seat, payload)
            return
        payload |= {"raw": writing.text, "thinking": writing.thinking, "seconds": writing.seconds}
        if attempt.paper and writing.capped is not None:
            fields, capped = dict(_strings(attempt.paper.model_dump())), {text.strip() for text in writing.capped}
            payload["fields"] = len(fields)
            payload["capped"] = [{"field": field, "text": text} for field, text in fields.items() if text in capped]
            payload["capped"] += [{"field": "answer", "text": text} for text in capped - set(fields.values())]
        used = writing.tokens_in, writing.tokens_out
        bill = {"tokens_in": used[0], "tokens_out": used[1], "cost_est": self.juror(seat).config.price(*used)}
        self.record("attempt_discarded" if attempt.problem else "call_made", round, seat, payload, **bill)

    def absent(self, round: int, seat: int, absence: Absence) -> None:
        kind = "arbiter_absent" if seat == ARBITER else "student_absent"
        self.record(kind, round, seat, {"reason": absence.kind, "detail": absence.detail})

    def _flag(self, round: int, source: str, findings: list[Finding]) -> None:
        for finding in findings:
            self.ledger.add("injection_flagged", round, source, finding._asdict())


async def each(seats: Iterable[int], turn: Callable[[int], Awaitable[Result | None]]) -> dict[int, Result]:
    """What the seats that were present gave."""
    results = zip(seats, await blocking.together(map(turn, seats)), strict=True)
    return {seat: result for seat, result in results if result is not None}


def actor(seat: int) -> str:
    return "arbiter" if seat == ARBITER else f"student:{seat}"


def _strings(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The strings that a seat composed, by their paths."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _strings(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, str) and not re.search(GIVEN, path):
        yield path, value
