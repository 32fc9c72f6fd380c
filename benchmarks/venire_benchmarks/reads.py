"""Reads a second on the tree engine and on OpenAI-compatible peers: the same prompts, in turn, each from cold."""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Any, cast

import numpy as np

from venire.dispatch import Juror, seated
from venire.errors import SetupError
from venire_benchmarks import contest, floor
from venire_benchmarks.contest import ENGINE, SETTLE_SECONDS, Settings
from venire_benchmarks.shapes import distinct_tokens
from venire_benchmarks.workloads import WORKLOADS, Workload, source_words
from venire_serving.contract import Absence, Precision, Read

FORMAT = 1


@dataclass(frozen=True)
class Run:
    """One engine's pass over one workload, with all reads sent at once."""

    latencies: list[float]
    first_option: list[float]

    @property
    def rate(self) -> float:
        return len(self.latencies) / max(self.latencies)


async def measure(settings: Settings, notify: Callable[[str], None]) -> dict[str, Any]:
    jurors = contest.jurors(settings)
    words = source_words(settings.file, settings.seed)
    async with seated(jurors):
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
        **contest.describe(settings, jurors),
        "workloads": results,
        "ratio": geometric_mean(result["ratio"] for result in results) if settings.peers else None,
        "floor_share": geometric_mean(result["floor_share"] for result in results),
    }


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
    engine = contest.engine_of(ours)
    runs: dict[str, list[Run]] = {juror.name: [] for juror in jurors}
    rates = []
    for _ in range(settings.repeats):
        reads = workload.reads(words, settings.seed, settings.scale, _nonce())
        await engine.forget()
        await asyncio.sleep(SETTLE_SECONDS if settings.peers else 0)
        runs[ENGINE].append(await _run(ours, reads))
        rates.append(await floor.matrix_rate(cast(Precision, ours.facts.precision)))  # no peer's threads spin by now
        for juror in jurors[1:]:
            runs[juror.name].append(await _run(juror, reads))
    prompts = [engine.chat.tokens(read.messages) for read in reads]
    tokens, distinct = sum(map(len, prompts)), distinct_tokens(prompts)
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
