"""`venire pull`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from venire_cli import flags
from venire_cli.terminal import show, show_json


def pull(
    models: Annotated[list[str] | None, Argument(metavar="[MODEL]...", help="Hub names [the council's].")] = None,
    to: Annotated[Path | None, Option(metavar="DIR", help="Save to folders here, for an air-gapped site.")] = None,
    seat: flags.Seats = None,
    config: flags.Config = None,
    profile: Annotated[str | None, Option(metavar="NAME", help="The models of a built-in fleet.")] = None,
    fleet: flags.FleetFile = None,
    json: flags.Json = False,
) -> None:
    """Download models, so that no later command needs the network."""
    from venire import CouncilConfig
    from venire.seats import local

    council = CouncilConfig.load(config)
    if profile or fleet:
        from venire_clusters.profiles import choose

        models = [*(models or ()), *(hosted.model for hosted in choose(profile, fleet, config).models)]
    named = [*(f"local:{model.removeprefix('local:')}" for model in models or ()), *(seat or ())]
    wanted = [seat.model for seat in (council.seats(named) or council.everyone) if seat.provider == "local"]
    folders = {model: str(local.pull(model, to)) for model in dict.fromkeys(wanted)}
    if json:
        show_json({"models": folders})
    else:
        for model, folder in folders.items():
            show(f"{model}: {folder}")
