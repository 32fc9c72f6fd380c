"""`venire mcp`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from venire_cli import flags


def mcp(
    seat: flags.Seats = None,
    chair: Annotated[str | None, Option(metavar="ID", help="The chair of `ask`, as provider:model.")] = None,
    calibration: Annotated[Path | None, Option(metavar="FILE", help="A calibration of the gate.")] = None,
    config: flags.Config = None,
    fleet: flags.Fleet = None,
    precision: flags.Precision = None,
    json: Annotated[bool, Option("--json", hidden=True)] = False,  # its stdout is JSON already
) -> None:
    """Serve the tools vote, gate and ask to an MCP client, over stdio."""
    from venire.mcp.server import create_server
    from venire.mcp.tools import Tools

    create_server(Tools(flags.council(config, fleet), seat or (), chair, precision, calibration)).run()
