"""Rebuilds a deliberation from its events, and from nothing else."""

from pathlib import Path

from venire.errors import InputError
from venire.ledger import reading
from venire.ledger.contest import Contest
from venire.ledger.debate import Debate
from venire.ledger.decision import Decision
from venire.ledger.deliberation import Deliberation
from venire.ledger.review import Review

# The protocols that record more than every deliberation has.
RECORDS: dict[str, type[Deliberation]] = {
    "quorum": Debate,
    "review": Review,
    "gate": Decision,
    **dict.fromkeys(("deliberate", "decide", "roundtable"), Contest),
}


def replay(ledger: Path | str) -> Deliberation:
    """Takes a ledger's id or path. An altered file raises `InputError`; one that is cut short is not `complete`."""
    path = reading.find(ledger)
    return rebuild(reading.read(path), path)


def rebuild(record: reading.Record, path: Path) -> Deliberation:
    event = record.events[0]
    try:
        run = RECORDS.get(event.payload.get("protocol", "quorum"), Deliberation).posed(event)
        for event in record.events:
            run.absorb(event)
        run.seconds, run.chained, run.ledger = event.ts - record.events[0].ts, record.chained, str(path)
        return run.model_validate(dict(run))
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{path} was altered or damaged: a {event.event_type} event lacks what it needs.") from error
