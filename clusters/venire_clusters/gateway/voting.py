"""The routes of votes and jobs."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated, Any

from fastapi import APIRouter, Query
from fastapi.responses import FileResponse, StreamingResponse

from venire import Jury
from venire.jury.sitting import Sitting
from venire.storage import StorageError
from venire.tables.reading import from_items
from venire_clusters.gateway.bodies import Vote
from venire_clusters.gateway.jobs import OPEN, Jobs
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_clusters.gateway.stored import Stored
from venire_serving.wire import MOST_CHARACTERS

WAITED_FOR = 32  # reads for each model; a larger vote is bulk work
READS_A_WRITE = 4
MOST_READS = 100_000  # of a vote that is not a job
POLL_SECONDS = 0.25
LINES = "application/x-ndjson"


def routes(service: Service, jobs: Jobs) -> APIRouter:
    router, limits, find = APIRouter(prefix="/v1"), service.fleet.gateway, service.job

    @router.post("/votes")
    async def vote(body: Vote) -> dict[str, Any]:
        """A jury votes on each item, and the verdicts come back in order."""
        jury = service.jury(body)
        reads = _reads_a_model(jury, body)
        if (
            len(body.items) > limits.max_rows
            or reads * len({juror.config.id for juror in jury.charge.jurors}) > MOST_READS
        ):
            raise RefusalError(
                413, f"A vote may have {limits.max_rows:,} items and {MOST_READS:,} reads; submit a job."
            )
        texts = len(repr(body.items)) / len(body.items) + len(
            body.model_dump_json(exclude={"items", "calibration"})
        ) / len(jury.charge.questions)
        if max(texts, len(body.instructions or "")) * reads > MOST_CHARACTERS:
            raise RefusalError(
                413, f"A vote's prompts may have {MOST_CHARACTERS:,} characters for each model; submit a job."
            )
        with service.lane(bulk=reads * (READS_A_WRITE if body.reason else 1) > WAITED_FOR):
            verdicts, egress = await jury.avote_recorded(body.items)
        return {"egress": egress, "verdicts": [verdict.row() for verdict in verdicts]}

    @router.post("/jobs", status_code=202)
    async def submit(body: Vote) -> dict[str, Any]:
        """The same vote as a job, which survives a restart."""
        if len(body.items) > limits.max_job_rows:
            raise RefusalError(413, f"A job may have {limits.max_job_rows:,} items.")
        owner, charge = service.folder(), service.new_jury(body).charge
        jobs.check_room(owner)

        def store() -> Stored:
            Sitting(charge, from_items(body.items, "The list of items"))  # refuses what the job would fail on
            jobs.start(job := Stored.create(owner, body, len(body.items) * len(charge.questions)))
            return job

        return (await asyncio.to_thread(store)).state()

    @router.get("/jobs")
    def list_jobs(limit: Annotated[int, Query(ge=1, le=1000)] = 100) -> dict[str, Any]:
        """This key's jobs, newest first."""
        newest = sorted(service.folder().glob("job-*"), reverse=True)[:limit]
        return {"jobs": list(map(_listed, newest))}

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


def _listed(folder: Path) -> dict[str, Any]:
    """A job that a full disk or damage hides must not seem to be gone."""
    try:
        return Stored(folder).state()
    except StorageError:
        return {"id": folder.name, "status": "unreadable"}


def _reads_a_model(jury: Jury, body: Vote) -> int:
    form = jury.charge.form
    return (
        len(body.items)
        * (len(body.lenses) or 1)
        * len(jury.charge.questions)
        * (len(form.pairs) if form.compares else 1)
    )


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
