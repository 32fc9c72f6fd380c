"""Rebuilds a deliberation from its events, and from nothing else."""

from collections.abc import Callable
from pathlib import Path

from venire.errors import InputError
from venire.ledger import reading
from venire.ledger.deliberation import (
    Absent,
    Baseline,
    Capped,
    Comparison,
    Deliberation,
    Diff,
    Dissent,
    Flag,
    Objection,
    Sheet,
    Student,
    Usage,
)
from venire.ledger.events import Event


def replay(ledger: Path | str) -> Deliberation:
    """Takes a ledger's id or path. An altered file raises `InputError`; one that is cut short is not `complete`."""
    path = reading.find(ledger)
    return rebuild(reading.read(path), path)


def rebuild(record: reading.Record, path: Path) -> Deliberation:
    event = record.events[0]
    try:
        run = _posed(event)
        for event in record.events[1:]:
            _bill(run, event)
            _note_caps(run, event)
            STEPS.get(event.event_type, lambda run, event: None)(run, event)
        run.seconds, run.chained, run.ledger = event.ts - record.events[0].ts, record.chained, str(path)
        return Deliberation.model_validate(dict(run))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} was altered or damaged: a {event.event_type} event lacks what it needs.") from error


def _posed(event: Event) -> Deliberation:
    given = event.payload
    run = Deliberation(
        id=event.session_id, question=given["task"], students=given["students"], arbiter=given["arbiter"],
        documents=[document["name"] for document in given.get("documents", ())],
        single_lab=given.get("single_lab", False), skeptic_seat=given.get("skeptic_seat"),
        unpriced_seats=given.get("unpriced_seats", []),
    )  # fmt: skip
    run.arbiter_shares_lab = (run.arbiter.lab or run.arbiter.provider) in {s.lab or s.provider for s in run.students}
    return run


def _student(run: Deliberation, seat: object) -> Student:
    return {student.seat: student for student in run.students}[int(str(seat).removeprefix("student:"))]


def _model(run: Deliberation, event: Event) -> str:
    if event.actor.startswith("student:"):
        return _student(run, event.actor).model_id
    return run.arbiter.model_id if event.actor == "arbiter" else str(event.payload.get("model_id", event.actor))


def _bill(run: Deliberation, event: Event) -> None:
    """Venire bills a call on an event of its own, and Quorum on the first event that the call led to."""
    kind = event.event_type
    if kind in ("call_made", "call_failed", "attempt_discarded", "positions_read") or event.tokens_in or event.cost_est:
        usage = run.usage.setdefault(_model(run, event), Usage())
        usage.calls += kind not in ("positions_read", "probe_result")
        usage.invalid_calls += kind in ("attempt_discarded", "student_absent", "arbiter_absent")
        usage.provider_errors += kind == "call_failed"
        usage.reads += int(event.payload.get("reads", 0))
        usage.tokens_in += event.tokens_in
        usage.tokens_out += event.tokens_out
        usage.seconds += float(event.payload.get("seconds", 0))
        usage.cost += event.cost_est


def _note_caps(run: Deliberation, event: Event) -> None:
    run.fields += int(event.payload.get("fields", 0))
    run.long_claims += len(event.payload.get("claims_of_several_sentences", ()))
    run.capped += [Capped(round=event.round, actor=event.actor, **one) for one in event.payload.get("capped", ())]


def _submitted(run: Deliberation, event: Event) -> None:
    _student(run, event.payload["seat"]).opening = Sheet(**event.payload["sheet"])


def _objected(run: Deliberation, event: Event) -> None:
    objection = Objection(**event.payload)
    sheet = _student(run, objection.target_seat).opening
    if not _student(run, objection.critic_seat) or not sheet or objection.claim_n not in [c.n for c in sheet.claims]:
        raise LookupError
    run.objections.append(objection)


def _revised(run: Deliberation, event: Event) -> None:
    student, diff = _student(run, event.payload["seat"]), Diff(**event.payload["diff"])
    student.revised, student.diff = Sheet(**event.payload["sheet"]), diff
    cited = event.payload.get("because", ())
    dropped, edited = {claim.n for claim in diff.claims_dropped}, {edit.before.n for edit in diff.claims_edited}
    for one in (objection for objection in run.objections if objection.target_seat == student.seat):
        one.fate = "withdrawn" if one.claim_n in dropped else "reworded" if one.claim_n in edited else "kept"
        one.cited = any(
            (why["critic_seat"], why["claim_n"], why.get("argument", one.argument))
            == (one.critic_seat, one.claim_n, one.argument)
            for why in cited
        )


def _graded(run: Deliberation, event: Event) -> None:
    verdict = event.payload["verdict"]
    run.answer, run.confidence_note = verdict["final_answer"], verdict["confidence_note"]


def _absent(run: Deliberation, event: Event) -> None:
    reason, detail = event.payload.get("reason", ""), event.payload.get("detail", "")
    run.absences.append(
        Absent(round=event.round, actor=event.actor, model_id=_model(run, event), reason=reason, detail=detail)
    )


def _compared(run: Deliberation, event: Event) -> None:
    run.reader, run.comparisons = _model(run, event), [Comparison(**pair) for pair in event.payload["pairs"]]


def _closed(run: Deliberation, event: Event) -> None:
    given = event.payload
    run.complete, run.failed_reason = True, given.get("failed_reason")
    run.unpriced_seats = given.get("unpriced_seats", run.unpriced_seats)
    run.skeptic_seat = given.get("skeptic_seat", run.skeptic_seat)
    baseline = {key.removeprefix("baseline_"): value for key, value in given.items() if key.startswith("baseline_")}
    run.baseline = Baseline(**baseline) if baseline.get("model") else None


STEPS: dict[str, Callable[[Deliberation, Event], None]] = {
    "sheet_submitted": _submitted,
    "objection_raised": _objected,
    "sheet_revised": _revised,
    "verdict_delivered": _graded,
    "minority_recorded": lambda run, event: run.dissent.append(Dissent(**event.payload)),
    "injection_flagged": lambda run, e: run.flags.append(Flag(**{**e.payload, "round": e.round, "actor": e.actor})),
    "student_absent": _absent,
    "arbiter_absent": _absent,
    "positions_read": _compared,
    "session_closed": _closed,
}
