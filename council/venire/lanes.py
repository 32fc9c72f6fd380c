"""How many requests a provider is sent at once."""

import asyncio
import random
import time
from collections.abc import Hashable, Sequence
from weakref import WeakValueDictionary

from venire.config import SeatConfig

SHARED = {"openai": 8, "anthropic": 8, "gemini": 8, "openrouter": 8, "ollama": 4, "claude-cli": 2}
OWN = 64


class Lanes(asyncio.Semaphore):
    """When one request is told to come back later, those behind it wait too."""

    _closed_until = 0.0

    def close_for(self, seconds: float) -> None:
        self._closed_until = max(self._closed_until, time.monotonic() + seconds)

    async def __aenter__(self) -> None:
        await self.acquire()
        try:
            while (wait := self._closed_until - time.monotonic()) > 0:
                await asyncio.sleep(wait + random.uniform(0, 0.3))
        except asyncio.CancelledError:
            self.release()
            raise


_in_use: WeakValueDictionary[Hashable, Lanes] = WeakValueDictionary()


def width(config: SeatConfig) -> int:
    return config.concurrency or SHARED.get(config.provider, OWN)


def of(config: SeatConfig, beside: Sequence[SeatConfig]) -> Lanes:
    """A hosted provider's seats share one limit, the lowest that any of them sets, across every run on this loop."""
    if config.provider not in SHARED:
        return Lanes(width(config))
    given = [seat.concurrency for seat in beside if (seat.provider, seat.url) == (config.provider, config.url)]
    most = min(filter(None, given), default=width(config))
    return _in_use.setdefault((asyncio.get_running_loop(), config.provider, config.url, most), Lanes(most))
