"""The prompts of the quorum protocol.

There is no worked example, because small models copy its subject into their answers. The grammar opens their
sentences instead.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from venire.papers.quorum import Sheet
from venire.prompts.fences import fenced, plain
from venire.prompts.frame import FOREIGN, Frame, manner
from venire_serving.contract import Message, Schema


class Shown(NamedTuple):
    """An objection as someone other than its author sees it."""

    critic: str
    claim_n: int
    argument: str


class Revised(NamedTuple):
    sheet: Sheet
    diff: dict[str, Any]


class Account(NamedTuple):
    """What the arbiter is told of one student."""

    opening: Sheet
    objections: Sequence[Shown]
    revision: Revised | None


def student(seat: int) -> str:
    return f"Student {seat}"


class Prompts(Frame):
    def sheet(self, lens: str | None) -> list[Message]:
        return self._messages(
            lens,
            "Answer the question as JSON, in full sentences: your position, one to five different claims that support "
            "it, your assumptions, what would change your mind, your confidence from 0 to 1, and any nuance.",
        )

    def critique(self, lens: str | None, sheets: Mapping[str, Sheet], marker: str, target: str | None) -> list[Message]:
        blocks = ["\n".join([f"# Sheet {label}", *self._lines(sheet, nuance=False)]) for label, sheet in sheets.items()]
        skeptic = f" Sheet {target} is the most confident: attack it hardest, even if you share its view."
        return self._messages(
            lens,
            f"Others have answered it. {FOREIGN.format(marker)}",
            fenced("\n\n".join(blocks), marker),
            f"You are their critic. Reply as JSON, with one to three objections to each sheet ({', '.join(sheets)}). "
            "Name the claim that you attack, and argue that it is wrong or misses something. Do not agree with it."
            + (skeptic if target else ""),
        )

    def revision(self, lens: str | None, own: Sheet, objections: Sequence[Shown], marker: str) -> list[Message]:
        lines = [f"Objection {number}, {self._objection(shown)}" for number, shown in enumerate(objections, 1)]
        return self._messages(
            lens,
            f"Your answer was:\n{plain(json.dumps(own.model_dump(), ensure_ascii=False))}",
            f"Critics have objected. {FOREIGN.format(marker)}",
            fenced("\n".join(lines), marker),
            "Write your answer again as JSON, with five claims at most. Keep the claims that stand, and reword or drop "
            "those that an objection defeats. Change your position only if you are persuaded, and say whether you did "
            "in changed_position. In because, list the numbers of the objections that made you change anything.",
        )

    def grading(
        self, lens: str | None, accounts: Mapping[int, Account], marker: str, schema: Schema | None
    ) -> list[Message]:
        blocks = [f"# {student(seat)}\n{self._account(account)}" for seat, account in accounts.items()]
        return self._messages(
            lens,
            f"Students answered it, criticised each other, and revised. {FOREIGN.format(marker)}",
            fenced("\n\n".join(blocks), marker),
            "You are the arbiter. Reply as JSON, with three fields. The final answer is your own answer to the "
            f"question, {manner(schema)}, drawn from the best arguments. The confidence note says how sure it is, "
            "and why. The minority report lists the points that students made against it, each with one student as its "
            "source.",
        )

    def _lines(self, sheet: Sheet, nuance: bool) -> list[str]:
        fields = [("Position", sheet.position), *((f"Claim {claim.n}", claim.text) for claim in sheet.claims)]
        fields += [("Assumption", text) for text in sheet.assumptions]
        fields += [("Would change its mind", text) for text in sheet.would_change_my_mind]
        fields += [("Confidence", f"{sheet.confidence:g}")]
        fields += [("Nuance, which no critic saw", sheet.nuance)] if nuance and sheet.nuance else []
        return [f"{name}: {self._clean(text)}" for name, text in fields]

    def _objection(self, shown: Shown) -> str:
        return f"from {shown.critic}, to claim {shown.claim_n}: {self._clean(shown.argument)}"

    def _account(self, account: Account) -> str:
        """A revision is given by its differences, so that the transcript fits a small context."""
        opening = self._lines(account.opening, nuance=True)
        lines = [*opening, *(f"Objection {self._objection(shown)}" for shown in account.objections)]
        if account.revision is None:
            return "\n".join([*lines, "No revision."])
        sheet, diff = account.revision
        claims = [(f"Withdrew claim {claim['n']}", claim) for claim in diff["claims_dropped"]]
        claims += [(f"Reworded claim {edit['before']['n']}", edit["after"]) for edit in diff["claims_edited"]]
        claims += [("Added a claim", claim) for claim in diff["claims_added"]]
        old, new = (
            [line for line in some if not line.startswith("Claim")] for some in (opening, self._lines(sheet, True))
        )
        changes = [f"{what}: {self._clean(claim['text'])}" for what, claim in claims]
        changes += [f"Now, {line}" for line in new if line not in old]
        changes += [f"No longer, {line}" for line in old if line not in new and line.startswith(("Assum", "Would"))]
        return "\n".join([*lines, "Changed in revision:" if changes else "Nothing changed in revision.", *changes])
