"""Who sits in a deliberation, and in which part."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from venire.config import CouncilConfig, SeatConfig
from venire.dispatch import Juror, seat_all
from venire.errors import SetupError, nearest

MOST_MEMBERS = 10


@dataclass(frozen=True)
class Panel:
    """It cannot be made with an arbiter that also debates."""

    students: dict[int, Juror]  # by seat number, from 1
    arbiter: Juror
    reader: Juror | None = None
    skeptic: int | None = None
    strict: bool = False

    def __post_init__(self) -> None:
        _check([juror.config for juror in self.students.values()], self.arbiter.config)

    @classmethod
    def of(cls, council: CouncilConfig, members: Sequence[SeatConfig], chair: SeatConfig | None) -> "Panel":
        if chair is None:
            raise SetupError(f"The council {council.name!r} has no chairman; name one there, or with --chair.")
        _check(members, chair)
        *students, arbiter = seat_all([*members, chair], council.egress)
        skeptic = _named(council.skeptic, students, "skeptic")
        return cls(
            dict(enumerate(students, 1)), arbiter, _named(council.reader, [*students, arbiter], "reader"),
            students.index(skeptic) + 1 if skeptic else None, council.shield == "strict",
        )  # fmt: skip

    @property
    def everyone(self) -> list[Juror]:
        return [*self.students.values(), self.arbiter]

    def lab(self, juror: Juror) -> str:
        """As declared for this seat or for another model of its publisher; else the publisher, or the family."""
        publisher = _publisher(juror.config)
        declared = (one.config.lab for one in (juror, *self.everyone) if _publisher(one.config) == publisher)
        return next(filter(None, declared), publisher)

    def describe(self, juror: Juror) -> dict[str, Any]:
        config, facts = juror.config, juror.facts
        return {
            "model_id": juror.name, "provider": config.provider, "lab": self.lab(juror), "id": config.id,
            "lens": config.lens, "url": config.url, "outside": juror.outside, "fake": juror.fake,
            "billions": facts.cost if config.provider in ("local", "fleet") else None,
            "revision": facts.revision, "precision": facts.precision, "temperature": config.temperature,
        }  # fmt: skip


def _check(members: Sequence[SeatConfig], chair: SeatConfig) -> None:
    if not 2 <= len(members) <= MOST_MEMBERS:
        raise SetupError(f"A council has 2 to {MOST_MEMBERS} members, and this one has {len(members)}.")
    if _model(chair) in map(_model, members):
        raise SetupError(f"The chairman {chair.id} is also a member, and would grade its own work; choose another.")


def _model(config: SeatConfig) -> str:
    """One model is the same under another lens, provider or folder."""
    return config.model.rstrip("/").rpartition("/")[2].casefold()


def _family(config: SeatConfig) -> str:
    """The letters that a name starts with, such as "qwen" or "gpt"."""
    return re.split(r"(?<=[^\W\d_])[\W\d_]", _model(config))[0]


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
