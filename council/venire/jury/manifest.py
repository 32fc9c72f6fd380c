"""Says what a file of votes was made from. The same account decides whether stored votes may be reused."""

import hashlib
from pathlib import Path
from typing import Any, Literal

import orjson
from pydantic import BaseModel, Field, ValidationError, model_validator

from venire.errors import InputError
from venire.jury.columns import Columns
from venire.jury.questions import Form, folded
from venire.jury.tally import Line
from venire.tables.reading import read_json

FORMAT = 1


def path_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.manifest.json")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
