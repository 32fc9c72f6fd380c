"""What a protocol is: its stages, and an async function over a session that goes through them."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from venire.protocols.session import Session


class Protocol(ABC):
    """One object serves all the deliberations that are asked together."""

    name: ClassVar[str]
    stages: ClassVar[dict[str, str]]  # for each round from 1, its kind in `council.yaml` and its title
    least_members: ClassVar[int] = 2
    chaired: ClassVar[bool] = True
    chair_may_be_member: ClassVar[bool] = True

    @abstractmethod
    def rounds(self, session: "Session") -> AsyncIterator[None]:
        """It pauses between rounds, so that many deliberations can go through each round together."""
