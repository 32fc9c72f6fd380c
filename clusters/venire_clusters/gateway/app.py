"""The gateway as an ASGI application."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import HTMLResponse, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from venire import VenireError, purging
from venire.errors import UnavailableError
from venire.storage import StorageError
from venire_clusters.gateway import calibrating, calling, chat, deliberating, gating, voting
from venire_clusters.gateway.guard import Guard
from venire_clusters.gateway.jobs import Jobs
from venire_clusters.gateway.keys import Keys
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.service import Service
from venire_serving.schema import SchemaError

PURGE_SECONDS = 3600
FAULTS = (RefusalError, VenireError, SchemaError, RequestValidationError, HTTPException, RecursionError, OSError)
NO_STORAGE = "The gateway's disk is full, or this record is damaged; its log tells the operator which."


def create_app(service: Service, keys: Keys, started: Callable[[], None] = lambda: None) -> FastAPI:
    jobs, limits = Jobs(service), service.fleet.gateway

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        await service.models.open()
        jobs.open()
        purger = asyncio.ensure_future(_purge_for_ever(limits.retention_days))
        started()
        yield
        purger.cancel()
        await jobs.close()

    # FastAPI's own pages would load their scripts from the internet.
    app = FastAPI(title="Venire", version=version("venire"), docs_url=None, redoc_url=None, lifespan=lifespan)
    app.include_router(voting.routes(service, jobs))
    for part in (calibrating, deliberating, gating, calling, chat):
        app.include_router(part.routes(service))
    app.include_router(_own_routes(service, app))
    for kind in FAULTS:
        app.add_exception_handler(kind, _refuse)
    app.add_middleware(Guard, service=service, known=keys)
    if limits.origins:
        app.add_middleware(CORSMiddleware, allow_origins=limits.origins, allow_methods=["*"], allow_headers=["*"])
    return app


def _own_routes(service: Service, app: FastAPI) -> APIRouter:
    router = APIRouter()

    @router.get("/healthz")
    async def health() -> dict[str, Any]:
        """The gateway is alive."""
        return {"status": "ok"}

    @router.get("/readyz")
    async def readiness() -> dict[str, Any]:
        """Every model has a replica running."""
        if service.draining() or not all((await service.models.running()).values()):
            raise RefusalError(503, "The fleet is stopping, or a model has no replica.")
        return {"status": "ready"}

    @router.get("/metrics")
    async def metrics() -> Response:
        """For Prometheus."""
        await service.models.running()
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @router.get("/docs")
    def docs() -> HTMLResponse:
        """This page."""
        loader = ChoiceLoader([PackageLoader("venire_clusters", "gateway"), PackageLoader("venire", "reports")])
        page = Environment(loader=loader, autoescape=True).get_template("docs.html.jinja")
        return HTMLResponse(page.render(api=app.openapi()))

    return router


async def _refuse(_: Request, error: Exception) -> Response:
    match error:
        case RefusalError():
            return error.response()
        case HTTPException():
            response = RefusalError(error.status_code, f"{error.detail}.").response()
            response.headers.update(error.headers or {})
            return response
        case RequestValidationError():
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"][1:]))[:200] or "the body"
            problem = "this parameter is not supported" if first["type"] == "extra_forbidden" else first["msg"]
            return RefusalError(422, f"{place}: {problem.removeprefix('Value error, ')}.").response()
        case SchemaError():
            return RefusalError(422, f"In the schema, {error}.").response()
        case RecursionError():
            return RefusalError(422, "The body is nested too deeply.").response()
        case StorageError() | OSError():
            logging.getLogger("venire").error("%s", error)  # it names a path, which is for the operator alone
            return RefusalError(507, NO_STORAGE).response()
        case UnavailableError():
            return RefusalError(503, "A seat is not answering; try again later.").response()
    return RefusalError(422, str(error)[:2000]).response()


async def _purge_for_ever(days: float | None) -> None:
    while days:
        with suppress(OSError, StorageError):  # a file that went meanwhile; the next round sees to the rest
            await asyncio.to_thread(purging.purge, days=days, served=True)
        await asyncio.sleep(PURGE_SECONDS)
