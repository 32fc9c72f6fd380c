"""One replica of one model: an engine behind the wire's format. It knows nothing of Ray."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from venire import home, storage
from venire_clusters.planner import Placed
from venire_serving import hub, wire
from venire_serving.contract import Absence, Engine, Lane, Message, ModelError, Outcome, Read, Written
from venire_serving.turns import Turns

LINGER_SECONDS = 0.25  # bulk work keeps giving way for this long, as a caller's next wave is on its way
HEALTH_SECONDS = 30
HEALTH_READ = Read([Message(role="user", content="Is water wet?")], ("yes", "no"))


class Host:
    engine: Engine
    _turns: Turns | None = None
    _worked = 0.0

    async def start(self, placed: Placed, on_gpu: bool) -> None:
        checkpoint = hub.locate(placed.hosted.model)
        with (home.folder("locks") / "start.lock").open("w") as lock:
            if on_gpu or placed.hosted.engine == "vllm":  # two that start at once misjudge the free memory
                await asyncio.to_thread(storage.locked, lock, wait=True)
            start = self._start_vllm if placed.hosted.engine == "vllm" else self._start_tree
            precision, context = await start(checkpoint, placed, on_gpu)
            await self.check_health()
        self._facts = {
            "revision": checkpoint.revision, "precision": precision, "billions": checkpoint.parameters() / 1e9,
            "context": context, "engine": placed.hosted.engine, "replicas": placed.hosted.most_replicas,
        }  # fmt: skip

    async def _start_tree(self, checkpoint: hub.Checkpoint, placed: Placed, on_gpu: bool) -> tuple[str, int]:
        from venire_serving import precision
        from venire_serving.tree.engine import TreeEngine

        chosen = precision.resolve(placed.hosted.precision)
        engine = await TreeEngine.load(checkpoint.folder, chosen, placed.cache if on_gpu else None)
        engine.runner.tapes.usable &= not (on_gpu and placed.hosted.eager)
        engine.runner.context = min(engine.runner.context, placed.context)
        self._turns = engine.turns = None if on_gpu else Turns(home.folder("locks"))
        self.engine = engine
        return chosen, engine.runner.context

    async def _start_vllm(self, checkpoint: hub.Checkpoint, placed: Placed, on_gpu: bool) -> tuple[str, int]:
        from venire_serving.vllm_engine import Share, VllmEngine

        hosted = placed.hosted
        share = Share(
            placed.context, placed.share, placed.cache, hosted.tensor_parallel, hosted.quantization, hosted.precision,
            hosted.eager,
        )  # fmt: skip
        self.engine = VllmEngine(checkpoint.folder, share)
        return f"vllm {hosted.quantization or hosted.precision}", placed.context

    async def facts(self) -> dict[str, Any]:
        return self._facts

    async def running(self) -> int:
        return 1

    async def reads(self, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]:
        with self._working(lane):
            return self._packed(await self.engine.read(wire.unpack_reads(batch), lane))

    async def writes(self, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]:
        with self._working(lane):
            written = await self.engine.write(list(map(wire.unpack_write, batch["writes"])), lane=lane)
        return self._packed(written)

    async def stream(self, write: dict[str, Any], lane: Lane) -> AsyncIterator[str | dict[str, Any]]:
        """Pieces of text, and then the outcome."""
        pieces: asyncio.Queue[str | None] = asyncio.Queue()
        with self._working(lane):
            call = self.engine.write([wire.unpack_write(write)], lambda _, text: pieces.put_nowait(text), lane)
            task = asyncio.ensure_future(call)
            task.add_done_callback(lambda _: pieces.put_nowait(None))
            try:
                while (piece := await pieces.get()) is not None:
                    yield piece
                yield self._packed(task.result())[0]
            finally:
                task.cancel()

    async def check_health(self) -> None:
        """The model must have run lately: for a caller, or else now."""
        if not self._worked or time.monotonic() - self._worked > HEALTH_SECONDS:
            (outcome,) = await self.engine.read([HEALTH_READ])
            if isinstance(outcome, Absence):
                raise ModelError(f"The model failed its health check: {outcome.detail}")
            self._worked = time.monotonic()

    def _packed(self, outcomes: Sequence[Outcome | Written]) -> list[dict[str, Any]]:
        if not all(isinstance(outcome, Absence) for outcome in outcomes):
            self._worked = time.monotonic()
        return list(map(wire.pack_outcome, outcomes))

    @contextmanager
    def _working(self, lane: Lane) -> Iterator[None]:
        hurry = self._turns.hurry() if self._turns and not lane.bulk else None
        try:
            yield
        finally:
            if hurry is not None:
                asyncio.get_running_loop().call_later(LINGER_SECONDS, os.close, hurry)
