"""`fleet.yaml`: which models are hosted, on what, and which councils sit on them."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from venire.config import CouncilConfig, SeatConfig, Strict, parse
from venire.errors import SetupError, nearest
from venire_serving.contract import Precision
from venire_serving.paths import expanded

Role = Literal["juror", "member", "chairman"]
COUNCIL = "council/"  # what a council's name starts with, where a model's could stand


class Hardware(Strict):
    nodes: int = Field(1, ge=1, le=1000)
    gpus: int = Field(0, ge=0, le=72)  # in each node
    memory_gb: float | None = Field(
        None, gt=0
    )  # GiB of each GPU, or with none, of each node; by default this machine's

    @model_validator(mode="after")
    def _has_memory(self) -> Self:
        if self.gpus and not self.memory_gb:
            raise ValueError("with gpus, give each one's memory_gb")
        return self


class Hosted(Strict):
    model: str
    name: str = ""
    lab: str | None = None
    licence: str | None = None
    gated: bool = False
    roles: tuple[Role, ...] = ()
    engine: Literal["tree", "vllm"] | None = None  # by default, vLLM on GPUs and the tree engine without
    precision: Precision = "auto"
    quantization: Literal["fp8"] | None = None  # applied at loading; a quantised checkpoint needs none
    context: int | None = Field(None, ge=64)
    tensor_parallel: int = Field(1, ge=1, le=72)
    replicas: int = Field(1, ge=1, le=1000)
    max_replicas: int | None = Field(None, ge=1, le=1000)
    eager: bool = False
    config: dict[str, Any] | None = (
        None  # the figures of its config.json, so that it can be planned before it is fetched
    )

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        data = {"model": data} if isinstance(data, str) else data
        if not isinstance(data, dict):
            return data
        model = str(data.get("model"))  # a folder's path is not for callers to see
        return {"name": Path(model).name if model.startswith((".", "/", "~")) else model, **data}

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if self.most_replicas < self.replicas:
            raise ValueError("max_replicas is less than replicas")
        if not self.name.strip() or not self.name.isprintable():
            raise ValueError("a model's name is one line of text")
        if self.name.startswith(COUNCIL):
            raise ValueError(f"a name that starts with {COUNCIL} is a council's")
        return self

    @property
    def most_replicas(self) -> int:
        return self.max_replicas or self.replicas

    def seat(self) -> SeatConfig:
        return SeatConfig(id=f"fleet:{self.name}", lab=self.lab)


class Gateway(Strict):
    max_requests: int = Field(64, ge=2)  # under way at once; bulk work may take half
    max_body_mb: float = Field(32, gt=0)
    max_rows: int = Field(1000, ge=1)  # of a vote that is waited for
    max_job_rows: int = Field(200_000, ge=1)
    max_jobs: int = Field(100, ge=1)  # not yet finished, for each key
    jobs_at_once: int = Field(2, ge=1)
    retention_days: float | None = Field(30, gt=0)
    hosts: tuple[str, ...] = ()  # names by which it may be addressed, beside localhost and plain addresses
    origins: tuple[str, ...] = ()  # of web pages that may call it


class Fleet(Strict):
    name: str = "fleet"
    hardware: Hardware = Hardware()
    models: tuple[Hosted, ...] = ()
    councils: tuple[CouncilConfig, ...] = ()
    gateway: Gateway = Gateway()

    def completed(self, council: Path | None = None, beside: Path = Path()) -> "Fleet":
        """With every default filled in. A fleet that lists no models hosts its councils' local seats."""
        councils = [*([CouncilConfig.load(council)] if council else []), *self.councils]
        if not (self.models or councils):
            councils = [CouncilConfig.load()]
        local = {seat.model: seat for one in councils for seat in one.everyone if seat.provider == "local"}
        models = self.models or [Hosted(model=m, lab=seat.lab, precision=seat.precision) for m, seat in local.items()]
        names = {hosted.model: hosted.name for hosted in reversed(models)}
        councils = [one.on_fleet(None, names) for one in councils]
        if not councils or (any(hosted.roles for hosted in models) and "default" not in [c.name for c in councils]):
            councils.append(_by_roles(list(models)))
        whole = {"models": tuple(self._placed(hosted, beside) for hosted in models), "councils": tuple(councils)}
        return self.model_copy(update=whole)._checked()

    def _placed(self, hosted: Hosted, beside: Path) -> Hosted:
        folder = beside / expanded(hosted.model)
        model = str(folder.resolve()) if folder.is_dir() else hosted.model
        return hosted.model_copy(
            update={"model": model, "engine": hosted.engine or ("vllm" if self.hardware.gpus else "tree")}
        )

    def _checked(self) -> "Fleet":
        names = [hosted.name for hosted in self.models]
        for kind, listed in (("models", names), ("councils", [council.name for council in self.councils])):
            if twice := next((name for name in listed if listed.count(name) > 1), None):
                raise SetupError(f"Two of the fleet's {kind} are named {twice}; give each a name of its own.")
        for seat in (seat for council in self.councils for seat in council.everyone):
            if seat.provider == "fleet" and not seat.url and seat.model not in names:
                raise SetupError(
                    f"A council seats {seat.model}, which the fleet does not host; {nearest(seat.model, names)}"
                )
        for hosted in self.models:
            if hosted.engine == "tree" and (hosted.tensor_parallel > 1 or hosted.quantization):
                raise SetupError(f"{hosted.name} needs engine: vllm for tensor_parallel or quantization.")
            if hosted.engine == "vllm" and hosted.precision in ("int8", "int16"):
                raise SetupError(f"{hosted.name} needs engine: tree for {hosted.precision}.")
        return self


def _by_roles(models: list[Hosted]) -> CouncilConfig:
    """Where no model has a role, all vote, the last is in the chair, and the others are members."""

    def seats(role: Role, otherwise: list[Hosted]) -> list[SeatConfig]:
        given = any(hosted.roles for hosted in models)
        return [hosted.seat() for hosted in ([one for one in models if role in one.roles] if given else otherwise)]

    chairs = seats("chairman", models[-1:])
    parts = {"jury": seats("juror", models), "members": seats("member", models[:-1])}
    return parse(CouncilConfig, {"name": "default", **parts, "chairman": chairs[0] if chairs else None}, "The fleet")
