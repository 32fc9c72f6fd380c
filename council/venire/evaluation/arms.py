"""The ways of answering that an evaluation compares."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from venire.config import Stage
from venire.dispatch import Juror
from venire.errors import InputError, SetupError, nearest
from venire.protocols.catalogue import PROTOCOLS
from venire.protocols.hearing import Hearing
from venire.protocols.protocol import Protocol
from venire.protocols.self_critique import SelfCritique
from venire.protocols.single import Single

COUNCIL, CHAIR = "council", "chair alone"
KINDS = ("members", "self-critique", "without")


class Arm(NamedTuple):
    name: str
    kind: str
    hearing: Hearing


def arms(council: Hearing, against: Sequence[str] | None) -> list[Arm]:
    """The chair alone is always among them: every cost is a multiple of its cost."""
    panel, own = council.panel, council.protocol.name
    if panel.arbiter is None or len(panel.students) < 2:
        raise SetupError("An evaluation needs a council of two or more members and a chair.")
    other = "deliberate" if own == "quorum" else "quorum"
    usual = [*KINDS, *([] if panel.chairs_own and other == "quorum" else [other])]
    found = [Arm(COUNCIL, COUNCIL, council), Arm(CHAIR, "chair", _alone(council, panel.arbiter, Single()))]
    for kind in dict.fromkeys(usual if against is None else against):
        found += _arms_of(kind, council, panel.arbiter)
    return found


def _arms_of(kind: str, council: Hearing, chair: Juror) -> Iterator[Arm]:
    members, others = council.panel.students, [name for name in PROTOCOLS if name != council.protocol.name]
    if kind == "members":
        yield from (Arm(f"member {at} alone", kind, _alone(council, one, Single())) for at, one in members.items())
    elif kind == "self-critique":
        yield Arm("chair criticising itself", kind, _alone(council, chair, SelfCritique()))
    elif kind == "without":
        yield from (_without(council, seat) for seat in members)
    elif kind in others:
        protocol = PROTOCOLS[kind]()
        yield Arm(f"under {kind}", kind, replace(council, panel=council.panel.sitting(protocol), protocol=protocol))
    elif kind != "chair":
        raise InputError(f"The council cannot be set against {kind!r}; {nearest(kind, ['chair', *KINDS, *others])}")


def _alone(council: Hearing, juror: Juror, protocol: Protocol) -> Hearing:
    return replace(council, panel=replace(council.panel.alone(), students={1: juror}), protocol=protocol)


def _without(council: Hearing, seat: int) -> Arm:
    """A member that is left on its own has nobody to deliberate with, and answers alone."""
    panel, name = council.panel, f"without member {seat}"
    left = [at for at in panel.students if at != seat]
    if len(left) == 1:
        return Arm(f"{name} ({left[0]} alone)", "without", _alone(council, panel.students[left[0]], Single()))
    fewer = replace(
        panel, students={number: panel.students[at] for number, at in enumerate(left, 1)},
        skeptic=left.index(panel.skeptic) + 1 if panel.skeptic in left else None,
        reader=None if panel.reader is panel.students[seat] else panel.reader,
        stages=tuple(_within(stage, len(left)) for stage in panel.stages),
    )  # fmt: skip
    return Arm(name, "without", replace(council, panel=fewer))


def _within(stage: Stage, members: int) -> Stage:
    quorum = stage.policy.quorum and min(stage.policy.quorum, members)
    return stage.model_copy(update={"policy": stage.policy.model_copy(update={"quorum": quorum})})
