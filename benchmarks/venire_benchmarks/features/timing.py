"""Puts every task through one interface after another, so that only one has its models at work."""

import asyncio
import json
import os
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any
from unittest.mock import patch

from venire import CouncilConfig
from venire.config import SeatConfig, parse
from venire.dispatch import seat_all, seated
from venire.errors import InputError, SetupError, nearest
from venire_benchmarks import contest
from venire_benchmarks.features import floors, served, tasks
from venire_benchmarks.features.commands import Commands
from venire_benchmarks.features.library import Library
from venire_benchmarks.features.tasks import FEATURES, Feature, Row, Task
from venire_benchmarks.workloads import LENSES

FORMAT = 1
PEER = "peer"
PATIENCE_SECONDS = 3600


@dataclass(frozen=True)
class Choice:
    seat: SeatConfig
    chair: SeatConfig
    data: Path | None
    features: Sequence[str]  # the starts of their names
    interfaces: Sequence[str]
    scale: int  # of the features that call a seat
    peer: CouncilConfig | None


async def measure(choice: Choice, notify: Callable[[str], None]) -> dict[str, Any]:
    _check(choice)
    features = _chosen(choice.features)
    with TemporaryDirectory() as name, patch.dict(os.environ, VENIRE_HOME=name):  # it leaves no records behind
        (file := Path(name, "council.yaml")).write_text(json.dumps(_council(choice.seat, choice.chair)))
        config = CouncilConfig.load(file)
        work = [
            tasks.task(feature, size, choice.scale if _calls(feature) else 1, choice.data, Path(mkdtemp(dir=name)))
            for feature in features
            for size in tasks.SIZES
        ]
        openers: dict[str, Callable[[], AbstractAsyncContextManager[Any]]] = {
            "Python": lambda: Library(config), "CLI": lambda: Commands(file), "HTTP": lambda: served.gateway(file),
            "MCP": lambda: served.mcp_server(file), PEER: lambda: Library(choice.peer or config),
        }  # fmt: skip
        lines = [_line(task) for task in work]
        async with seated(jurors := seat_all([choice.seat, choice.chair], config.egress)):
            meter = floors.Meter(jurors) if choice.seat.provider == "local" else None
            for way in (*choice.interfaces, *[PEER] * bool(choice.peer)):
                async with openers[way]() as interface:
                    await _go_through(
                        way, interface, list(zip(work, lines, strict=True)), meter if way == "Python" else None, notify
                    )
    about = {
        "seats": [choice.seat.id, choice.chair.id],
        "precision": jurors[0].facts.precision,
        "text": choice.data and choice.data.name,
    }
    return {"format": "venire.bench.features", "version": FORMAT, **about, **contest.machine(), "tasks": lines}


def peer_of(seat: SeatConfig, url: str, council: CouncilConfig) -> CouncilConfig:
    served = {"id": f"compat:{seat.model}", "url": url, "concurrency": contest.PEER_CONCURRENCY}
    return council.model_copy(update={"jury": (parse(SeatConfig, served, "--peer"),)})


def _check(choice: Choice) -> None:
    if {choice.seat.provider, choice.chair.provider} not in ({"local"}, {"fake"}):
        raise SetupError("The benchmark's seat and its chair must both be local, or both fake.")
    if choice.data and not choice.data.is_dir():
        raise InputError(f"{choice.data} is not a folder.")
    if "MCP" in choice.interfaces:
        import_module("venire.mcp.server")  # it names its extra now, and not once the others have been timed


def _chosen(starts: Sequence[str]) -> list[Feature]:
    names = [feature.name for feature in FEATURES]
    if unknown := [start for start in starts if not any(name.startswith(start) for name in names)]:
        raise InputError(f"There is no feature {unknown[0]!r}; {nearest(unknown[0], names)}")
    return [feature for feature in FEATURES if feature.name.startswith(tuple(starts) or "")]


def _council(seat: SeatConfig, chair: SeatConfig) -> Row:
    """One model is the jury, and under three lenses the members."""
    juror, chairman = ({"id": one.id, "precision": one.precision} for one in (seat, chair))
    members = [{**juror, "name": f"member{at}", "lens": lens} for at, lens in enumerate(LENSES[:3])]
    return {"name": "bench", "jury": [juror], "members": members, "chairman": chairman}


def _calls(feature: Feature) -> bool:
    return feature.source in tasks.SETS


def _line(task: Task) -> Row:
    about = {"feature": task.feature.name, "source": task.feature.source, "size": task.size, "rows": len(task.rows)}
    return {**about, **floors.of_json(task), "seconds": {}, "failed": {}}


def _offers(way: str, interface: object, feature: Feature) -> bool:
    """A peer is given only reads, as its replies would be other work. MCP's vote takes no reasons."""
    writes = feature.call == "ask" or "reason" in feature.settings
    lacking = (way == PEER and (writes or not _calls(feature))) or (way == "MCP" and "reason" in feature.settings)
    return hasattr(interface, feature.call) and not lacking


async def _go_through(
    way: str, interface: Any, work: list[tuple[Task, Row]], meter: floors.Meter | None, notify: Callable[[str], None]
) -> None:
    offered = [(replace(task), line) for task, line in work if _offers(way, interface, task.feature)]
    if way != "CLI":
        await _warm_up(interface, [task for task, _ in offered])
    for task, line in offered:
        if meter:
            await meter.clear()
        line["failed"][way] = await _do(interface, task)
        line["seconds"][way] = task.seconds
        line |= {"peak_bytes": task.peak_bytes} if task.peak_bytes else {}
        line |= await meter.take() if meter and _calls(task.feature) else {}
        notify(f"{task.feature.name} x{task.size}, {way}: {task.seconds:.3f} s")


async def _do(interface: Any, task: Task) -> int:
    """Returns how many rows failed."""
    try:
        done = await asyncio.wait_for(getattr(interface, task.feature.call)(task), PATIENCE_SECONDS)
    except TimeoutError:
        raise SetupError(f"{task.feature.name} took over an hour; choose a smaller model or scale.") from None
    if done is not None and len(done) != len(task.rows):
        raise SetupError(f"{task.feature.name} gave {len(done)} results for {len(task.rows)} rows.")
    return sum(
        one.get("status", one.get("outcome")) in ("failed", "timeout") or one.get("answer", "") is None
        for one in done or ()
    )


async def _warm_up(interface: Any, work: list[Task]) -> None:
    """A process that lasts loads its models and its modules once, and that is not timed."""
    for task in {task.feature.call: task for task in work}.values():
        folder = Path(mkdtemp(dir=os.environ["VENIRE_HOME"]))
        await _do(interface, tasks.task(replace(task.feature, name="warm-up"), 1, 1, None, folder))
