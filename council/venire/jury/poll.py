"""Puts cases to seats and enters their votes. It keeps local-only rows inside, and records where each row went."""

from collections import Counter
from collections.abc import Container, Sequence
from itertools import chain
from typing import cast

import numpy as np

from venire import egress
from venire.account import Account
from venire.blocking import together
from venire.dispatch import Juror
from venire.jury.ballots import Ballots
from venire.jury.questions import Form
from venire.jury.tally import Line
from venire.jury.verdict import DIGITS, WITHHELD, Verdict, Vote
from venire.jury.voter import Case, Voter
from venire_serving.contract import Absence

Rows = Sequence[tuple[Case, Verdict]]  # in the order of their cases' numbers


def is_remote(juror: Juror) -> bool:
    return juror.config.provider not in egress.IN_PROCESS


def is_paid(juror: Juror) -> bool:
    """Such a seat is asked case by case, so that each vote is stored at once and each case's sending is known."""
    return juror.tariff.price(1, 1) > 0 or (juror.outside and juror.config.provider != "fleet")


class Poll:
    def __init__(self, voters: Sequence[Voter], form: Form, account: Account) -> None:
        self.voters = {voter.juror.name: voter for voter in voters}
        self._form, self._account = form, account
        self._ballots: Ballots | None = None
        self._sent = {seat: set[int]() for seat in self.voters}  # cases, where there are no ballots to hold them
        self._rows, self._votes, self._seconds = Counter[str](), Counter[str](), dict.fromkeys(self.voters, 0.0)

    def resume(self, ballots: Ballots) -> None:
        """What earlier runs sent and spent counts on, but for the bills of calls that a kill cut off."""
        self._ballots, before = ballots, self._account.cost
        self._account.add(ballots.account())
        self._account.purse.spent += self._account.cost - before

    async def ask(self, seats: Sequence[str], rows: Rows) -> None:
        """Each of these seats votes on each row that does not have its vote."""
        waiting = {seat: left for seat in seats if (left := [row for row in rows if seat not in row[1].votes])}
        votes = {seat: self._stored(seat, left) for seat, left in waiting.items()}
        calls = [(seat, cases) for seat, left in waiting.items() for cases in self._calls(seat, left, votes[seat])]
        calls.sort(key=lambda call: call[1][0].number)  # money then runs out between rows, and not between seats
        for (seat, _), outcomes in zip(calls, await together(self._call(*call) for call in calls), strict=True):
            votes[seat] |= outcomes
        for seat, left in waiting.items():
            self._enter(seat, votes[seat], left)

    def note_endpoints(self, rows: Rows) -> None:
        """Once no more seats are to be asked. It counts whatever an earlier run of the job sent, too."""
        first, last = rows[0][0].number, rows[-1][0].number
        for seat, voter in self.voters.items():
            if not is_remote(voter.juror):
                self._rows[seat] += sum([seat in verdict.votes for _, verdict in rows])
                continue
            sent = self._ballots.sent(seat, first, last) if self._ballots else self._sent[seat]
            for verdict in (verdict for case, verdict in rows if case.number in sent):
                self._rows[seat] += 1
                verdict.sent_to = list(dict.fromkeys([*verdict.sent_to, voter.juror.endpoint]))

    def record(self) -> list[Line]:
        return [cast(Line, {**line, "rows": self._rows[line["seat"]]}) for line in self._account.record()]

    def costs(self) -> dict[str, dict[str, float | None]]:
        """The seconds and dollars of one vote, for each seat that cast any."""
        spent = {line["seat"]: line["cost"] for line in self._account.record()}
        return {
            seat: {"seconds": self._seconds[seat] / votes, "usd": spent.get(seat) and spent[seat] / votes}
            for seat, votes in (+self._votes).items()
        }

    def _stored(self, seat: str, rows: Rows) -> dict[int, Vote | Absence]:
        return dict(self._ballots.load(seat, rows[0][0].number, rows[-1][0].number)) if self._ballots else {}

    def _calls(self, seat: str, rows: Rows, stored: Container[int]) -> list[list[Case]]:
        voter, new = self.voters[seat], [case for case, _ in rows if case.number not in stored]
        voter.counts["resumed"] += len(rows) - len(new)
        if voter.juror.outside:
            new = [case for case in new if not case.local_only]
        return [[case] for case in new] if is_paid(voter.juror) or not new else [new]

    async def _call(self, seat: str, cases: list[Case]) -> dict[int, Vote | Absence]:
        """A case is marked before it leaves, so that not even a kill keeps it out of the record."""
        numbers, own = [case.number for case in cases], Account(self._account.purse)
        first_time = self._mark(seat, numbers) if is_remote(self.voters[seat].juror) else set()
        outcomes: dict[int, Vote | Absence] = {}
        try:
            outcomes = dict(zip(numbers, await self.voters[seat].vote(cases, own), strict=True))
        finally:
            self._account.add(own.record())
            if not own.record():
                self._unmark(seat, first_time)
            if self._ballots:
                votes = [(case, vote) for case, vote in outcomes.items() if isinstance(vote, Vote)]
                self._ballots.save(seat, votes, self._account.record())
        return outcomes

    def _mark(self, seat: str, numbers: list[int]) -> set[int]:
        """Returns those that were never sent before."""
        if not self._ballots:
            self._sent[seat].update(numbers)
            return set(numbers)
        new = set(numbers) - self._ballots.sent(seat, numbers[0], numbers[-1])
        self._ballots.mark(seat, new)
        return new

    def _unmark(self, seat: str, numbers: set[int]) -> None:
        self._sent[seat] -= numbers
        if self._ballots:
            self._ballots.unmark(seat, numbers)

    def _enter(self, seat: str, outcomes: dict[int, Vote | Absence], rows: Rows) -> None:
        voted: list[tuple[Verdict, Vote]] = []
        for case, verdict in rows:
            if isinstance(outcome := outcomes.get(case.number), Vote):
                voted.append((verdict, outcome))
            else:
                absence = outcome._asdict() if outcome else {"kind": WITHHELD, "detail": "the row may not leave"}
                verdict.votes[seat], verdict.absences[seat] = None, absence
        options, given = self._form.options, chain.from_iterable([vote.probabilities for _, vote in voted])
        rounded = np.fromiter(given, float).reshape(-1, len(options)).round(DIGITS).tolist()
        for (verdict, vote), shares in zip(voted, rounded, strict=True):
            verdict.votes[seat] = dict(zip(options, shares))  # noqa: B905, for speed
            if vote.reasons:
                verdict.reasons[seat] = list(vote.reasons)
            if vote.hard:
                verdict.hard.append(seat)
        self._votes[seat] += len(voted)
        self._seconds[seat] += sum([vote.seconds for _, vote in voted])
