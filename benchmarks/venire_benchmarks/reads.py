"""Reads a second on the tree engine and on OpenAI-compatible peers: the same prompts, in turn, each from cold."""

import asyncio
import platform
import secrets
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from importlib.metadata import version
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean, median
from typing import Any, cast

import numpy as np

from venire.config import Egress, SeatConfig, parse
from venire.dispatch import Juror, seat_all
from venire.errors import SetupError
from venire.seats.local import LocalSeat
from venire_benchmarks import floor, memory
from venire_benchmarks.workloads import WORKLOADS, Workload, source_words
from venire_kernels.processor import usable_cores
from venire_serving import precision
from venire_serving.contract import Absence, Precision, Read
from venire_serving.tree.cache import common_length
from venire_serving.tree.engine import TreeEngine

FORMAT = 1
ENGINE = "venire"
SETTLE_SECONDS = 0.5  # the last engine's threads spin for a while after their work
PEER_CONCURRENCY = 256


@dataclass(frozen=True)
class Settings:
    seat: SeatConfig
    peers: Sequence[str]
    egress: Egress
    file: Path | None
    seed: str
    repeats: int
    scale: int


@dataclass(frozen=True)
class Run:
    """One engine's pass over one workload, with all reads sent at once."""

    latencies: list[float]
    first_option: list[float]

    @property
    def rate(self) -> float:
        return len(self.latencies) / max(self.latencies)


async def measure(settings: Settings, notify: Callable[[str], None]) -> dict[str, Any]:
    ours, *peers = jurors = _jurors(settings)
    words = source_words(settings.file, settings.seed)
    async with AsyncExitStack() as stack:
        for juror in reversed(jurors):
            await stack.enter_async_context(juror)
        for juror in jurors:
            notify(f"Warming up {juror.name}")
            await _run(juror, WORKLOADS[0].reads(words, "warm-up", 1, _nonce())[:32])
        results = []
        for workload in WORKLOADS:
            notify(f"Timing {workload.name}")
            results.append(await _compare(workload, words, jurors, settings))
    return {
        "format": "venire.bench.reads",
        "version": FORMAT,
        "model": settings.seat.model,
        "revision": ours.facts.revision,
        "precision": ours.facts.precision,
        "text": settings.file.name if settings.file else "generated",
        "seed": settings.seed,
        "repeats": settings.repeats,
        "machine": {"architecture": platform.machine(), "cores": usable_cores(), "device": precision.device().type},
        "versions": {name: version(name) for name in ("venire", "torch", "transformers")},
        "workloads": results,
        "ratio": geometric_mean(result["ratio"] for result in results) if peers else None,
        "floor_share": geometric_mean(result["floor_share"] for result in results),
        "peak_memory_bytes": {juror.name: memory.peak_bytes(juror.config.url) for juror in jurors},
    }


def _jurors(settings: Settings) -> list[Juror]:
    if settings.seat.provider != "local":
        raise SetupError(f"The benchmark runs a local seat, not {settings.seat.id}; give a server with --peer URL.")
    peer = {"id": f"compat:{settings.seat.model}", "concurrency": PEER_CONCURRENCY}
    peers = [parse(SeatConfig, {**peer, "name": url, "url": url}, "--peer") for url in settings.peers]
    return seat_all([settings.seat.model_copy(update={"name": ENGINE}), *peers], settings.egress)


def _nonce() -> str:
    return str(1000 + secrets.randbelow(9000))


async def _run(juror: Juror, reads: list[Read]) -> Run:
    await asyncio.sleep(SETTLE_SECONDS if juror.config.url else 0)
    started = time.perf_counter()

    async def timed(read: Read) -> tuple[float, float]:
        (outcome,) = await juror.read([read], least_mass=0)
        if isinstance(outcome, Absence):
            raise SetupError(f"{juror.name} failed a read, so nothing can be timed: {outcome.detail}")
        return time.perf_counter() - started, outcome.probabilities[0]

    latencies, probabilities = zip(*await asyncio.gather(*map(timed, reads)), strict=True)
    return Run(list(latencies), list(probabilities))


async def _compare(workload: Workload, words: list[str], jurors: list[Juror], settings: Settings) -> dict[str, Any]:
    ours = jurors[0]
    engine = cast(TreeEngine, cast(LocalSeat, ours.seat).engine)
    runs: dict[str, list[Run]] = {juror.name: [] for juror in jurors}
    rates = []
    for _ in range(settings.repeats):
        reads = workload.reads(words, settings.seed, settings.scale, _nonce())
        await engine.forget()
        await asyncio.sleep(SETTLE_SECONDS if settings.peers else 0)
        rates.append(await floor.matrix_rate(cast(Precision, ours.facts.precision)))
        for juror in jurors:
            runs[juror.name].append(await _run(juror, reads))
    prompts = sorted(engine.chat.tokens(read.messages) for read in reads)
    tokens = sum(map(len, prompts))
    distinct = tokens - sum(common_length(np.array(one), np.array(next_one)) for one, next_one in pairwise(prompts))
    allowed = len(reads) * max(rates) / (2e9 * cast(float, ours.facts.cost) * distinct)
    engines = {name: _figures(passes, runs[ENGINE]) for name, passes in runs.items()}
    speed, *peer_speeds = (figures["reads_per_second"] for figures in engines.values())
    return {
        "name": workload.name,
        "reads": len(reads),
        "tokens": tokens,
        "distinct_tokens": distinct,
        "engines": engines,
        "ratio": speed / max(peer_speeds) if peer_speeds else None,
        "matrix_gflops": max(rates) / 1e9,
        "floor_reads_per_second": allowed,
        "floor_share": speed / allowed,
    }


def _figures(runs: list[Run], ours: list[Run]) -> dict[str, Any]:
    percentiles = np.percentile([run.latencies for run in runs], [50, 95, 99]).tolist()
    return {
        "reads_per_second": median(run.rate for run in runs),
        "each_repeat": [run.rate for run in runs],
        "latency_seconds": dict(zip(("p50", "p95", "p99"), percentiles, strict=True)),
        "largest_probability_gap": float(np.abs(np.subtract(runs[-1].first_option, ours[-1].first_option)).max()),
    }
