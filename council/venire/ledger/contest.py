"""What the records of deliberate, decide and roundtable add: entries, ballots, standings and disputes."""

from collections.abc import Sequence
from statistics import fmean
from typing import Any

from pydantic import BaseModel

from venire.ledger.deliberation import Deliberation, by_seat
from venire.ledger.events import Event
from venire.ledger.parts import Student
from venire.ledger.standings import Ballot, Standing


class Proposal(BaseModel):
    option: str
    rationale: str
    trade_offs: list[str]
    risks: list[str]


class Entrant(Student):
    proposal: Proposal | None = None


class Dispute(BaseModel):
    claim: str
    minority: int  # a seat
    minority_view: str
    opposed: list[int]
    opposed_view: str
    would_settle: str
    chair_did: str


class Contest(Deliberation):
    students: Sequence[Entrant]
    rubric: list[str] = []
    ballots: list[Ballot] = []
    standings: list[Standing] = []  # the best first
    chosen_seat: int | None = None  # whose proposal the chair recommends
    disputes: list[Dispute] | None = None  # None unless the chair wrote a dissent ledger

    def member(self, seat: int) -> Entrant:
        return by_seat(self.students, seat)

    def scores(self, seat: int) -> dict[str, float]:
        """Its mean on each dimension of the rubric."""
        given = [ballot.scores[seat] for ballot in self.ballots if seat in ballot.scores]
        return {name: round(fmean(marks[name] for marks in given), 2) for name in self.rubric if given}

    def counts(self) -> dict[str, Any]:
        table = [
            {**one.model_dump(), "model": self.member(one.seat).model_id, "scores": self.scores(one.seat)}
            for one in self.standings
        ]
        return {"standings": table, **self.model_dump(include={"chosen_seat", "disputes"})}

    def health(self) -> dict[str, Any]:
        ranked = [one for one in self.ballots if one.points and not one.duels]
        duels = [duel for one in self.ballots for duel in one.duels]
        return {
            **super().health(),
            "rankings": len(ranked),
            "rankings_as_shown": sum(one.ranking == list(one.shown.values()) for one in ranked),
            "pairs": len(duels),
            "pairs_consistent": sum(duel.consistent for duel in duels),
        }

    def absorb(self, event: Event) -> None:
        super().absorb(event)
        given = event.payload
        match event.event_type:
            case "task_posed" if self.protocol == "roundtable":
                self.rubric = given["rubric"]
            case "answer_submitted":
                entrant = self.member(given["seat"])
                entrant.first_text = given["text"]
                entrant.proposal = Proposal(**given["proposal"]) if "proposal" in given else None
            case "ballot_cast":
                self.ballots.append(ballot := Ballot(**given["ballot"]))
                for seat in (*ballot.shown.values(), *ballot.points):
                    self.scores(self.member(seat).seat)
                self.ballots.sort(key=lambda one: (not one.judge, one.judge))
            case "standings_set":
                self.standings = [Standing(**one) for one in given["standings"] if self.member(one["seat"])]
            case "proposal_chosen":
                self.chosen_seat = self.member(given["chosen_seat"]).seat
            case "disputes_listed":
                self.disputes = [Dispute(**one) for one in given["disputes"]]
