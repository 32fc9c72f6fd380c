"""One seat answers once: a council of one, and what is left when a council is not worth convening."""

from collections.abc import AsyncIterator

from venire.papers.verdicts import Answer, answering
from venire.prompts.frame import Frame
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session
from venire_serving.contract import Message


class Single(Protocol):
    name, stages = "single", {"answer": "one seat answers"}
    member_rounds, least_members, chaired = 1, 1, False

    def first_call(self, session: Session, seat: int) -> tuple[type[Answer], list[Message]]:
        schema = session.matter.schema
        return answering(Answer, schema), session.prompts(Frame).answer(session.lens(seat), schema)

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        await session.conclude(1, *self.first_call(session, 1), seat=1)
        yield
