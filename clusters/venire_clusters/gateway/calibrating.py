"""Calibrations over HTTP. The gateway keeps none: the caller holds each, and sends it with a vote or a recount."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Self

from fastapi import APIRouter
from fastapi.responses import HTMLResponse, StreamingResponse
from pydantic import Field, StrictInt, model_validator

from venire import Calibration, VenireError, acalibrate
from venire.calibration import report
from venire.calibration.calibrating import LABELS
from venire.calibration.cascade import Many
from venire.jury.recount import Recount
from venire.jury.stored import Votes
from venire_clusters.gateway.bodies import Body, Name
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_clusters.gateway.voting import LINES

MOST_PLOTTED = 10  # questions in one report


class Source(Body):
    job: Name | None = Field(None, description="A finished job.")
    votes: Many[dict[str, Any]] | None = Field(None, description="Or rows with `votes`, which have no manifest.")

    @model_validator(mode="after")
    def _is_one(self) -> Self:
        if (self.job is None) == (self.votes is None):
            raise ValueError("give either a job or votes")
        return self


class Learning(Source):
    risk: float | None = Field(None, gt=0, lt=1, description="Certify that at most this share of verdicts err.")
    option: Name | None = Field(None, description="Bound only the verdicts of this option.")
    labels: Annotated[StrictInt, Field(ge=1, le=LABELS)] = LABELS


class Recounting(Source):
    calibration: dict[str, Any] | None = None


class Reporting(Body):
    calibration: dict[str, Any]


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @contextmanager
    def votes_of(body: Source) -> Iterator[Votes]:
        """An error names the job, and not where it lies."""
        if body.job is None:
            yield body.votes or []
            return
        if (status := (job := service.job(body.job)).state()["status"]) != "done":
            raise RefusalError(409, f"The job is {status}, and its votes are whole only once it is done.")
        try:
            yield job.output
        except VenireError as error:
            raise type(error)(str(error).replace(str(job.folder), job.folder.name)) from None

    @router.post("/calibrations")
    async def calibrate(body: Learning) -> dict[str, Any]:
        """Learns from votes on items with gold. The job's jury first casts the votes that those rows lack."""
        job = service.job(body.job) if body.job else None
        with service.lane(bulk=True), votes_of(body) as votes:
            calibration = await acalibrate(
                votes, risk=body.risk, option=body.option, labels=body.labels,
                jury=service.new_jury(job.charge()) if job else None, folder=job.folder if job else None,
            )  # fmt: skip
        return {**report.summary(calibration), "calibration": calibration.model_dump(mode="json")}

    @router.post("/calibrations/report")
    async def page(body: Reporting) -> HTMLResponse:
        """A calibration's report, as one page."""
        if len((calibration := Calibration.load(body.calibration)).lessons) > MOST_PLOTTED:
            raise RefusalError(413, f"A report may have {MOST_PLOTTED} questions; `venire calibrate` has no limit.")
        with service.lane(bulk=True):
            return HTMLResponse((await asyncio.to_thread(report.render, calibration)).encode(errors="replace"))

    @router.post("/recounts")
    def recount(body: Recounting) -> StreamingResponse:
        """Tallies votes again with no model, and gives the verdicts as JSON Lines."""
        with votes_of(body) as votes:
            return StreamingResponse(Recount(votes, body.calibration).lines(), media_type=LINES)

    return router
