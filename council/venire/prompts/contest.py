"""The prompts of the protocols in which members are ranked. A judge sees letters, and the chair seat numbers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from venire.ledger.standings import TOP_SCORE, Ballot, Standing
from venire.papers.contest import MOST_DISPUTES
from venire.prompts.fences import fenced, plain, quoted
from venire.prompts.frame import FOREIGN, Frame, manner
from venire_serving.contract import Message, Read, Schema

MERIT = "Judge by what is true and useful. Length, style and order count for nothing."


class Field(NamedTuple):
    """What the chair is told of the members."""

    entries: Mapping[int, str]  # by seat
    seated: int
    standings: Sequence[Standing]
    ballots: Sequence[Ballot]


def member(seat: int) -> str:
    return f"Member {seat}"


class Prompts(Frame):
    def opinion(self, lens: str | None) -> list[Message]:
        return self._messages(lens, "Reply as JSON, in a few sentences: your answer to the question, and your reasons.")

    def proposal(self, lens: str | None) -> list[Message]:
        return self._messages(
            lens,
            "Choose one course of action. Reply as JSON, in full sentences: the option that you propose, your "
            "rationale, its trade-offs, and its risks.",
        )

    def ranking(self, lens: str | None, answers: Mapping[str, str], marker: str) -> list[Message]:
        return self._messages(
            lens,
            *self._answers(answers, marker),
            f"You are their judge. {MERIT} Reply as JSON. Say in one sentence which answer is best and why, and then "
            f"rank them all ({', '.join(answers)}) from the best to the worst.",
        )

    def scoring(
        self, lens: str | None, answers: Mapping[str, str], marker: str, rubric: Sequence[str]
    ) -> list[Message]:
        return self._messages(
            lens,
            *self._answers(answers, marker),
            f"You are their reviewer. {MERIT} Reply as JSON. Score each answer ({', '.join(answers)}) from 1 (poor) to "
            f"{TOP_SCORE} (excellent) for {plain(', '.join(rubric))}. Then say in one sentence which is best and why, "
            "and rank them from the best to the worst.",
        )

    def duel(self, lens: str | None, first: str, second: str, marker: str) -> Read:
        messages = self._messages(
            lens,
            f"Two courses of action are proposed. {FOREIGN.format(marker)}",
            fenced(f"Option A: {quoted(self._clean(first))}\nOption B: {quoted(self._clean(second))}", marker),
            f"{MERIT} Which is the better course of action, Option A or Option B?",
        )
        return Read([*messages, Message(role="assistant", content="Answer: Option")], ("A", "B"))

    def synthesis(
        self, lens: str | None, field: Field, marker: str, schema: Schema | None, dissent: bool
    ) -> list[Message]:
        minority = (
            " Last, in the minority report, keep each point on which a member disagrees with your answer, with that "
            "member as its source. Do not blend such a point away."
        )
        return self._messages(
            lens,
            *self._field(field, marker, "an answer"),
            f"You are the chair. Reply as JSON. First answer the question itself, {manner(schema)}, drawing on the "
            "best of what the members said. Then say how sure you are, and why." + minority * dissent,
        )

    def recommendation(self, lens: str | None, field: Field, marker: str, schema: Schema | None) -> list[Message]:
        return self._messages(
            lens,
            *self._field(field, marker, "a proposal"),
            "You are the chair. Reply as JSON, with three fields. In chosen, name the member whose proposal is best. "
            f"Then answer the question with the course of action that you recommend, {manner(schema)}. Last, say how "
            "sure you are, and why.",
        )

    def disputes(self, lens: str | None, field: Field, marker: str, answer: str) -> list[Message]:
        return self._messages(
            lens,
            *self._field(field, marker, "an answer"),
            f"As the chair, you answered: {quoted(self._clean(answer))}",
            f"Now list as JSON up to {MOST_DISPUTES} disputes between the members, or null if they agreed. For each, "
            "give the claim in dispute, the member in the minority and its view, the members opposed to it and their "
            "view, the evidence that would settle it, and what you did about it in your answer.",
        )

    def _answers(self, answers: Mapping[str, str], marker: str) -> tuple[str, str]:
        blocks = [f"# Answer {label}\nText: {self._clean(text)}" for label, text in answers.items()]
        return f"Others have answered it. {FOREIGN.format(marker)}", fenced("\n\n".join(blocks), marker)

    def _field(self, field: Field, marker: str, entry: str) -> tuple[str, str]:
        blocks = [
            f"# {member(one.seat)}, {one.told(len(field.entries))}{' on your own vote' * one.by_chair}\n"
            f"Text: {self._clean(field.entries[one.seat])}"
            for one in field.standings
        ]
        blocks += [self._review(ballot) for ballot in field.ballots if ballot.scores]
        cast = sum(bool(ballot.judge) for ballot in field.ballots)
        counted = f"{len(field.entries)} of {field.seated} members contributed {entry}, and {cast} judged the others."
        return f"{counted} {FOREIGN.format(marker)}", fenced("\n\n".join(blocks), marker)

    def _review(self, ballot: Ballot) -> str:
        lines = [
            f"{member(seat)}, which it saw as {label}: {plain(', '.join(f'{k} {v}' for k, v in marks.items()))}"
            for label, seat in ballot.shown.items()
            for marks in [ballot.scores[seat]]
        ]
        order = f"Its ranking: {', '.join(map(member, ballot.ranking))}. {self._clean(ballot.reason or '')}"
        return "\n".join([f"# A review, with scores out of {TOP_SCORE}", *lines, order])
