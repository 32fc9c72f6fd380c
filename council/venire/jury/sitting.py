"""One sitting of a jury over one table."""

import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from itertools import product
from typing import Any

from venire.account import Account
from venire.budget import Purse
from venire.calibration.binding import Binding
from venire.dispatch import Juror, seated
from venire.jury import columns
from venire.jury.charge import Charge, describe
from venire.jury.majority import Majority
from venire.jury.poll import Poll
from venire.jury.pool import quorum
from venire.jury.voter import Case, Voter
from venire.jury.waves import Rule, Waves
from venire.prompts.votes import VotePrompt
from venire.tables.reading import Table


class Sitting:
    def __init__(self, charge: Charge, table: Table) -> None:
        self.charge, self.table = charge, table
        outside = [juror.name for juror in charge.jurors if juror.outside]
        self.columns = columns.choose(table, charge.form, charge.evidence, charge.gold, outside, charge.local_only)
        self.prompt = VotePrompt(charge.form, self.columns.evidence, charge.instructions)
        self.account = Account(Purse(charge.budget))
        self.voters = [
            Voter(juror, charge.form, self.prompt, charge.leans, charge.reasoned, self.account)
            for juror in charge.jurors
        ]
        if charge.calibration:  # before minutes go into loading
            charge.calibration.bound().check_charge(Binding.of(self.describe()))

    def describe(self) -> dict[str, Any]:
        return describe(self.charge, self.columns, self.prompt)

    def items(self) -> Iterator[columns.Item]:
        return self.columns.items(self.table)

    def sharing_key(self, item: columns.Item) -> bytes:
        """Equal for as long as two items' prompts are."""
        return b"".join([zlib.crc32(text.encode()).to_bytes(4) for text in self.prompt.in_order(item.evidence)])

    def prompts(self, skipped: Callable[[str], None] = lambda problem: None) -> Iterator[dict[str, Any]]:
        """Each read that asking every seat would make."""
        for item in self.items():
            if item.problem:
                skipped(item.problem)
                continue
            bodies, options = self.prompt.bodies(item.evidence), self.prompt.replies
            for voter, question in product(self._allowed(item), self.charge.questions):
                for messages in voter.first_messages(Case(0, bodies, question)):
                    yield {"id": item.id, "seat": voter.juror.name, "messages": messages, "options": options}

    @asynccontextmanager
    async def seated(self) -> AsyncIterator[Waves]:
        charge = self.charge
        async with seated(charge.jurors, self.account.purse):
            voters = sorted(self.voters, key=lambda voter: (voter.juror.config.escalation_only, voter.juror.cost))
            ordinary = [voter.juror.name for voter in voters if not voter.juror.config.escalation_only]
            poll, rules = Poll(voters, charge.form, self.account), self._rules([voter.juror for voter in voters])
            yield Waves(poll, rules, charge.form, self.prompt, ordinary if charge.all_seats else ())

    def check_budget(self, waves: Waves) -> None:
        """Refuses a budget with which not even the cheapest row could have a verdict. A resumed job has passed."""
        charge, purse = self.charge, self.account.purse
        items = (item for item in self.items() if not item.problem)
        if purse.max_usd is None or purse.spent or not (item := min(items, key=_dearness, default=None)):
            return
        case = Case(0, self.prompt.bodies(item.evidence), charge.questions[0], item.evidence)
        voters = self._allowed(item)
        costs = {voter.juror.name: voter.least_to_vote(case) for voter in voters}
        if charge.calibration:
            needed = [costs.get(seat, 0) for seat in waves.rules[case.question].waves[0]]
        else:
            ordinary = sorted(costs[voter.juror.name] for voter in voters if not voter.juror.config.escalation_only)
            needed = ordinary[: quorum(len(ordinary))]
        purse.require(sum(needed), "reach quorum on one row")

    def _allowed(self, item: columns.Item) -> list[Voter]:
        return [voter for voter in self.voters if not (item.local_only and voter.juror.outside)]

    def _rules(self, jurors: Sequence[Juror]) -> dict[str, Rule]:
        charge = self.charge
        if charge.calibration:
            cascades = charge.calibration.cascades(self.describe())
            return {question: cascades[question] for question in charge.questions}
        escalation = [juror.name for juror in jurors if juror.config.escalation_only]
        majority = Majority(charge.form, {juror.name: juror.config.weight for juror in jurors}, escalation)
        if not charge.all_seats and charge.form.kind != "score":
            majority.stop_early({juror.name: juror.config.id for juror in jurors})
        return dict.fromkeys(charge.questions, majority)


def _dearness(item: columns.Item) -> tuple[bool, int]:
    return item.local_only, sum(map(len, item.evidence))
