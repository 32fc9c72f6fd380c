"""Measures how far positions disagree by having a seat read each pair. It runs last, and no round uses it."""

from contextlib import suppress
from itertools import combinations

from venire.errors import SetupError
from venire.papers.quorum import Sheet
from venire.protocols.session import Session
from venire_serving.contract import Reading


async def measure(session: Session, sheets: dict[int, Sheet], revised: dict[int, Sheet]) -> None:
    """Each pair is read in both orders. By default the reader is the largest student, so the arbiter has one call."""
    final = {**sheets, **revised}
    pairs = [
        (stage, (one, other), (held[one].position, held[other].position))
        for stage, held in (("opening", sheets), ("final", final))
        for one, other in combinations(sheets, 2)
    ]
    pairs += [("own", (seat, seat), (sheets[seat].position, sheet.position)) for seat, sheet in revised.items()]
    texts = list({order: None for *_, both in pairs for order in (both, both[::-1]) if both[0] != both[1]})
    students = [session.juror(seat) for seat in sheets]
    reader = session.panel.reader or max(students, key=lambda juror: (not juror.outside, juror.cost))
    readings: dict[tuple[str, str], Reading] = {}
    with suppress(SetupError):  # a reader that has gone leaves the pairs unmeasured, and the verdict standing
        outcomes = await reader.read([session.prompts.same_conclusion(*both) for both in texts])
        readings = {both: one for both, one in zip(texts, outcomes, strict=True) if isinstance(one, Reading)}
    found = [{"stage": stage, "seats": seats, "disagreement": _apart(both, readings)} for stage, seats, both in pairs]
    tokens = sum(reading.tokens_in for reading in readings.values())
    session.ledger.add(
        "positions_read", 4, "reader", {"model_id": reader.name, "reads": len(texts), "pairs": found},
        tokens_in=tokens, cost_est=reader.config.price(tokens, len(readings)),
    )  # fmt: skip


def _apart(both: tuple[str, str], readings: dict[tuple[str, str], Reading]) -> float | None:
    if both[0] == both[1]:
        return 0.0
    orders = [readings[order].probabilities[1] for order in (both, both[::-1]) if order in readings]
    return round(sum(orders) / 2, 4) if len(orders) == 2 else None
