"""`venire serve`: checks all that it can, brings the models up, and serves until it is told to stop."""

import signal
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path

import uvicorn

from venire import home, storage
from venire.errors import SetupError
from venire.seats import local
from venire_clusters import cluster, planner
from venire_clusters.gateway import keys
from venire_clusters.gateway.app import create_app
from venire_clusters.gateway.service import Service
from venire_clusters.planner import Plan

DRAIN_SECONDS = 120


@dataclass(frozen=True)
class Place:
    host: str = "127.0.0.1"
    port: int = 8000
    keys: Path | None = None
    address: str | None = None  # of a Ray cluster
    attach: bool = False


def serve(
    planned: Callable[[], Plan], place: Place, notify: Callable[[str], None], ready: Callable[[str], None]
) -> None:
    known = keys.load(place.keys)
    with closing(_bind(place, bool(known))) as listener, (home.folder("fleet") / "gateway.lock").open("w") as lock:
        if not storage.locked(lock):
            raise SetupError(f"Another gateway keeps its jobs in {home.folder('fleet')}; set VENIRE_HOME.")
        plan = planned()
        service = Service(plan.fleet)
        if place.address is None:
            _fetch(plan)
            plan = planner.plan(plan.fleet)  # now from the models' own configs
        notify(f"Joining Ray at {place.address}" if place.address else "Starting Ray")
        with suppress(KeyboardInterrupt), cluster.connected(place.address):
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            notify("Loading the models")
            cluster.deploy(plan, place.attach)

            from venire_clusters.deployments import Handle

            service.models.backends = {hosted.name: Handle(hosted.name) for hosted in plan.fleet.models}
            host, port = listener.getsockname()[:2]
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            app = create_app(service, known, lambda: ready(url))
            server = uvicorn.Server(uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS))
            service.draining = lambda: server.should_exit
            listener.listen(2048)
            server.run([listener])


def _fetch(plan: Plan) -> None:
    """Replicas are kept offline, so what is missing is downloaded first."""
    if any(hosted.engine == "vllm" for hosted in plan.fleet.models) and not find_spec("vllm"):
        raise SetupError("This fleet needs vLLM; install Venire with its extra, as venire[vllm].")
    for hosted in plan.fleet.models:
        local.pull(hosted.model)


def _bind(place: Place, has_keys: bool) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(place.host, place.port, type=socket.SOCK_STREAM)[0]
        if not (has_keys or ip_address(address[0]).is_loopback):
            raise SetupError(
                f"{place.host} is not loopback, so it needs API keys: set {keys.VARIABLE}, or give --keys."
            )
        listener = socket.socket(family, kind, protocol)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind(address)
    except OSError as error:
        raise SetupError(f"Port {place.port} on {place.host} cannot be used: {error.strerror}.") from error
    return listener
