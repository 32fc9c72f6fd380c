"""One deliberation under way. Every call that a protocol makes passes through here, into the ledger."""

from collections.abc import Iterator
from functools import partial
from typing import Any, TypeVar

from venire.dispatch import Attempt, Juror
from venire.ledger.events import digest
from venire.ledger.writing import Ledger
from venire.papers.parsing import Paper
from venire.prompts.quorum import Prompts, document
from venire.protocols.blinding import Blinding
from venire.protocols.matters import Matter
from venire.protocols.panel import Panel
from venire.protocols.shield import Finding, Shield, suspicious
from venire_serving.contract import Absence, Message

ARBITER = 0  # its seat number
Filled = TypeVar("Filled", bound=Paper)


class Session:
    def __init__(self, panel: Panel, matter: Matter, seed: int, ledger: Ledger) -> None:
        self.panel, self.matter, self.ledger, self._seed = panel, matter, ledger, seed
        self.blinding = Blinding(f"{seed} {matter.question}")
        names = [name for juror in panel.everyone for name in (juror.config.id, juror.config.model, juror.name)]
        known = " ".join([matter.question, *(one.text for one in matter.documents)])
        self.shield = Shield(names, map(panel.lab, panel.everyone), known)
        self.prompts = Prompts(matter.question, matter.documents, self.shield.clean)
        self.failure: str | None = None

    def open(self, protocol: str) -> None:
        panel, matter = self.panel, self.matter
        labs = sorted(set(map(panel.lab, panel.students.values())))
        documents = [{"name": one.name, "sha256": digest(one.text), "shown": document(one)} for one in matter.documents]
        self.ledger.add("task_posed", 0, "system", {
            "protocol": protocol, "task": matter.question, "documents": documents, "seed": str(self._seed),
            "students": [{"seat": seat, **panel.describe(juror)} for seat, juror in panel.students.items()],
            "arbiter": panel.describe(panel.arbiter), "labs": labs, "single_lab": len(labs) == 1,
            "skeptic_seat": panel.skeptic, "strict_shield": panel.strict,
            "unpriced_seats": [j.name for j in panel.everyone if j.outside and j.config.usd_per_m_input is None],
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
        return self.panel.arbiter if seat == ARBITER else self.panel.students[seat]

    def lens(self, seat: int) -> str | None:
        return self.juror(seat).config.lens

    def record(self, kind: str, round: int, seat: int, payload: dict[str, Any], **bill: Any) -> None:
        who = {"seat": None if seat == ARBITER else seat, "model_id": self.juror(seat).name}
        self.ledger.add(kind, round, actor(seat), {**who, **payload}, **bill)

    async def fill(self, round: int, seat: int, paper: type[Filled], messages: list[Message]) -> Filled | None:
        """None if the seat is absent from this round, which the ledger then says."""
        seed, record = self.blinding.seed(seat, round), partial(self._called, round, seat)
        filled = await self.juror(seat).fill(paper, messages, seed, record)
        if isinstance(filled, Absence):
            self._absent(round, seat, filled)
            return None
        texts = [] if seat == ARBITER else [text for _, text in _strings(filled.model_dump())]
        findings = [finding for text in texts for finding in self.shield.inspect(text)]
        self._flag(round, actor(seat), findings)
        if findings and self.panel.strict:
            self._absent(round, seat, Absence("red_flag", f"the strict shield found {findings[0].kind}"))
            return None
        return filled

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

    def _absent(self, round: int, seat: int, absence: Absence) -> None:
        kind = "arbiter_absent" if seat == ARBITER else "student_absent"
        self.record(kind, round, seat, {"reason": absence.kind, "detail": absence.detail})

    def _flag(self, round: int, source: str, findings: list[Finding]) -> None:
        for finding in findings:
            self.ledger.add("injection_flagged", round, source, finding._asdict())


def actor(seat: int) -> str:
    return "arbiter" if seat == ARBITER else f"student:{seat}"


def _strings(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The strings that a seat composed, by their paths."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from _strings(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, str) and not path.endswith((".claim", ".source", ".kind")):
        yield path, value
