"""Bulk votes that outlive their request and the gateway."""

import asyncio
import shutil
import threading
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from itertools import compress
from pathlib import Path

from venire import Progress, Summary, VenireError, Verdict, home, storage
from venire.errors import UnavailableError
from venire.jury.job import Job
from venire.purging import RUNNING
from venire.seats import LANE
from venire.seats.fleet import LINK
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_clusters.gateway.stored import Stored
from venire_serving.contract import PASSING, Lane

OPEN = ("queued", "running")
WORTH_WAITING = set(PASSING) - {"no_money"}  # a job's budget does not grow
PAUSES = (5.0, 30.0, 90.0)  # seconds before each further pass over the votes that an outage kept away
ROOM_SECONDS = 1.0


class Jobs:
    """Runs them on a thread of their own, so that reading and sorting a large one holds up no request."""

    def __init__(self, service: Service) -> None:
        self._service, self._loop = service, asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="venire-jobs", daemon=True)
        self._slots = asyncio.Semaphore(service.fleet.gateway.jobs_at_once)
        self._running: dict[Path, Future[None]] = {}
        service.metrics.jobs.set_function(lambda: len(self._running))

    def open(self) -> None:
        """Takes up whatever the last gateway left unfinished."""
        self._thread.start()
        for folder in home.folder("fleet").glob("*/part-job-*"):
            shutil.rmtree(folder)
        for folder in sorted(home.folder("fleet").glob("*/job-*"), key=lambda folder: folder.name):
            if Stored(folder).listing()["status"] in OPEN:
                self.start(Stored(folder))

    async def close(self) -> None:
        async def stop() -> None:
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(stop(), self._loop))
        self._loop.call_soon_threadsafe(self._loop.stop)

    def check_room(self, owner: Path) -> None:
        most = self._service.fleet.gateway.max_jobs
        if sum(folder.parent == owner for folder in list(self._running)) >= most:
            raise RefusalError(429, f"A key may have {most} unfinished jobs.")

    def start(self, job: Stored) -> None:
        if job.folder not in self._running:
            job.set("queued", among=(*OPEN, "cancelled", "failed"))
            self._running[job.folder] = running = asyncio.run_coroutine_threadsafe(self._run(job), self._loop)
            running.add_done_callback(lambda _: self._running.pop(job.folder, None))

    def cancel(self, job: Stored) -> None:
        job.set("cancelled", among=OPEN)
        if running := self._running.get(job.folder):
            running.cancel()

    async def _run(self, job: Stored) -> None:
        LANE.set(Lane(job.folder.parent.name))
        LINK.set(self._service.models)
        try:
            with (job.folder / RUNNING).open("w") as lock:
                while not storage.locked(lock):  # a run that was just cancelled has not yet let go
                    await asyncio.sleep(0.05)
                async with self._slots:
                    job.set("running", among=OPEN)
                    summary = asdict(await self._passes(job))
                job.set("done", OPEN, {key: one for key, one in summary.items() if key not in ("output", "manifest")})
        except Exception as error:
            cause = str(error) if isinstance(error, VenireError) else getattr(error, "message", type(error).__name__)
            await _fail(job, cause.replace(str(job.folder), job.folder.name))

    async def _passes(self, job: Stored) -> Summary:
        for pause in PAUSES:
            with suppress(UnavailableError):  # Serve may yet bring the seat back
                summary = await self._pass(job)
                if summary.absences.isdisjoint(WORTH_WAITING):
                    return summary
            await asyncio.sleep(pause)
        held: list[tuple[int, Verdict]] = []
        summary = await self._pass(job, held)
        job.add(held)
        return summary

    async def _pass(self, job: Stored, held: list[tuple[int, Verdict]] | None = None) -> Summary:
        """A row that another pass could change is not streamed, but put in `held`."""

        def publish(progress: Progress) -> None:
            mendable = [any(a["kind"] in WORTH_WAITING for a in one.absences.values()) for _, one in progress.judged]
            job.add([one for one, later in zip(progress.judged, mendable, strict=True) if not later])
            if held is not None:
                held.extend(compress(progress.judged, mendable))

        sitting = self._service.new_jury(job.charge()).sitting(job.input)
        return await Job(sitting, job.input, job.output, job.folder).run(watch=publish)


async def _fail(job: Stored, cause: str) -> None:
    """On a full disk even this has to wait, or the job would be said to run for ever."""
    while job.folder.exists():
        with suppress(storage.StorageError):
            return job.set("failed", OPEN, error=cause)
        await asyncio.sleep(ROOM_SECONDS)
