"""Writes one decision into the ledger."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, cast

from venire.account import Account
from venire.gate.bench import Bench
from venire.gate.blocked import described
from venire.gate.counting import Ruling
from venire.gate.polling import Polling
from venire.gate.proposal import Proposal
from venire.ledger.decision import Decision, GateVote
from venire.ledger.reading import Record
from venire.ledger.replay import rebuild
from venire.ledger.writing import Ledger


class Minutes:
    def __init__(self, bench: Bench, proposal: Proposal) -> None:
        self._bench, self.proposal = bench, proposal
        self._ruling: Ruling | None = None
        self._round = 0

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger()

    @property
    def id(self) -> str | None:
        return self._ledger.id if "_ledger" in vars(self) else None

    def note_posed(self) -> None:
        if not self._ledger.events:
            bench, (claim, state, action) = self._bench, self.proposal
            self._ledger.add("task_posed", 0, "system", {
                "protocol": "gate", "task": claim, "state": state, "action": action, "k": bench.settings.k,
                "budget": bench.budget, "calibration": bench.calibration_digest, **bench.roll,
            })  # fmt: skip

    def note(self, kind: str, payload: dict[str, Any], actor: str = "system", **bill: Any) -> None:
        self.note_posed()
        if self._ledger.events[-1].event_type == "session_closed":  # a pass that its caller never received
            del self._ledger
            self.note_posed()
        self._ledger.add(kind, self._round, actor, payload, **bill)

    def voted(self, wave: int, vote: GateVote, account: Account) -> None:
        self._round, (calls, bill) = wave, _billed(account)
        payload = {"vote": vote.model_dump(exclude_defaults=True), "reads": calls}
        self.note("reads_made", payload, self._actor(vote.juror), **bill)

    @contextmanager
    def writing(self, juror: str, polling: Polling) -> Iterator[Account]:
        """Bills the calls that write the cause."""
        own = Account(polling.accounts[juror].purse)
        try:
            yield own
        finally:
            polling.accounts[juror].add(own.record())
            calls, bill = _billed(own)
            if calls:
                self.note("call_made", {"sent": calls}, self._actor(juror), **bill)

    def decided(self, ruling: Ruling) -> None:
        if ruling != self._ruling:
            self.note("gate_decided", {**ruling._asdict(), "certificate": self._bench.certificate})
            self._ruling = ruling

    def close(self, polling: Polling | None) -> Decision:
        sent = Account()
        for account in polling.accounts.values() if polling else ():
            sent.add(account.record())
        self.note("session_closed", {"endpoints": sent.record(), "unpriced_seats": sent.unpriced})
        return cast(Decision, rebuild(Record(self._ledger.events, True), self._ledger.path))

    def unrecorded(self, ruling: Ruling, error: Exception) -> Decision:
        claim, state, action = self.proposal
        reason = ". ".join(dict.fromkeys([ruling.reason, described(error)]))
        return Decision(id="", protocol="gate", question=claim, state=state, action=action, students=[], reason=reason)

    def _actor(self, juror: str) -> str:
        return f"student:{self._bench.sitters[juror].number}"


def _billed(account: Account) -> tuple[int, dict[str, Any]]:
    lines = account.record()
    calls, tokens_in, tokens_out = (sum(line[part] for line in lines) for part in ("calls", "tokens_in", "tokens_out"))
    return calls, {"tokens_in": tokens_in, "tokens_out": tokens_out, "cost_est": account.cost}
