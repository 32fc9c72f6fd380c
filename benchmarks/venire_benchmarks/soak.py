"""Keeps a fleet at mixed work, with a caller for each kind, and follows the memory of its processes."""

import asyncio
import time
from collections.abc import Callable
from typing import Any

import httpx
import numpy as np

from venire.errors import SetupError
from venire_benchmarks import memory
from venire_benchmarks.callers import Callers, Count
from venire_benchmarks.mixture import Mixture
from venire_clusters.fleet import COUNCIL

FORMAT = 1
SAMPLES = 200  # or one a second, if that is fewer
Sample = dict[str, Any]


async def measure(callers: Callers, minutes: float, pause: float, notify: Callable[[str], None]) -> dict[str, Any]:
    if not memory.held(callers.url):
        raise SetupError(
            f"No gateway's process is visible at {callers.url}; soak it from its own machine, as its user."
        )
    kinds = (await _mixture(callers)).kinds()
    counts, until = {name: Count() for name in kinds}, time.perf_counter() + 60 * minutes
    work = (callers.keep_at(kind, until, counts[name], pause) for name, kind in kinds.items())
    samples, _ = await asyncio.gather(_follow(callers.url, until, counts, notify), asyncio.gather(*work))
    return {
        "format": "venire.bench.soak", "version": FORMAT, **callers.settings, "minutes": minutes, "pause": pause,
        "kinds": {name: count.figures() for name, count in counts.items()},
        "processes": {name: _course(samples, name) for name in samples[0]["bytes"]}, "samples": samples,
    }  # fmt: skip


async def _mixture(callers: Callers) -> Mixture:
    names: list[str] = []

    async def look(client: httpx.AsyncClient) -> bool:
        names.extend(model["id"] for model in (await client.get("/v1/models")).raise_for_status().json()["data"])
        return True

    await callers.keep_at(look, 0, Count())
    councils = [name.removeprefix(COUNCIL) for name in names if name.startswith(COUNCIL)]
    if not (models := [name for name in names if not name.startswith(COUNCIL)]):
        raise SetupError(f"The gateway at {callers.url} lists no model.")
    return Mixture(callers, models, councils)


async def _follow(url: str, until: float, counts: dict[str, Count], notify: Callable[[str], None]) -> list[Sample]:
    started, samples = time.perf_counter(), list[Sample]()
    for number, due in enumerate(np.linspace(started, until, 1 + np.clip(round(until - started), 4, SAMPLES))):
        await asyncio.sleep(due - time.perf_counter())
        held, requests = await asyncio.to_thread(memory.held, url), sum(one.endings.total() for one in counts.values())
        samples.append({"minutes": round((time.perf_counter() - started) / 60, 3), "requests": requests, "bytes": held})
        if number % 10 == 0:
            notify(f"{samples[-1]['minutes']:.1f} minutes: {requests:,} requests, {sum(held.values()) / 1e6:,.0f} MB")
    return samples


def _course(samples: list[Sample], name: str) -> dict[str, Any]:
    """Caches fill in the first quarters. A leak shows as a rise from each quarter to the next."""
    sizes = np.array([sample["bytes"].get(name, 0) for sample in samples])
    return {
        "quarters_bytes": [int(np.median(part)) for part in np.array_split(sizes, 4)],
        "peak_bytes": int(max(sizes)),
    }
