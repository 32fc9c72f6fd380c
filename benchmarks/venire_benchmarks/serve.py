"""Sweeps the load on a gateway: at each level, so many callers each wait for one vote after another."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Any

import httpx

from venire_benchmarks.callers import QUESTION, Callers, Count, vote

FORMAT = 1


async def measure(
    callers: Callers, loads: Sequence[int], seconds: float, notify: Callable[[str], None]
) -> dict[str, Any]:
    notify("Warming up")
    await _level(callers, 1, 0)
    levels = []
    for load in loads:
        notify(f"Timing {load} at once")
        levels.append(await _level(callers, load, seconds))
    return {"format": "venire.bench.serve", "version": FORMAT, **callers.settings, "levels": levels}


async def _level(callers: Callers, load: int, seconds: float) -> dict[str, Any]:
    async def work(client: httpx.AsyncClient) -> bool:
        return await vote(client, {"question": QUESTION, "items": [callers.text()]})

    started, count = time.perf_counter(), Count()
    await asyncio.gather(*(callers.keep_at(work, started + seconds, count) for _ in range(load)))
    rate = len(count.latencies) / (time.perf_counter() - started)
    return {"callers": load, "verdicts_per_second": rate, **count.figures()}
