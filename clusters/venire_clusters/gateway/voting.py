"""The routes of votes and jobs."""

import asyncio
from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, StreamingResponse

from venire.jury.sitting import Sitting
from venire.storage import StorageError
from venire.tables.reading import from_items
from venire_clusters.gateway import sizes
from venire_clusters.gateway.bodies import Vote
from venire_clusters.gateway.jobs import OPEN, Jobs
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_clusters.gateway.stored import Stored

POLL_SECONDS = 0.25
LINES = "application/x-ndjson"


def routes(service: Service, jobs: Jobs) -> APIRouter:
    router, limits, find = APIRouter(prefix="/v1"), service.fleet.gateway, service.job

    @router.post("/votes")
    async def vote(body: Vote) -> dict[str, Any]:
        """A jury votes on each item, and the verdicts come back in order."""
        jury = service.jury(body)
        sizes.check_vote(jury, body, limits.max_rows)
        reads = len(body.items) * sizes.reads_an_item(jury, body)
        with service.lane(bulk=sizes.is_bulk(writes=reads) if body.reason else sizes.is_bulk(reads)):
            verdicts, egress = await jury.avote_recorded(body.items)
        return {"egress": egress, "verdicts": [verdict.row() for verdict in verdicts]}

    @router.post("/jobs", status_code=202)
    async def submit(body: Vote) -> dict[str, Any]:
        """The same vote as a job, which survives a restart."""
        owner, jury = service.folder(), service.new_jury(body)
        jobs.check_room(owner)

        def store() -> Stored:
            sizes.check_job(jury, body, limits.max_job_rows)
            Sitting(jury.charge, from_items(body.items, "The list of items"))  # refuses what the job would fail on
            jobs.start(job := Stored.create(owner, body, len(body.items) * len(jury.charge.questions)))
            return job

        return (await asyncio.to_thread(store)).state()

    @router.get("/jobs")
    def list_jobs(limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> dict[str, Any]:
        """This key's jobs, newest first."""
        newest = sorted(service.folder().glob("job-*"), reverse=True)[:limit]
        return {"jobs": [Stored(folder).listing() for folder in newest]}

    @router.get("/jobs/{id}")
    def poll(id: str) -> dict[str, Any]:
        """A job's `status`: queued, running, done, cancelled or failed."""
        return find(id).state()

    @router.get("/jobs/{id}/results")
    def results(id: str) -> FileResponse:
        """A finished job's verdicts as JSON Lines, in the order of its items."""
        if (status := (job := find(id)).state()["status"]) != "done":
            raise RefusalError(409, f"The job is {status}; its stream has the verdicts so far.")
        return FileResponse(job.output, media_type=LINES)

    @router.get("/jobs/{id}/stream")
    def stream(id: str, after: Annotated[int, Query(ge=0, le=1 << 62)] = 0) -> StreamingResponse:
        """Its verdicts as they are reached, as JSON Lines. `after` skips those that were received before."""
        (job := find(id)).state()  # a job that cannot be read is refused before the reply begins
        return StreamingResponse(_follow(job, after, service), media_type=LINES)

    @router.post("/jobs/{id}/cancel")
    def cancel(id: str) -> dict[str, Any]:
        """Stops a job, and keeps its votes."""
        jobs.cancel(job := find(id))
        return job.state()

    @router.post("/jobs/{id}/resume")
    def resume(id: str) -> dict[str, Any]:
        """Takes up a cancelled or failed job where it stopped."""
        if (job := find(id)).state()["status"] in ("cancelled", "failed"):
            jobs.check_room(service.folder())
            jobs.start(job)
        return job.state()

    return router


async def _follow(job: Stored, after: int, service: Service) -> AsyncIterator[bytes]:
    while not service.draining():
        try:
            going, rows = job.state()["status"] in OPEN, job.rows(after)
        except StorageError:  # the reply has begun, so it is the job's status that tells of this
            return
        after += len(rows)
        if rows:
            yield b"\n".join(rows) + b"\n"
        elif not going:
            return
        await asyncio.sleep(0 if rows else POLL_SECONDS)
