"""Says what a file of votes was made from. The same account decides whether stored votes may be reused."""

import hashlib
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import orjson

from venire.dispatch import LEAST_MASS, Juror
from venire.jury.pool import BOUND
from venire.jury.sitting import Sitting

FORMAT = 1


def path_beside(output: Path) -> Path:
    return output.with_name(f"{output.name}.manifest.json")


def digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def describe(sitting: Sitting, source: Path, source_digest: str) -> dict[str, Any]:
    """The seats must be open, as only then are their revisions known."""
    charge, columns = sitting.charge, sitting.columns
    bodies = sitting.prompt.bodies([f"{{{column}}}" for column in (*columns.evidence, *columns.compared)])
    return {
        "format": "venire.votes",
        "version": FORMAT,
        "venire": version("venire"),
        "input": {"path": str(source.resolve()), "sha256": source_digest},
        "columns": asdict(columns),
        "questions": charge.questions,
        "form": {"kind": charge.form.kind, "options": charge.form.options},
        "prompts": [sitting.prompt.read(bodies[0], question, None).messages for question in charge.questions],
        "reason": sitting.prompt.for_reason(bodies[0], charge.questions[0], None) if charge.reasoned else None,
        "seats": [_seat(juror) for juror in charge.jurors],
        "pool": {"bound": BOUND, "least_mass": LEAST_MASS, "all_seats": charge.all_seats},
    }


def job_id(manifest: dict[str, Any]) -> str:
    """A digest of everything that a vote depends on; where the file lies and how votes are pooled are not."""
    seats = sorted(orjson.dumps({**seat, "weight": None}).decode() for seat in manifest["seats"])
    essentials = {**manifest, "input": manifest["input"]["sha256"], "seats": seats, "pool": None}
    return hashlib.sha256(orjson.dumps(essentials)).hexdigest()[:32]


def _seat(juror: Juror) -> dict[str, Any]:
    given = juror.config.model_dump(include={"id", "lens", "lab", "url", "weight"})
    facts = {"revision": juror.facts.revision, "precision": juror.facts.precision}
    return {"name": juror.name, **given, **facts, "outside": juror.outside, "fake": juror.fake}
