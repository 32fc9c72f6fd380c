"""What every benchmark has: one local model, its peers, and an account of the machine."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, cast

from venire.config import Egress, SeatConfig, parse
from venire.dispatch import Juror, seat_all
from venire.errors import SetupError
from venire.seats.local import LocalSeat
from venire_benchmarks import memory
from venire_kernels.processor import usable_cores
from venire_serving import precision
from venire_serving.tree.engine import TreeEngine

ENGINE = "venire"
SETTLE_SECONDS = 1.5  # the last engine's threads spin for a while after their work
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


def jurors(settings: Settings, constraints: Sequence[str] = ("schema",)) -> list[Juror]:
    """The engine, and then each peer under each way of constraining it."""
    if settings.seat.provider != "local":
        raise SetupError(f"The benchmark runs a local seat, not {settings.seat.id}; give a server with --peer URL.")
    peer = {"id": f"compat:{settings.seat.model}", "concurrency": PEER_CONCURRENCY}
    names = {(url, way): f"{url} ({way})" if constraints[1:] else url for url in settings.peers for way in constraints}
    peers = [
        parse(SeatConfig, {**peer, "name": name, "url": url, "constrain": way}, "--peer")
        for (url, way), name in names.items()
    ]
    seats = [settings.seat.model_copy(update={"name": ENGINE}), *peers]
    return [juror for seat in seats for juror in seat_all([seat], settings.egress)]


def engine_of(juror: Juror) -> TreeEngine:
    return cast(TreeEngine, cast(LocalSeat, juror.seat).engine)


def describe(settings: Settings, seated: list[Juror]) -> dict[str, Any]:
    return {
        "model": settings.seat.model,
        "revision": seated[0].facts.revision,
        "precision": seated[0].facts.precision,
        "text": settings.file.name if settings.file else "generated",
        "seed": settings.seed,
        "repeats": settings.repeats,
        **machine(),
        "peak_memory_bytes": {juror.name: memory.peak_bytes(juror.config.url) for juror in seated},
    }


def machine() -> dict[str, Any]:
    return {
        "machine": {"architecture": platform.machine(), "cores": usable_cores(), "device": precision.device().type},
        "versions": {name: version(name) for name in ("venire", "torch", "transformers")},
    }
