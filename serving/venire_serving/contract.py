"""What every engine takes and returns. Importing this loads no torch."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypedDict

Precision = Literal["auto", "float32", "bfloat16", "int8"]
AbsenceKind = Literal["too_long", "red_flag", "invalid", "refused", "timeout", "outage", "error"]
PASSING = ("timeout", "outage", "error")  # absences that asking again later may mend


class ModelError(Exception):
    """A model cannot be found or run. The message is one sentence for the user."""


class Message(TypedDict):
    role: str
    content: str


class Read(NamedTuple):
    """A prompt, and the replies whose probabilities are wanted.

    A last message from the assistant is the start of its reply, which each option continues.
    """

    messages: list[Message]
    options: tuple[str, ...]

    @property
    def opening(self) -> str:
        return self.messages[-1]["content"] if self.messages[-1]["role"] == "assistant" else ""


class Reading(NamedTuple):
    """Each option's probability (they sum to 1), and the mass that the model put on any option."""

    probabilities: Sequence[float]
    mass: float = 1.0
    hard: bool = False  # the model named an option and gave no probabilities

    @classmethod
    def of(cls, masses: Sequence[float]) -> "Reading | Absence":
        mass = sum(masses)
        if not 0 < mass < 1.5:
            return Absence("red_flag", f"the probabilities of the options add up to {mass:.3g}")
        return cls([part / mass for part in masses], min(mass, 1.0))

    @classmethod
    def named(cls, reply: str, options: Sequence[str]) -> "Reading | Absence":
        """A hard vote, if the reply's first line is an option and nothing more."""
        word = reply.strip().partition("\n")[0].casefold()
        for text in (word, word.strip(" *\"'`.!")):
            if any(votes := [float(option.casefold() == text) for option in options]):
                return cls(votes, hard=True)
        return Absence("invalid", f"the reply is not an option: {reply[:300]!r}")


class Absence(NamedTuple):
    """Why a read has no result."""

    kind: AbsenceKind
    detail: str


Outcome = Reading | Absence


class Engine(Protocol):
    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        """One outcome for each read, in order. Cancelling the call drops the work that remains."""
        ...
