"""What the seats that take one request at a time have in common."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

import orjson

from venire.blocking import together
from venire.budget import Request
from venire.seats import Failure
from venire.seats.connection import Result, or_absent
from venire_serving.contract import Absence, Outcome, Read, Reading, Write, Writing, Written

ANSWER_TOKENS = 64  # for an option, and the JSON round it


class SingleSeat(ABC):
    async def read(self, reads: Sequence[Read]) -> list[Outcome]:
        return await together(_tried(self._read, read) for read in reads)

    async def write(self, writes: Sequence[Write]) -> list[Written]:
        return await together(_tried(self._write, write) for write in writes)

    @abstractmethod
    async def _read(self, read: Read) -> Outcome: ...

    @abstractmethod
    async def _write(self, write: Write) -> Writing: ...


async def _tried(call: Callable[[Request], Awaitable[Result]], request: Request) -> Result | Absence:
    """The call is made only here, so that a task that is cancelled before it starts leaves nothing unawaited."""
    return await or_absent(call(request))


def vote_in(writing: Writing, read: Read) -> Outcome:
    """The hard vote of a model that was asked for an option in so many words."""
    text = writing.text.strip()
    if writing.ending == "length":
        return Failure.after(writing, "truncated", f"the reply reached {read.max_tokens} tokens before it ended")
    with suppress(ValueError, TypeError, KeyError):
        answer = orjson.loads(text.removeprefix("```json").strip("`"))["answer"]
        text = str(answer) if type(answer) in (str, int) else text  # null is no vote for "none"
    words = read.opening.rpartition("\n")[2].split()  # the reply may repeat the last of them, as in "Option A"
    repeats = (" ".join(words[at:]) for at in range(len(words) + 1))
    votes = [Reading.named(text.removeprefix(repeat), read.options) for repeat in repeats][::-1]
    return billed(next((vote for vote in votes if isinstance(vote, Reading)), votes[0]), writing)


def billed(outcome: Outcome, paid: Writing) -> Outcome:
    if isinstance(outcome, Reading):
        return outcome._replace(tokens_in=paid.tokens_in, tokens_out=paid.tokens_out, charged=paid.charged)
    return Failure.after(paid, *outcome)
