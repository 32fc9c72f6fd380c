"""Labels, fence markers and seeds, each derived for one recipient in one round, and none from the order of seats."""

import hashlib
from collections.abc import Iterable
from string import ascii_uppercase


class Blinding:
    def __init__(self, secret: str) -> None:
        self._secret = secret

    def labels(self, recipient: int, round: int, seats: Iterable[int]) -> dict[str, int]:
        order = sorted(seats, key=lambda seat: self._digest("label", recipient, round, seat))
        return dict(zip(ascii_uppercase, order, strict=False))

    def marker(self, recipient: int, round: int) -> str:
        return self._digest("fence", recipient, round).hex()[:10]

    def seed(self, recipient: int, round: int, *part: object) -> int:
        return int.from_bytes(self._digest("seed", recipient, round, *part)[:4])

    def _digest(self, *parts: object) -> bytes:
        return hashlib.sha256(repr((*parts, self._secret)).encode()).digest()
