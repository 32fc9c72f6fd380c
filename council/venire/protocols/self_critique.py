"""One seat answers, attacks its own answer, and revises: what a second pass is worth with no second model."""

from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field

from venire.papers.fields import Listed, Text, asking_for, sentences
from venire.papers.parsing import ECHO_PENALTY, Paper
from venire.papers.verdicts import Answer, answering
from venire.prompts import openings
from venire.prompts.evaluation import SecondThoughts
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session


class Objections(Paper):
    echo_penalty = ECHO_PENALTY
    objections: Annotated[
        list[Annotated[Text, sentences(2, 160, openings.OBJECTION)]], Field(min_length=1), asking_for(1, 3), Listed
    ]


class SelfCritique(Protocol):
    name, least_members, chaired = "self_critique", 1, False
    stages = {"draft": "one seat answers", "self_critique": "it criticises itself", "answer": "it revises"}

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        prompts, lens, schema = session.prompts(SecondThoughts), session.lens(1), session.matter.schema
        paper, session.failure = answering(Answer, schema), "the seat was absent"
        if (draft := await session.fill(1, 1, paper, prompts.answer(lens, schema))) is None:
            return
        yield
        if (doubts := await session.fill(2, 1, Objections, prompts.critique(lens, draft.final_answer))) is None:
            return
        yield
        session.failure = None
        await session.conclude(3, paper, prompts.revision(lens, draft.final_answer, doubts.objections, schema), seat=1)
