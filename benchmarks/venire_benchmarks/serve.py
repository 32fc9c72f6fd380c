"""Sweeps the load on a gateway: at each level, so many callers each wait for one vote after another."""

import asyncio
import os
import random
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from venire import egress
from venire.config import Egress, SeatConfig, parse
from venire.errors import SetupError
from venire.seats.fleet import KEY
from venire_benchmarks.workloads import source_words

FORMAT = 1
WORDS = 12  # in an item
QUESTION = "Is the text favourable on the whole?"
TIMEOUT_SECONDS = 600


async def measure(
    url: str, rules: Egress, file: Path | None, loads: Sequence[int], seconds: float, notify: Callable[[str], None]
) -> dict[str, Any]:
    egress.check(parse(SeatConfig, {"id": "fleet:gateway", "url": url}, "--url"), rules)
    caller = _Caller(url.rstrip("/").removesuffix("/v1"), source_words(file, "0"))
    notify("Warming up")
    await caller.level(1, 0)
    levels = []
    for callers in loads:
        notify(f"Timing {callers} at once")
        levels.append(await caller.level(callers, seconds))
    text = file.name if file else "generated"
    return {"format": "venire.bench.serve", "version": FORMAT, "url": url, "text": text, "levels": levels}


class _Caller:
    def __init__(self, url: str, words: list[str]) -> None:
        self._url, self._words, self._trusted = url, words, httpx.create_ssl_context()
        self._chance = random.Random(secrets.randbits(32))  # no cache holds an earlier run's items
        self._headers = {"Authorization": f"Bearer {key}"} if (key := os.environ.get(KEY, "").strip()) else {}

    async def level(self, callers: int, seconds: float) -> dict[str, Any]:
        """No vote starts after `seconds`, and those under way are waited for and counted."""
        started, latencies, counts = time.perf_counter(), list[float](), Counter[str]()

        async def call() -> None:
            settings: dict[str, Any] = {"trust_env": False, "verify": self._trusted, "timeout": TIMEOUT_SECONDS}
            async with httpx.AsyncClient(headers=self._headers, **settings) as client:
                while not counts or time.perf_counter() - started < seconds:
                    sent = time.perf_counter()
                    counts[result := await self._vote(client)] += 1
                    latencies.extend([time.perf_counter() - sent] * (result == "answered"))
                    await asyncio.sleep(self._chance.uniform(1, 2) if result == "refused" else 0)

        await asyncio.gather(*(call() for _ in range(callers)))
        percentiles = np.percentile(latencies, [50, 95, 99]).tolist() if latencies else [None] * 3
        return {
            "callers": callers,
            **{name: counts[name] for name in ("answered", "refused", "failed")},
            "verdicts_per_second": len(latencies) / (time.perf_counter() - started),
            "latency_seconds": dict(zip(("p50", "p95", "p99"), percentiles, strict=True)),
        }

    async def _vote(self, client: httpx.AsyncClient) -> str:
        start = self._chance.randrange(len(self._words) - WORDS)
        body = {"question": QUESTION, "items": [" ".join(self._words[start : start + WORDS])]}
        try:
            response = await client.post(f"{self._url}/v1/votes", json=body)
        except httpx.HTTPError as error:
            raise SetupError(f"The gateway at {self._url} gave no reply ({type(error).__name__}).") from error
        if response.is_client_error and response.status_code != 429:
            raise SetupError(f"The gateway at {self._url} answered {response.status_code}: {response.text[:200]}")
        if response.is_success and response.json()["verdicts"][0]["status"] != "failed":
            return "answered"
        return "refused" if response.status_code == 429 else "failed"
