"""Load on a gateway: callers that each make one request after another, of text that no cache holds."""

import asyncio
import os
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from venire import egress
from venire.config import Egress, SeatConfig, parse
from venire.errors import SetupError
from venire.seats.connection import bearer
from venire.seats.fleet import KEY
from venire_benchmarks.workloads import source_words

WORDS = 12  # in a text
QUESTION = "Is the text favourable on the whole?"
TIMEOUT_SECONDS = 600
Work = Callable[[httpx.AsyncClient], Awaitable[bool]]  # makes a request, and says whether its reply was as it should be


@dataclass
class Count:
    endings: Counter[str] = field(default_factory=Counter)
    latencies: list[float] = field(default_factory=list)

    def figures(self) -> dict[str, Any]:
        percentiles = np.percentile(self.latencies, [50, 95, 99]).tolist() if self.latencies else [None] * 3
        return {
            **{name: self.endings[name] for name in ("answered", "refused", "failed")},
            "latency_seconds": dict(zip(("p50", "p95", "p99"), percentiles, strict=True)),
        }


class Callers:
    def __init__(self, url: str, rules: Egress, file: Path | None) -> None:
        egress.check(parse(SeatConfig, {"id": "fleet:gateway", "url": url}, "--url"), rules)
        self.url, self.settings = url, {"url": url, "text": file.name if file else "generated"}
        self._words, self._trusted = source_words(file, "0"), httpx.create_ssl_context()

    def text(self, words: int = WORDS) -> str:
        start = random.randrange(len(self._words) - words)
        return " ".join(self._words[start : start + words])

    def client(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(
            base_url=self.url.rstrip("/").removesuffix("/v1"), headers=bearer(os.environ.get(KEY, "").strip()),
            trust_env=False, verify=self._trusted, timeout=TIMEOUT_SECONDS,
        )  # fmt: skip

    async def keep_at(self, work: Work, until: float, count: Count, pause: float = 0) -> None:
        """No request but a count's first starts after `until`, and the one under way is waited for and counted."""
        async with self.client() as client:
            while not count.endings or time.perf_counter() < until:
                sent, ending = time.perf_counter(), await self._ending(work, client, first=not count.endings)
                count.endings[ending] += 1
                count.latencies += [time.perf_counter() - sent] * (ending == "answered")
                await asyncio.sleep(pause if ending == "answered" else random.uniform(1, 2))

    async def _ending(self, work: Work, client: httpx.AsyncClient, first: bool) -> str:
        """What stops a first request is a fault of the set-up. Later it is a result, which must not be lost."""
        try:
            return "answered" if await work(client) else "failed"
        except httpx.HTTPStatusError as error:
            if (status := error.response.status_code) == 429:
                return "refused"
            if first and status < 500:
                raise SetupError(f"The gateway at {self.url} answered {status}: {error.response.text[:200]}") from None
        except httpx.HTTPError as error:
            if first and not isinstance(error, httpx.ReadTimeout):
                raise SetupError(f"The gateway at {self.url} gave no reply ({type(error).__name__}).") from error
        return "failed"


async def post(client: httpx.AsyncClient, route: str, body: dict[str, Any]) -> Any:
    return (await client.post(f"/v1/{route}", json=body)).raise_for_status().json()


async def vote(client: httpx.AsyncClient, body: dict[str, Any]) -> bool:
    return all(verdict["status"] != "failed" for verdict in (await post(client, "votes", body))["verdicts"])
