"""What a jury is to do, and one sitting of it over one table."""

from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any

from venire.dispatch import Juror, seated
from venire.jury import columns
from venire.jury.questions import Form
from venire.jury.voter import Case, Leans, Voter
from venire.jury.waves import Waves
from venire.prompts.votes import VotePrompt
from venire.tables.reading import Table


@dataclass(frozen=True)
class Charge:
    """What a jury is told, and who is on it."""

    jurors: list[Juror]
    questions: tuple[str, ...]
    form: Form
    instructions: str | None
    evidence: Sequence[str] | None
    gold: str | None
    all_seats: bool
    reasoned: bool
    leans: Leans = field(default_factory=dict)


class Sitting:
    def __init__(self, charge: Charge, table: Table) -> None:
        self.charge, self.table = charge, table
        outside = [juror.name for juror in charge.jurors if juror.outside]
        self.columns = columns.choose(table, charge.form, charge.evidence, charge.gold, outside)
        self.prompt = VotePrompt(charge.form, self.columns.evidence, charge.instructions)
        self.voters = [Voter(juror, charge.form, self.prompt, charge.leans, charge.reasoned) for juror in charge.jurors]

    def items(self) -> Iterator[columns.Item]:
        return self.columns.items(self.table)

    def prompts(self, skipped: Callable[[str], None] = lambda problem: None) -> Iterator[dict[str, Any]]:
        """Each read that asking every seat would make."""
        for item in self.items():
            if item.problem:
                skipped(item.problem)
                continue
            bodies = self.prompt.bodies(item.evidence)
            for voter in self.voters:
                for question in self.charge.questions:
                    for messages in voter.first_messages(Case(0, bodies, question)):
                        yield {
                            "id": item.id,
                            "seat": voter.juror.name,
                            "messages": messages,
                            "options": self.prompt.replies,
                        }

    @asynccontextmanager
    async def seated(self) -> AsyncIterator[Waves]:
        charge = self.charge
        async with seated(charge.jurors):
            yield Waves(self.voters, charge.form, charge.questions, self.prompt, charge.all_seats)
