"""The routes of deliberations."""

import re
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from fastapi.responses import FileResponse, HTMLResponse

import venire
from venire import Deliberation, Event, home, reports
from venire.ledger.events import ID
from venire_clusters.gateway.bodies import Question
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service


async def deliberate(service: Service, body: Question) -> Deliberation:
    def claim(event: Event) -> None:
        if event.event_type == "task_posed":
            (service.folder() / f"{event.session_id}.owned").touch()

    council = service.council(body, body.chair)
    return await council.aask(
        body.question, context=body.context, schema=body.answer_schema, seed=body.seed, watch=claim
    )


def summary(run: Deliberation) -> dict[str, Any]:
    """As `venire ask --json` prints it, with URLs in place of paths."""
    return {**reports.summary(run), **{part: f"/v1/deliberations/{run.id}/{part}" for part in ("ledger", "report")}}


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    def find(id: str) -> Path:
        path = home.folder("ledgers") / f"{id}.jsonl"
        if not (re.fullmatch(ID, id, re.ASCII) and (service.folder() / f"{id}.owned").exists() and path.exists()):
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

    @router.get("/deliberations/{id}/report")
    def report(id: str) -> HTMLResponse:
        """Its report."""
        return HTMLResponse(reports.render(venire.replay(find(id)), ".html"))

    @router.get("/deliberations/{id}/ledger")
    def ledger(id: str) -> FileResponse:
        """Its ledger, which `venire replay` opens."""
        return FileResponse(find(id), media_type="application/x-ndjson")

    return router
