"""`venire bench features`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from venire_cli import flags
from venire_cli.terminal import say, show, show_json, show_table

app = Typer()


class Interface(StrEnum):
    PYTHON = "Python"
    CLI = "CLI"
    HTTP = "HTTP"
    MCP = "MCP"


@app.command()
def features(
    data: Annotated[Path | None, Argument(metavar="[FOLDER]", help="Of data sets [generated].")] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page goes beside it.")] = Path(
        "features.json"
    ),
    feature: Annotated[list[str] | None, Option(metavar="NAME", help="Such as vote, or 'ask quorum' [all].")] = None,
    interface: Annotated[list[Interface] | None, Option(case_sensitive=False, help="Beside Python [all].")] = None,
    scale: Annotated[int, Option(min=1, max=100, help="Multiplies the rows that seats are given.")] = 1,
    peer: Annotated[str | None, Option(metavar="URL", help="An OpenAI-compatible server of the model.")] = None,
    seat: Annotated[
        str, Option(metavar="ID", help="A local or fake seat.")
    ] = "local:HuggingFaceTB/SmolLM2-135M-Instruct",
    chair: Annotated[
        str, Option(metavar="ID", help="Another of that kind.")
    ] = "local:HuggingFaceTB/SmolLM2-360M-Instruct",
    config: flags.Config = None,
    precision: flags.Precision = None,
    json: flags.Json = False,
) -> None:
    """Time every feature through every interface, small and ten times as large."""
    from venire import CouncilConfig, blocking
    from venire_benchmarks import pages
    from venire_benchmarks.features import timing

    pages.check_destination(output)
    council = CouncilConfig.load(config)
    chosen, chairman = (one.at(precision) for one in council.seats([seat, chair]))
    ways = [way.value for way in Interface if way == Interface.PYTHON or way in (interface or Interface)]
    served = timing.peer_of(chosen, peer, council) if peer else None
    result = blocking.wait(
        timing.measure(timing.Choice(chosen, chairman, data, feature or (), ways, scale, served), say)
    )
    page = pages.write(result, output)
    if json:
        show_json({**result, "output": str(output), "page": str(page)})
    else:
        show_table(*pages.tables(result)[0])
        show(f"{output}, {page}")
