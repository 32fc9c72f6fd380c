"""The papers of the protocols in which members are ranked: deliberate, decide and roundtable."""

from collections.abc import Sequence
from typing import Annotated, Any, Self

from pydantic import Field, create_model, model_validator

from venire.ledger.standings import TOP_SCORE
from venire.papers.fields import (
    Listed,
    Note,
    Sentence,
    Text,
    asking_for,
    list_of,
    none_or_some,
    one_of,
    permutation,
    sentences,
)
from venire.papers.parsing import ECHO_PENALTY, Paper
from venire.papers.verdicts import Verdict, answering
from venire.prompts import openings
from venire_serving.contract import Schema

MOST_DISPUTES = 3


def _opening(words: Sequence[str], most: int = 1) -> Any:
    return sentences(most, 80 * most, words)


class Opinion(Paper):
    answer: Annotated[Text, sentences(8, 400, openings.POSITION)]

    @property
    def text(self) -> str:
        return self.answer


class Proposal(Paper):
    echo_penalty = ECHO_PENALTY
    option: Annotated[Text, _opening(openings.OPTION)]
    rationale: Annotated[Text, _opening(openings.RATIONALE, 2)]
    trade_offs: Annotated[list[Annotated[Text, _opening(openings.TRADE_OFF)]], asking_for(1, 2), Listed]
    risks: Annotated[list[Annotated[Text, _opening(openings.RISK)]], asking_for(1, 2), Listed]

    @property
    def text(self) -> str:
        return " ".join([self.option, self.rationale, *self.trade_offs, *self.risks])


Reason = Annotated[Note, _opening(openings.PREFERENCE)]  # it is written first, so that the ranking can follow from it


class Ranking(Paper):
    reason: Reason = ""
    ranking: list[str]


class Recommendation(Verdict):
    chosen: str

    @classmethod
    def grammar_schema(cls) -> dict[str, Any]:
        """The choice is written first, so that the words follow from it."""
        whole = super().grammar_schema()
        return {**whole, "properties": {"chosen": None, **whole["properties"]}}


class Dispute(Paper):
    claim: Sentence
    minority: str
    minority_view: Annotated[Text, _opening(openings.VIEW)]
    opposed: list[str]
    opposed_view: Annotated[Text, _opening(openings.OPPOSED_VIEW)]
    would_settle: Annotated[Text, _opening(openings.SETTLEMENT)]
    chair_did: Annotated[Text, _opening(openings.RULING)]

    @model_validator(mode="after")
    def _has_two_sides(self) -> Self:
        if not self.opposed or len({self.minority, *self.opposed}) <= len(self.opposed):
            raise ValueError("a dispute has two sides, and names no member twice")
        return self


class Disputes(Paper):
    echo_penalty = ECHO_PENALTY
    disputes: list[Dispute]


def ranking(labels: Sequence[str]) -> type[Ranking]:
    return create_model("Ranking", __base__=Ranking, ranking=permutation(labels, "answer"))


def scoring(labels: Sequence[str], rubric: Sequence[str]) -> type[Paper]:
    """A score on each dimension under each label, and then a reason and a ranking."""
    score = one_of(range(1, TOP_SCORE + 1))
    marks: dict[str, Any] = {f"score_{at}": (score, Field(alias=name)) for at, name in enumerate(rubric)}
    fields: dict[str, Any] = dict.fromkeys(labels, create_model("Scores", __base__=Paper, **marks))
    fields |= {"reason": (Reason, ""), "ranking": permutation(labels, "answer")}
    return create_model("Scoring", __base__=Paper, **fields)


def recommendation(members: Sequence[str], answer: Schema | None) -> type[Recommendation]:
    return answering(Recommendation, answer, chosen=one_of(members, "member"))


def disputes(members: Sequence[str]) -> type[Disputes]:
    """The grammar has a branch for each member in the minority, in which it cannot also be opposed."""
    member, branches = one_of(members, "member"), []
    for minority in members:
        others = [other for other in members if other != minority]
        branch = Dispute.fixing(minority=minority)
        opposed = {"items": {"enum": others}, "minItems": 1, "maxItems": len(others), "uniqueItems": True}
        branch["properties"]["opposed"] = {"type": "array", **opposed}
        branches.append(branch)
    item = create_model("Dispute", __base__=Dispute, minority=member, opposed=list_of(member, Listed))
    return create_model("Disputes", __base__=Disputes, disputes=none_or_some(item, {"anyOf": branches}, MOST_DISPUTES))
