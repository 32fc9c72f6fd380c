"""Finds the seat that judges an evaluation, or guesses in a probe. It must have taken no part."""

from collections.abc import Iterable, Sequence

from venire.config import CouncilConfig, SeatConfig, SeatLike
from venire.dispatch import Juror, seat_all
from venire.errors import SetupError
from venire.ledger.parts import Sitter
from venire.protocols.panel import model_of
from venire.protocols.shield import Shield


def outsider(seat: SeatLike, part: str, council: CouncilConfig, took_part: Iterable[SeatConfig]) -> Juror:
    (config,) = council.seats([seat])
    if model_of(config) in map(model_of, took_part):
        raise SetupError(f"The {part} {config.id} sits on the council, and might know its own work; choose another.")
    return seat_all([config], council.egress)[0]


def unnamed(text: str, sitters: Sequence[Sitter], known: Iterable[str]) -> str:
    """As the shield would show it to a peer. `known` holds the texts that every seat was given."""
    names = [name for one in sitters for name in (one.model_id, one.id, (one.id or "").partition(":")[2]) if name]
    return Shield(names, (one.lab for one in sitters if one.lab), " ".join(known)).clean(text)
