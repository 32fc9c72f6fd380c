"""The protocols that a user can ask for, and how `council.yaml` picks one."""

from venire.config import CouncilConfig
from venire.errors import InputError, SetupError, nearest
from venire.protocols.decide import Decide
from venire.protocols.deliberate import Deliberate
from venire.protocols.protocol import Protocol
from venire.protocols.quorum import Quorum
from venire.protocols.review import CodeReview
from venire.protocols.roundtable import Roundtable
from venire.protocols.single import Single

PROTOCOLS: dict[str, type[Protocol]] = {one.name: one for one in (Quorum, Deliberate, Decide, Roundtable)}


def choose(asked: str | Protocol) -> Protocol:
    if isinstance(asked, Protocol):
        return asked
    if asked not in (known := PROTOCOLS | {Single.name: Single}):
        raise InputError(f"There is no protocol {asked!r}; {nearest(asked, known)}")
    return known[asked]()


def configured(council: CouncilConfig) -> str:
    """The protocol that is named, or the one whose stages are listed. With a name, any of its stages may be listed."""
    kinds = [stage.kind for stage in council.stages if stage.kind not in CodeReview.stages]
    named = choose(council.protocol) if council.protocol else None
    known = named.stages if named else {kind: title for one in PROTOCOLS.values() for kind, title in one.stages.items()}
    for kind in kinds:
        if kind not in known:
            raise SetupError(
                f"{named.name if named else 'Venire'} has no stage of kind {kind!r}; {nearest(kind, known)}"
            )
        if kinds.count(kind) > 1:
            raise SetupError(f"The stage {kind} is listed twice.")
    if named or not kinds:
        return (named or Quorum).name
    if name := next((name for name, one in PROTOCOLS.items() if list(one.stages) == kinds), None):
        return name
    choices = "; ".join(f"{name}: {', '.join(one.stages)}" for name, one in PROTOCOLS.items())
    raise SetupError(f"The stages {', '.join(kinds)} make no protocol; list all of one in order ({choices}).")
