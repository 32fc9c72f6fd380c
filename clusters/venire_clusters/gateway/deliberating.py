"""The routes of deliberations."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse
from pydantic import Field, StrictBool

import venire
from venire import Council, Deliberation, Event, home, reports
from venire.calibration.cascade import Many
from venire.council import Options
from venire.ledger.events import ID
from venire.protocols.panel import MOST_DIMENSIONS, MOST_MEMBERS
from venire_clusters.gateway.bodies import Name, Seating, Seed
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service, lowered


class Sitting(Seating):
    chair: Name | None = None
    protocol: Literal["quorum", "deliberate", "decide", "roundtable", "single"] | None = None
    lenses: list[Name | None] = Field([], max_length=MOST_MEMBERS, description="For each member in turn, by name.")
    rubric: list[Name] = Field([], max_length=MOST_DIMENSIONS, description="What a roundtable scores.")
    seed: Seed | None = None
    budget: Annotated[float, Field(ge=0, allow_inf_nan=False, strict=True)] | None = Field(
        None, description="In US dollars. It can lower the council's own budget, and never raise it."
    )


class Question(Sitting):
    question: str
    context: Many[str] | Annotated[dict[Name, str], Field(fail_fast=True)] = Field(
        [], description="The documents' texts, or the texts by name."
    )
    answer_schema: dict[str, Any] | None = Field(None, alias="schema")
    if_worthwhile: StrictBool = False
    task_type: Name | None = None
    complexity: Annotated[float, Field(ge=0, le=1, strict=True)] | None = None


async def deliberate(service: Service, body: Question) -> Deliberation:
    council, options = _convened(service, body)
    options |= Options(context=body.context, schema=body.answer_schema, if_worthwhile=body.if_worthwhile)
    options |= Options(task_type=body.task_type, complexity=body.complexity)
    return await council.aask(body.question, **options)


def _convened(service: Service, body: Sitting) -> tuple[Council, Options]:
    def claim(event: Event) -> None:
        if event.event_type == "task_posed":
            service.mark(event.session_id).touch()

    config, seats = service.seating(body)
    chair = service.seat(config, body.chair) if body.chair else None
    council = Council(seats, chair, config=config, lenses=body.lenses, rubric=body.rubric)
    return council, Options(protocol=body.protocol, seed=body.seed, budget=lowered(config, body.budget), watch=claim)


def summary(run: Deliberation) -> dict[str, Any]:
    """As `venire ask --json` prints it, with URLs in place of paths."""
    return {**reports.summary(run), **links(run.id)}


def links(id: str) -> dict[str, str]:
    return {part: f"/v1/deliberations/{id}/{part}" for part in ("ledger", "report")}


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    def find(id: str) -> Path:
        path = home.folder("ledgers") / f"{id}.jsonl"
        if not (re.fullmatch(ID, id, re.ASCII) and service.mark(id).exists() and path.exists()):
            raise RefusalError(404, "This key has no such deliberation.")
        return path

    @router.post("/deliberations")
    async def ask(body: Question) -> dict[str, Any]:
        """A council deliberates, and the reply waits for its end. With no verdict, `answer` is null."""
        return summary(await deliberate(service, body))

    @router.get("/deliberations")
    def list_deliberations() -> dict[str, Any]:
        """The ids of this key's newest thousand."""
        return {"deliberations": sorted((path.stem for path in service.folder().glob("*.owned")), reverse=True)[:1000]}

    @router.get("/deliberations/{id}")
    def replay(id: str) -> dict[str, Any]:
        """A deliberation, rebuilt from its ledger."""
        return summary(venire.replay(find(id)))

    @router.post("/deliberations/{id}/rerun")
    async def rerun(id: str, body: Sitting) -> dict[str, Any]:
        """Puts its question and documents to a council again. The new record names it."""
        ledger, (council, options) = find(id), _convened(service, body)
        return summary(await council.arerun(ledger, **options))

    @router.get("/deliberations/{id}/report")
    def report(id: str) -> HTMLResponse:
        """Its report."""
        return HTMLResponse(reports.render(venire.replay(find(id)), ".html"))

    @router.get("/deliberations/{id}/ledger")
    def ledger(id: str) -> FileResponse:
        """Its ledger, which `venire replay` opens."""
        return FileResponse(find(id), media_type="application/x-ndjson")

    return router
