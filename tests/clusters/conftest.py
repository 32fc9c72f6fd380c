import asyncio
import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn

from venire.config import parse
from venire_clusters import planner
from venire_clusters.fleet import Fleet
from venire_clusters.gateway import keys
from venire_clusters.gateway.app import create_app
from venire_clusters.gateway.service import Service
from venire_clusters.host import Host

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
KEYS = {keys.digest(f"key-{name}"): keys.tenant(name) for name in ("one", "two")}
COUNCILS = [
    {"name": "real", "jury": ["fleet:small"]},
    {"name": "play", "members": ["fake:a", "fake:b", "fake:c"], "chairman": "fake:d"},
]


def fleet(**limits):
    given = {"models": [{"model": MODEL, "name": "small", "context": 2048}], "councils": COUNCILS, "gateway": limits}
    return parse(Fleet, given, "A fleet").completed()


@pytest.fixture(scope="session")
def host(tmp_path_factory):
    """A replica with no Ray round it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("VENIRE_HOME", str(tmp_path_factory.mktemp("host")))
        asyncio.run((started := Host()).start(planner.plan(fleet()).models[0], on_gpu=False))
    return started


@contextmanager
def serving(backend, known=KEYS, **limits):
    service, ready = Service(fleet(**limits)), threading.Event()
    service.models.backends = {"small": backend}
    server = uvicorn.Server(uvicorn.Config(create_app(service, known, ready.set), log_level="error"))
    service.draining = lambda: server.should_exit
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        try:
            assert ready.wait(30)
            with httpx.Client(base_url=url, headers={"Authorization": "Bearer key-one"}, timeout=60) as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def gateway(host):
    with serving(host) as client:
        yield client
