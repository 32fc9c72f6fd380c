"""Who sits in a deliberation, and in which part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from venire.config import CouncilConfig, SeatConfig, Stage
from venire.dispatch import Juror, seat_all
from venire.errors import SetupError, nearest
from venire.ledger.parts import model_key
from venire.protocols.protocol import Protocol

MOST_MEMBERS = 10
MOST_DIMENSIONS, RUBRIC = 10, ("accuracy", "insight", "completeness")
SETTINGS = {"max_tokens", "thinking_tokens", "constrain", "context_tokens", "timeout_s"}  # that a rerun keeps
OPENING, CONCLUDING = ("answer", "sheets", "generate", "propose"), ("grade", "synthesize", "recommend")  # stages' kinds
ARBITER = 0  # the chair's seat number


@dataclass(frozen=True)
class Panel:
    students: dict[int, Juror]  # the members, by seat number from 1
    arbiter: Juror | None  # the chair; it is one of the students if it has the same id, url and lens
    reader: Juror | None = None
    skeptic: int | None = None
    strict: bool = False
    stages: tuple[Stage, ...] = ()
    rubric: tuple[str, ...] = RUBRIC
    held_back: tuple[str, ...] = ()  # the members that are for escalation only

    @classmethod
    def of(cls, council: CouncilConfig) -> "Panel":
        """Whoever sits sees the whole question, so a seat that is for escalation only does not sit."""
        members, chair = [seat for seat in council.members if not seat.escalation_only], council.chairman
        held_back = tuple(seat.name or seat.id for seat in council.members if seat.escalation_only)
        if chair and chair.escalation_only:
            raise SetupError(f"The chairman {chair.id} is escalation_only, but a chair sees every question.")
        if held_back and not members:
            raise SetupError("Every member is escalation_only, and such a seat does not sit in a deliberation.")
        if not 1 <= len(members) <= MOST_MEMBERS:
            raise SetupError(f"A council has 1 to {MOST_MEMBERS} members, and this one has {len(members)}.")
        same = [at for at, member in enumerate(members) if chair and _voice(member) == _voice(chair)]
        jurors = seat_all([*members, *([chair] if chair and not same else [])], council.egress)
        students, arbiter = jurors[: len(members)], jurors[same[0] if same else -1] if chair else None
        skeptic = _named(council.skeptic, students, "skeptic")
        return cls(
            dict(enumerate(students, 1)), arbiter, _named(council.reader, jurors, "reader"),
            students.index(skeptic) + 1 if skeptic else None, council.shield == "strict",
            council.stages, _checked(council.rubric) or RUBRIC, held_back,
        )  # fmt: skip

    def sitting(self, protocol: Protocol) -> "Panel":
        """Those who sit under a protocol, if it can be held with them."""
        if len(self.students) < protocol.least_members:
            raise SetupError(
                f"Under {protocol.name} a council has {protocol.least_members} to {MOST_MEMBERS} members, and this "
                f"one has {len(self.students)}{', as escalation_only seats do not sit' * bool(self.held_back)}."
            )
        self._check_quorums(protocol)
        if not protocol.chaired:
            return replace(self, arbiter=None, reader=None)
        if self.arbiter is None:
            raise SetupError("The council has no chairman; name one in council.yaml, or with --chair.")
        if self.chairs_own and not protocol.chair_may_be_member:
            raise SetupError(
                f"The chairman {self.arbiter.config.id} is also a member, and under {protocol.name} would grade its "
                "own work; choose another."
            )
        return self

    def alone(self) -> "Panel":
        """The one seat that answers in place of a council, under its stage's policy: the only member, or the chair."""
        chair = self.arbiter if len(self.students) > 1 else None
        own = [stage.policy for stage in self.stages if stage.kind in (CONCLUDING if chair else OPENING)]
        stages = tuple(Stage(kind="answer", policy=policy.model_copy(update={"quorum": None})) for policy in own[:1])
        return Panel({1: chair or self.students[1]}, None, strict=self.strict, stages=stages, held_back=self.held_back)

    def stages_of(self, protocol: Protocol) -> list[Stage]:
        """One for each round. A configured stage applies to any protocol that has its kind."""
        configured = {stage.kind: stage for stage in self.stages}
        return [configured.get(kind) or Stage(kind=kind) for kind in protocol.stages]

    def _check_quorums(self, protocol: Protocol) -> None:
        for round, stage in enumerate(self.stages_of(protocol), 1):
            least, most = protocol.least_quorum if round == 1 else 1, len(self.students)
            if stage.policy.quorum and round > protocol.member_rounds:
                raise SetupError(f"The stage {stage.kind} is the chair's alone, so it takes no quorum.")
            if stage.policy.quorum and not least <= stage.policy.quorum <= most:
                raise SetupError(
                    f"The quorum of the stage {stage.kind} is {stage.policy.quorum}, and with these members it must be "
                    f"from {least} to {most}."
                )

    @property
    def seats(self) -> dict[int, Juror]:
        return self.students | ({ARBITER: self.arbiter} if self.arbiter else {})

    @property
    def everyone(self) -> list[Juror]:
        return list(dict.fromkeys(self.seats.values()))

    @property
    def chairs_own(self) -> list[int]:
        """The members that are the chair's own model."""
        chair = self.arbiter and model_of(self.arbiter.config)
        return [seat for seat, juror in self.students.items() if model_of(juror.config) == chair]

    def roll(self) -> dict[str, Any]:
        """Who sat, for the record."""
        labs = sorted(set(map(self.lab, self.students.values())))
        return {
            "students": [{"seat": seat, **self._seated(juror)} for seat, juror in self.students.items()],
            "arbiter": self.arbiter and self._seated(self.arbiter), "chairs_own": self.chairs_own, "labs": labs,
            "single_lab": len(labs) == 1 < len(self.students), "skeptic_seat": self.skeptic,
            "strict_shield": self.strict, "reader": self.reader and self.reader.config.id, "rubric": list(self.rubric),
            "held_back": list(self.held_back), "unpriced_seats": [j.name for j in self.everyone if j.unpriced],
        }  # fmt: skip

    def _seated(self, juror: Juror) -> dict[str, Any]:
        return {**self.describe(juror), "settings": juror.config.model_dump(include=SETTINGS)}

    def lab(self, juror: Juror) -> str:
        return lab(juror, self.everyone)

    def describe(self, juror: Juror) -> dict[str, Any]:
        config, facts = juror.config, juror.facts
        return {
            "model_id": juror.name, "provider": config.provider, "lab": self.lab(juror), "id": config.id,
            "lens": config.lens, "url": config.url, "endpoint": juror.endpoint,
            "outside": juror.outside, "fake": juror.fake,
            "billions": facts.cost if config.provider in ("local", "fleet") else None,
            "revision": facts.revision, "precision": facts.precision, "temperature": config.temperature,
        }  # fmt: skip


def lab(juror: Juror, everyone: Sequence[Juror]) -> str:
    """As declared for this seat or for another model of its publisher; else the publisher, or the family."""
    publisher = _publisher(juror.config)
    declared = (one.config.lab for one in (juror, *everyone) if _publisher(one.config) == publisher)
    return next(filter(None, declared), publisher)


def _checked(rubric: tuple[str, ...]) -> tuple[str, ...]:
    if len(rubric) > MOST_DIMENSIONS or len(set(rubric)) < len(rubric):
        raise SetupError(f"A rubric has up to {MOST_DIMENSIONS} dimensions, and none of them twice.")
    if (odd := next((name for name in rubric if not re.fullmatch(r"\w.{0,59}", name)), None)) is not None:
        raise SetupError(f"A rubric's dimension is a word or phrase of up to 60 characters, unlike {odd[:70]!r}.")
    return rubric


def _voice(config: SeatConfig) -> tuple[str | None, ...]:
    return config.id, config.url, config.lens


def model_of(config: SeatConfig) -> str:
    return model_key(config.model)


def _family(config: SeatConfig) -> str:
    """The letters that a name starts with, such as "qwen" or "gpt"."""
    return re.split(r"(?<=[^\W\d_])[\W\d_]", model_of(config))[0]


def _publisher(config: SeatConfig) -> str:
    owner, _, name = config.model.partition("/")
    return owner if name and "/" not in name and owner not in ("", ".", "..", "~") else _family(config)


def _named(name: str | None, jurors: list[Juror], part: str) -> Juror | None:
    known = {
        key: juror for juror in reversed(jurors) for key in (juror.config.id, juror.config.name, juror.name) if key
    }
    if name is not None and name not in known:
        raise SetupError(f"The {part} {name!r} does not sit on this council; {nearest(name, known)}")
    return known.get(name or "")
