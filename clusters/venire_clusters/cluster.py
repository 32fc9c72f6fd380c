"""Starts Ray on this machine or joins a cluster, and deploys a plan there."""

import io
import logging
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any, NoReturn

from venire.errors import SetupError
from venire_clusters import isolation
from venire_clusters.planner import Plan

STORE_BYTES = 256 << 20  # only batches of text pass through Ray's object store
RAY_PORT = 6379


@contextmanager
def connected(address: str | None) -> Iterator[None]:
    """A Ray that this starts ends with it. A cluster that it joins keeps its models for the next gateway."""
    isolation.apply(one_machine=address is None)

    import ray
    from ray import serve

    with tempfile.TemporaryDirectory(prefix="venire-", ignore_cleanup_errors=True) as folder:
        own = {"_temp_dir": folder, "include_dashboard": False, "object_store_memory": STORE_BYTES, "num_cpus": 1}
        try:
            ray.init(address or "local", **({} if address else own), log_to_driver=False, logging_level=logging.ERROR)
        except Exception as error:  # Ray's C++ core raises its own, for a wrong token among others
            raise SetupError(
                f"Ray could not {f'be joined at {address}' if address else 'start'}: {_last(error)}"
            ) from error
        try:
            yield
        finally:
            with redirect_stdout(io.StringIO()):  # Ray would report the end of each actor as a failure
                if address is None:
                    serve.shutdown()
                ray.shutdown()


def deploy(plan: Plan, attach: bool = False) -> None:
    """Returns once every model runs. With `attach`, it waits for someone else, such as KubeRay, to deploy them."""
    import ray
    from ray import serve

    from venire_clusters import deployments

    logging.getLogger("ray.serve").setLevel(logging.ERROR)
    while attach and _deployed() != deployments.mark(plan):
        time.sleep(2)
    if _deployed() == deployments.mark(plan):
        return
    shares = [deployments.options(one, bool(plan.fleet.hardware.gpus))["ray_actor_options"] for one in plan.models]
    needed = sum(share["num_gpus"] * one.hosted.replicas for share, one in zip(shares, plan.models, strict=True))
    if needed > (found := ray.cluster_resources().get("GPU", 0)):
        raise SetupError(f"The fleet {plan.fleet.name} needs {needed:.1f} GPUs, and Ray has {found:.0f}.")
    serve.start(proxy_location="Disabled", logging_config=deployments.QUIET_LOGS)
    try:
        serve.run(deployments.application(plan), name=deployments.APPLICATION, route_prefix=None)
    except RuntimeError as error:
        raise SetupError(f"A model did not start: {_last(error)}") from error


def become_node(ip: str, head: str | None, port: int = RAY_PORT) -> NoReturn:
    """Replaces this process with a Ray node that makes no outside call: a head, or a worker of the one at `head`."""
    role = [f"--address={head}"] if head else ["--head", f"--port={port}", "--include-dashboard=false"]
    options = [f"--node-ip-address={ip}", f"--object-store-memory={STORE_BYTES}", "--disable-usage-stats", "--block"]
    program = shutil.which("ray", path=Path(sys.executable).parent) or "ray"
    os.execvpe(program, ["ray", "start", *role, *options], {**os.environ, **isolation.environment(os.environ, False)})


def _deployed() -> Any:
    """The mark of the plan that is running, if one is."""
    from ray import serve

    from venire_clusters.deployments import APPLICATION

    status = serve.status().applications.get(APPLICATION)
    if status is None or status.status in ("DEPLOY_FAILED", "DELETING", "NOT_STARTED"):
        return None
    return serve.get_app_handle(APPLICATION).mark.remote().result()


def _last(error: Exception) -> str:
    return next((line.strip() for line in reversed(str(error).split("\n")) if line.strip()), type(error).__name__)[:400]
