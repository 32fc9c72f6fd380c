"""One seat answers once: a council of one, and what is left when a council is not worth convening."""

from collections.abc import AsyncIterator

from venire.papers.verdicts import Answer, answering
from venire.prompts.frame import Frame
from venire.protocols.protocol import Protocol
from venire.protocols.session import Session


class Single(Protocol):
    name, stages = "single", {"answer": "one seat answers"}
    least_members, chaired = 1, False

    async def rounds(self, session: Session) -> AsyncIterator[None]:
        schema = session.matter.schema
        messages = session.prompts(Frame).answer(session.lens(1), schema)
        await session.conclude(1, answering(Answer, schema), messages, seat=1)
        yield
