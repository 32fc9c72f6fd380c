"""`venire serve`, `venire plan` and `venire node`."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

if TYPE_CHECKING:
    from venire_clusters.planner import Plan

Port = Annotated[int, Option(min=0, max=65535)]


def serve(
    profile: flags.Profile = None,
    fleet: flags.FleetFile = None,
    config: flags.Config = None,
    host: Annotated[str, Option(metavar="ADDRESS", help="Any but loopback needs API keys.")] = "127.0.0.1",
    port: Port = 8000,
    keys: Annotated[Path | None, Option(metavar="FILE", help="Named API keys, a `name: key` a line.")] = None,
    address: Annotated[str | None, Option(metavar="HOST:PORT", help="Join this Ray cluster [start one].")] = None,
    attach: Annotated[bool, Option("--attach", help="Deploy nothing, and wait for KubeRay to.")] = False,
    json: flags.Json = False,
) -> None:
    """Host a fleet of models on Ray Serve, behind an HTTP gateway."""
    from venire import InputError
    from venire_clusters import planner, profiles, server

    if attach and not address:
        raise InputError("--attach needs the cluster's --address.")
    place = server.Place(host, port, keys, address, attach)
    chosen = profiles.choose(profile, fleet, config)

    def planned() -> "Plan":
        _show(made := planner.plan(chosen), say)
        return made

    def ready(url: str) -> None:
        with redirect_stdout(stdout):
            show_json({"url": url, "fleet": chosen.name}) if json else show(f"Serving {chosen.name} at {url}")
        stdout.flush()

    stdout = sys.stdout
    with redirect_stdout(sys.stderr):  # where Ray prints its notices
        server.serve(planned, place, say, ready)


def plan(
    profile: flags.Profile = None, fleet: flags.FleetFile = None, config: flags.Config = None, json: flags.Json = False
) -> None:
    """Work out whether a fleet fits its hardware, and where each model goes."""
    from venire_clusters import planner, profiles

    made = planner.plan(profiles.choose(profile, fleet, config))
    if json:
        show_json({"fleet": made.fleet.name, "device_bytes": made.device_bytes, "models": _rows(made)})
    else:
        _show(made, show)


def node(
    ip: Annotated[str, Option(metavar="ADDRESS", help="This machine's address, as the other nodes reach it.")],
    join: Annotated[str | None, Option(metavar="HOST:PORT", help="The head [be the head].")] = None,
    port: Port = 6379,
) -> None:
    """Run a node of a Ray cluster, with Ray's outside calls off and its token on."""
    from venire_clusters import cluster

    cluster.become_node(ip, join, port)


def _rows(made: "Plan") -> list[dict[str, Any]]:
    told = {"name", "lab", "licence", "gated", "engine", "roles", "replicas"}
    return [
        {
            **one.hosted.model_dump(include=told), "context": one.context, "weights_bytes": one.weights,
            "cache_bytes": one.cache, "cache_tokens": one.cache // one.token_bytes, "overhead_bytes": one.overhead,
            "share": one.share, "devices": one.devices,
        }
        for one in made.models
    ]  # fmt: skip


def _show(made: "Plan", tell: Callable[[str], None]) -> None:
    hardware, rows = made.fleet.hardware, []
    devices = f"{hardware.nodes * hardware.gpus} x GPU" if hardware.gpus else f"{hardware.nodes} x node with no GPU,"
    tell(f"{made.fleet.name}: {devices} of {made.device_bytes / 2**30:.1f} GB. Sizes are GB on each device.")
    for row in _rows(made):
        sizes = [f"{row[f'{part}_bytes'] / 2**30:.1f}" for part in ("weights", "cache", "overhead")]
        places = " ".join("+".join(map(str, replica)) for replica in row["devices"][:3]) + " ..." * (
            len(row["devices"]) > 3
        )
        licence = (row["licence"] or "") + " (gated)" * row["gated"]
        rows.append(
            [row["name"], row["engine"], *sizes, f"{row['cache_tokens']:,}", f"{row['share']:.0%}", places, licence]
        )
    show_table(
        ["Model", "engine", "weights", "cache", "other", "cached tokens", "share", "devices", "licence"], rows, tell
    )
