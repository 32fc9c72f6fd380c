"""How many requests a provider is sent at once."""

import asyncio
from collections.abc import Hashable, Sequence
from weakref import WeakValueDictionary

from venire.config import SeatConfig

SHARED = {"openai": 8, "anthropic": 8, "gemini": 8, "openrouter": 8, "ollama": 4, "claude-cli": 2}
OWN = 64

_in_use: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()


def width(config: SeatConfig) -> int:
    return config.concurrency or SHARED.get(config.provider, OWN)


def of(config: SeatConfig, beside: Sequence[SeatConfig]) -> asyncio.Semaphore:
    """A hosted provider's seats share one limit, the lowest that any of them sets, across every run on this loop."""
    if config.provider not in SHARED:
        return asyncio.Semaphore(width(config))
    given = [seat.concurrency for seat in beside if (seat.provider, seat.url) == (config.provider, config.url)]
    most = min(filter(None, given), default=width(config))
    return _in_use.setdefault((asyncio.get_running_loop(), config.provider, config.url, most), asyncio.Semaphore(most))
