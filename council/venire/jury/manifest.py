"""Says what a file of votes was made from. The same account decides whether stored votes may be reused."""

import hashlib
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError, model_validator

from venire.config import SeatConfig
from venire.dispatch import LEAST_MASS, Juror
from venire.errors import InputError
from venire.jury.columns import Columns
from venire.jury.pool import BOUND
from venire.jury.questions import Form, folded
from venire.jury.tally import Line
from venire.tables.reading import read_json

if TYPE_CHECKING:
    from venire.jury.sitting import Sitting

FORMAT = 1


def path_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.manifest.json")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe(sitting: "Sitting") -> dict[str, Any]:
    """All but the input. A seat's revision is known only once it has been opened."""
    charge, columns = sitting.charge, sitting.columns
    bodies = sitting.prompt.bodies([f"{{{column}}}" for column in (*columns.evidence, *columns.compared)])
    return {
        "format": "venire.votes",
        "version": FORMAT,
        "venire": version("venire"),
        "columns": asdict(columns),
        "questions": charge.questions,
        "form": {"kind": charge.form.kind, "options": charge.form.options},
        "instructions": charge.instructions,
        "prompts": [sitting.prompt.read(bodies[0], question, None).messages for question in charge.questions],
        "reason": sitting.prompt.for_reason(bodies[0], charge.questions[0], None) if charge.reasoned else None,
        "seats": [seat(juror) for juror in charge.jurors],
        "pool": {
            "bound": BOUND, "least_mass": LEAST_MASS, "all_seats": charge.all_seats,
            "calibration": charge.calibration and charge.calibration.digest(),
        },
    }  # fmt: skip


def seat(juror: Juror) -> dict[str, Any]:
    given = juror.config.model_dump(include={"id", "lens", "lab", "url", "weight", "escalation_only"})
    facts = {"revision": juror.facts.revision, "precision": juror.facts.precision}
    settings = _settings(juror.config)
    return {"name": juror.name, **given, **facts, "outside": juror.outside, "fake": juror.fake, "settings": settings}


def job_id(manifest: dict[str, Any]) -> str:
    """A digest of everything that a vote depends on; where the file lies and how votes are pooled are not."""
    seats = sorted(orjson.dumps({**seat, "weight": None, "settings": None}).decode() for seat in manifest["seats"])
    essentials = {**manifest, "input": manifest["input"]["sha256"], "seats": seats, "pool": None}
    return hashlib.sha256(orjson.dumps(essentials)).hexdigest()[:32]


def read_beside(votes: Path) -> dict[str, Any] | None:
    if not (path := path_beside(votes)).exists():
        return None
    try:
        _Shape.model_validate(found := read_json(path))
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"])) or "its top"
        raise InputError(
            f"{path} is not a manifest of format version {FORMAT}: it differs at {place}; vote again."
        ) from None
    return dict(found)


def _settings(config: SeatConfig) -> dict[str, Any]:
    """What it takes to seat it again. Which key it is sent is for a configuration alone to say."""
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude={"id", "url", "api_key_env", "script"})
    return settings | (
        {"script": [rule.model_dump(exclude_unset=True) for rule in config.script]} if config.script else {}
    )


class _Seat(BaseModel):
    name: str
    id: str
    url: str | None
    lens: str | None
    revision: str | None
    precision: str | None
    weight: float = Field(gt=0, strict=True)
    outside: bool
    escalation_only: bool
    settings: dict[str, Any]


class _Shape(BaseModel):
    """What readers of a manifest rely on."""

    format: Literal["venire.votes"]
    version: Literal[1]
    input: dict[Literal["path", "sha256"], str] = Field(min_length=2)
    output: dict[Literal["sha256"], str] = Field(min_length=1)
    columns: Columns
    questions: list[str] = Field(min_length=1)
    form: Form
    instructions: str | None
    prompts: list[Any]
    seats: list[_Seat] = Field(min_length=1)
    pool: dict[str, Any]
    egress: list[Line]
    costs: dict[str, dict[Literal["seconds", "usd"], float | None]]

    @model_validator(mode="after")
    def _is_whole(self) -> "_Shape":
        if len(self.prompts) != len(self.questions) or len(self.form.options) < 2:
            raise ValueError("a prompt or an option is missing")
        kind, names = self.form.kind, sorted(map(folded, self.form.options))
        if (kind == "yes_no" and names != ["no", "yes"]) or (kind == "score" and not all(map(str.isdecimal, names))):
            raise ValueError("the options are not of their kind")
        return self
