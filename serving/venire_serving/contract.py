"""What every engine takes and returns. Importing this loads no torch."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

Precision = Literal["auto", "float32", "bfloat16", "int16", "int8"]
AbsenceKind = Literal[
    "too_long", "red_flag", "invalid", "truncated", "refused", "timeout", "outage", "no_money", "error"
]
PASSING = ("timeout", "outage", "no_money", "error")  # absences that asking again later may mend
Schema = Mapping[str, Any]
Logprob = list[tuple[list[int], float]]  # a written token's bytes and log-probability, and then the likeliest tokens'
Stream = Callable[[int, str], None]  # is told which write grew, and by what text


class ModelError(Exception):
    """A model cannot be found or run. The message is one sentence for the user."""


class Lane(NamedTuple):
    """Whose work a call is, and whether anyone waits for it. Tenants share no cached prefix."""

    tenant: str = ""
    bulk: bool = False


ALONE = Lane()


class Message(TypedDict):
    role: str
    content: str


class Read(NamedTuple):
    """A prompt, and the replies whose probabilities are wanted.

    A last message from the assistant is the start of its reply, which each option continues.
    """

    messages: list[Message]
    options: tuple[str, ...]
    max_tokens: int = 24  # for a model that has to write its answer

    @property
    def opening(self) -> str:
        return self.messages[-1]["content"] if self.messages[-1]["role"] == "assistant" else ""


class Reading(NamedTuple):
    """Each option's probability (they sum to 1), and the mass that the model put on any option."""

    probabilities: Sequence[float]
    mass: float = 1.0
    hard: bool = False  # the model named an option and gave no probabilities
    tokens_in: int = 0
    tokens_out: int = 0
    seconds: float = 0  # an engine's time, shared out as for a `Writing`
    charged: float = 0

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


class Sampling(NamedTuple):
    max_tokens: int = 4096  # of the reply; less is used where the context holds less
    temperature: float = 0.0
    top_p: float = 1.0
    seed: int | None = None
    thinking_tokens: int = 0  # for a model that thinks, before and beside `max_tokens`
    echo_penalty: float = 0.0  # off the logit of a token with which a string would open as an earlier one did
    stop: Sequence[str] = ()  # the reply ends before the first of these
    logprobs: int | None = None  # how many of the likeliest tokens to list beside each; they are the model's, unmasked


class Write(NamedTuple):
    """A prompt, and the JSON Schema, if any, that the reply must meet."""

    messages: list[Message]
    schema: Schema | None = None
    sampling: Sampling = Sampling()


class Writing(NamedTuple):
    text: str
    ending: Literal["stop", "length"] = "stop"
    tokens_in: int = 0
    tokens_out: int = 0  # thinking included
    seconds: float = 0  # an engine's time, shared out among the calls that it ran together
    capped: tuple[str, ...] | None = None  # the strings of the reply that ran into their cap, if the seat can tell
    thinking: str = ""
    logprobs: Sequence[Logprob] = ()
    charged: float = 0  # US dollars, where a provider says what it took


class Absence(NamedTuple):
    """Why a read or a write has no result."""

    kind: AbsenceKind
    detail: str


Outcome = Reading | Absence
Written = Writing | Absence


class Engine(Protocol):
    async def read(self, reads: Sequence[Read], lane: Lane = ALONE) -> list[Outcome]:
        """One outcome for each read, in order. Cancelling the call drops the work that remains."""
        ...

    async def write(self, writes: Sequence[Write], stream: Stream | None = None, lane: Lane = ALONE) -> list[Written]:
        """The same for writes. `stream` is called on the caller's event loop, with whole characters."""
        ...
