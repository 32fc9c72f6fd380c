"""The options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

if TYPE_CHECKING:
    from venire import CouncilConfig

Json = Annotated[bool, Option("--json", help="Print one JSON object on stdout, and nothing else there.")]
Config = Annotated[Path | None, Option("--config", "-c", metavar="FILE", help="A council.yaml.")]
UnusedConfig = Annotated[Path | None, Option("--config", "-c", hidden=True)]  # so that one set of flags fits all
Seats = Annotated[
    list[str] | None, Option("--seat", metavar="ID", help="A seat, as provider:model. Repeat it for more.")
]
Chair = Annotated[str | None, Option(metavar="ID", help="The chair, as provider:model.")]
Budget = Annotated[float | None, Option(metavar="USD", help="The most that this run may spend.")]
Fleet = Annotated[str | None, Option("--fleet", metavar="URL", help="Seat this fleet's models in place of local ones.")]
Profile = Annotated[str | None, Option(metavar="NAME", help="A built-in fleet [chosen from the hardware].")]
FleetFile = Annotated[Path | None, Option("--fleet", metavar="FILE", help="A fleet.yaml.")]
Precision = Annotated[
    Literal["auto", "float32", "bfloat16", "int16", "int8"] | None, Option(help="The number format of local seats.")
]


def listed(text: str | None) -> list[str] | None:
    return None if text is None else [name.strip() for name in text.split(",")]


def council(config: Path | None, fleet: str | None) -> "CouncilConfig":
    from venire import CouncilConfig

    loaded = CouncilConfig.load(config)
    return loaded.on_fleet(fleet) if fleet else loaded
