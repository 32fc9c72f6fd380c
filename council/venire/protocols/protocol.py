"""What a protocol is: its stages, and an async function over a session that goes through them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, ClassVar

from venire.papers.parsing import Paper
from venire.papers.verdicts import Answer
from venire.prompts.frame import Frame
from venire_serving.contract import Message

if TYPE_CHECKING:
    from venire.protocols.session import Session


class Protocol(ABC):
    """One object serves all the deliberations that are asked together."""

    name: ClassVar[str]
    stages: ClassVar[dict[str, str]]  # for each round from 1, its kind in `council.yaml` and its title
    member_rounds: ClassVar[int] = 2  # the rounds that members take part in, which come first
    least_members: ClassVar[int] = 2
    least_quorum: ClassVar[int] = 1  # that the first stage may be given
    chaired: ClassVar[bool] = True
    chair_may_be_member: ClassVar[bool] = True

    @abstractmethod
    def rounds(self, session: "Session") -> AsyncIterator[None]:
        """It pauses between rounds, so that many deliberations can go through each round together."""

    def first_call(self, session: "Session", seat: int) -> tuple[type[Paper], list[Message]]:
        """What a member is asked in the first round. A budget is checked against it."""
        return Answer, session.prompts(Frame).answer(session.lens(seat))
