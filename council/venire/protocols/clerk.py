"""Makes a deliberation's calls, and writes down what each sent, what came back and what it cost."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from venire.account import Account
from venire.budget import Purse
from venire.config import Policy
from venire.dispatch import NO_POLICY, Attempt, Filled, Juror
from venire.ledger.writing import Ledger
from venire_serving.contract import Absence, Message, Outcome, Read, Reading

GIVEN = r"(^|\.)(claim|quote|source|kind|ranking|chosen|minority|opposed)(\.\d+)?$"  # picked or copied by a seat
INTERRUPTED = {"reason": "error", "detail": "it was interrupted"}


class Turn(NamedTuple):
    """A seat in one round."""

    round: int
    actor: str
    juror: Juror
    policy: Policy = NO_POLICY


class Clerk:
    def __init__(self, ledger: Ledger, purse: Purse) -> None:
        self.ledger, self.account = ledger, Account(purse)
        self._early: list[tuple[str, Turn, dict[str, Any], dict[str, Any]]] = []

    def open(self, posed: dict[str, Any]) -> None:
        """A ledger starts with its question, so the reads that chose its protocol have waited for this."""
        self.ledger.add("task_posed", 0, "system", posed)
        for kind, turn, payload, bill in self._early:
            self.record(kind, turn, payload, **bill)

    def record(self, kind: str, turn: Turn, payload: dict[str, Any], **bill: Any) -> None:
        if not self.ledger.events:
            self._early.append((kind, turn, payload, bill))
            return
        seat = turn.actor.partition(":")[2]
        who = {"seat": int(seat) if seat else None, "model_id": turn.juror.name}
        self.ledger.add(kind, turn.round, turn.actor, {**who, **payload}, **bill)

    async def fill(self, turn: Turn, paper: type[Filled], messages: list[Message], seed: int) -> Filled | Absence:
        done: list[Attempt] = []

        def called(attempt: Attempt) -> None:
            done.append(attempt)
            self._called(turn, attempt)

        with self._billing() as account:
            try:
                return await turn.juror.fill(paper, messages, seed, called, account=account, policy=turn.policy)
            except asyncio.CancelledError:
                if sent := _sent(account) - sum(attempt.calls for attempt in done):
                    cost = max(account.cost - sum(attempt.cost for attempt in done), 0)
                    self.record("call_failed", turn, {"messages": messages, "sent": sent, **INTERRUPTED}, cost_est=cost)
                raise

    async def read(self, turn: Turn, reads: Sequence[Read]) -> list[Outcome]:
        outcomes: list[Outcome] = [Absence("error", "it was interrupted")] * len(reads)
        with self._billing() as account:
            try:
                outcomes = await turn.juror.read(reads, account=account, policy=turn.policy)
            finally:
                if _sent(account):
                    self._were_read(turn, reads, outcomes, account)
        return outcomes

    @contextmanager
    def _billing(self) -> Iterator[Account]:
        own = Account(self.account.purse)
        try:
            yield own
        finally:
            self.account.add(own.record())

    def _were_read(self, turn: Turn, reads: Sequence[Read], outcomes: list[Outcome], account: Account) -> None:
        made = [
            {"messages": read.messages, "options": list(read.options), **_result(outcome)}
            for read, outcome in zip(reads, outcomes, strict=True)
        ]
        seconds = sum(outcome.seconds for outcome in outcomes if isinstance(outcome, Reading))
        tokens = {side: sum(line[side] for line in account.record()) for side in ("tokens_in", "tokens_out")}
        payload = {"reads": len(reads), "sent": _sent(account), "seconds": seconds, "each": made}
        self.record("reads_made", turn, payload, **tokens, cost_est=account.cost)

    def _called(self, turn: Turn, attempt: Attempt) -> None:
        """A call for which there was no money never left, and shows only as an absence."""
        payload: dict[str, Any] = {"messages": attempt.write.messages, "sent": attempt.calls}
        payload["max_tokens"] = attempt.write.sampling.max_tokens
        if attempt.problem:
            payload |= {"reason": attempt.problem.kind, "detail": attempt.problem.detail}
        if (writing := attempt.writing) is None:
            if attempt.calls:
                self.record("call_failed", turn, payload, cost_est=attempt.cost)
            return
        payload |= {"raw": writing.text, "thinking": writing.thinking, "seconds": writing.seconds}
        if attempt.paper and writing.capped is not None:
            fields, capped = dict(strings(attempt.paper.model_dump())), {text.strip() for text in writing.capped}
            payload["fields"] = len(fields)
            payload["capped"] = [{"field": field, "text": text} for field, text in fields.items() if text in capped]
            payload["capped"] += [{"field": "answer", "text": text} for text in capped - set(fields.values())]
        bill = {"tokens_in": writing.tokens_in, "tokens_out": writing.tokens_out, "cost_est": attempt.cost}
        self.record("attempt_discarded" if attempt.problem else "call_made", turn, payload, **bill)


def _sent(account: Account) -> int:
    return sum(line["calls"] for line in account.record())


def _result(outcome: Outcome) -> dict[str, Any]:
    if isinstance(outcome, Absence):
        return {"reason": outcome.kind, "detail": outcome.detail}
    return {"probabilities": list(map(float, outcome.probabilities)), "mass": float(outcome.mass), "hard": outcome.hard}


def strings(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The strings that a seat composed, by their paths."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value, 1):
            yield from strings(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, str) and not re.search(GIVEN, path):
        yield path, value
