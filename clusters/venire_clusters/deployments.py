"""The Serve application: one deployment for each model. Import it only once `isolation` has been applied."""

import asyncio
import gc
import hashlib
import math
import os
import re
from collections.abc import AsyncIterator
from typing import Any

import psutil
from ray import serve
from ray.serve.config import RequestRouterConfig

from venire.config import parse
from venire_clusters import planner
from venire_clusters.fleet import Fleet
from venire_clusters.host import HEALTH_SECONDS, Host
from venire_clusters.planner import Placed, Plan
from venire_serving.contract import Lane

APPLICATION = "venire"
AFFINE = "ray.serve.experimental.consistent_hash_router:ConsistentHashRouter"
MOST_ONGOING = MOST_QUEUED = 256  # batches for each replica, and for each model; Ray's default of 5 starves batching
QUIET_LOGS = {"log_level": "WARNING", "enable_access_log": False}


class Replica(Host):
    async def __init__(self, placed: Placed, on_gpu: bool) -> None:  # type: ignore[misc]
        if "OMP_NUM_THREADS" not in psutil.Process().environ():  # then Ray has just set it, to 1
            os.environ.pop("OMP_NUM_THREADS", None)
        gc.set_threshold(50_000)
        await self.start(placed, on_gpu)
        gc.freeze()  # the millions of objects that torch and transformers keep need never be searched


class Roster:
    """The application's root, which says which plan it was deployed from."""

    def __init__(self, mark: str, *models: Any) -> None:
        self._mark = mark

    async def mark(self) -> str:
        return self._mark


def deployment_name(model: str) -> str:
    return f"{re.sub(r'[^A-Za-z0-9]+', '-', model)[-40:].strip('-')}-{hashlib.sha256(model.encode()).hexdigest()[:6]}"


def mark(plan: Plan) -> str:
    return hashlib.sha256(repr([(one.hosted, one.context) for one in plan.models]).encode()).hexdigest()


def application(plan: Plan) -> Any:
    on_gpu = bool(plan.fleet.hardware.gpus)
    ordered = sorted(plan.models, key=lambda placed: -placed.share)
    models = [serve.deployment(Replica).options(**options(one, on_gpu)).bind(one, on_gpu) for one in ordered]
    root = serve.deployment(Roster).options(ray_actor_options={"num_cpus": 0}, logging_config=QUIET_LOGS)
    return root.bind(mark(plan), *models)


def build(arguments: dict[str, Any]) -> Any:
    """The entry of a Serve config, as the Helm chart writes it."""
    return application(planner.plan(parse(Fleet, arguments["fleet"], "The fleet").completed()))


def options(placed: Placed, on_gpu: bool) -> dict[str, Any]:
    """A fraction of a GPU does not limit memory, so it is the plan's share: Ray then cannot overfill a card."""
    hosted = placed.hosted
    ways, least, most = hosted.tensor_parallel, hosted.replicas, hosted.most_replicas
    part = ways if ways > 1 else math.floor(placed.share / planner.USABLE * 1e4) / 1e4
    scaling = {"min_replicas": least, "max_replicas": most, "target_ongoing_requests": 2}
    return {
        "name": deployment_name(hosted.name),
        **({"autoscaling_config": scaling} if most > least else {"num_replicas": least}),
        "ray_actor_options": {"num_cpus": 0.01, "num_gpus": part if on_gpu else 0},  # so, on no node without CPUs
        "max_ongoing_requests": MOST_ONGOING,
        "max_queued_requests": MOST_QUEUED,
        "request_router_config": RequestRouterConfig(request_router_class=AFFINE),
        "health_check_period_s": HEALTH_SECONDS / 3,
        "health_check_timeout_s": 10 * HEALTH_SECONDS,
        "graceful_shutdown_timeout_s": 60,
        "graceful_shutdown_wait_loop_s": 0.5,
        "max_constructor_retry_count": 2,
        "logging_config": QUIET_LOGS,
    }


class Handle:
    """A deployment, with the methods of a `Host`."""

    def __init__(self, model: str) -> None:
        self._name = deployment_name(model)
        self._handle = serve.get_deployment_handle(self._name, APPLICATION)

    async def facts(self) -> dict[str, Any]:
        return dict(await self._handle.facts.remote())

    async def reads(self, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]:
        texts = [added for _, added in batch["texts"]] or [batch["reads"][0]["messages"][0]["content"]]
        return await self._call("reads", max(texts, key=len), batch, lane)

    async def writes(self, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]:
        return await self._call("writes", batch["writes"][0]["messages"][0]["content"], batch, lane)

    async def stream(self, write: dict[str, Any], lane: Lane) -> AsyncIterator[str | dict[str, Any]]:
        pieces = self._routed("stream", write["messages"][0]["content"], lane, stream=True).remote(write, lane)
        try:
            async for piece in pieces:
                yield piece
        finally:
            pieces.cancel()

    async def running(self) -> int:
        status = (await asyncio.to_thread(serve.status)).applications.get(APPLICATION)
        found = status and status.deployments.get(self._name)
        return int(found.replica_states.get("RUNNING", 0)) if found else 0

    async def _call(self, method: str, text: str, batch: dict[str, Any], lane: Lane) -> list[dict[str, Any]]:
        response = self._routed(method, text, lane).remote(batch, lane)
        try:
            return list(await response)
        except asyncio.CancelledError:
            response.cancel()
            raise

    def _routed(self, method: str, text: str, lane: Lane, stream: bool = False) -> Any:
        """Calls that open alike go to one replica. A job's batches all do, so they are spread by their whole text."""
        key = hashlib.sha256(repr((lane.tenant, text if lane.bulk else text[:256])).encode()).hexdigest()
        return self._handle.options(method_name=method, session_id=key, stream=stream)
