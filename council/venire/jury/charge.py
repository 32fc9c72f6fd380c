"""What a jury is to do, and how a manifest records that."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from importlib.metadata import version
from typing import Any

from venire.calibration.calibration import Calibration
from venire.config import SeatConfig
from venire.dispatch import LEAST_MASS, Juror
from venire.jury import manifest
from venire.jury.columns import Columns
from venire.jury.pool import BOUND
from venire.jury.questions import Form
from venire.jury.voter import Leans
from venire.prompts.votes import VotePrompt


@dataclass(frozen=True)
class Charge:
    """What a jury is told, and who is on it."""

    jurors: list[Juror]
    questions: tuple[str, ...]
    form: Form
    instructions: str | None
    evidence: Sequence[str] | None
    gold: str | None
    all_seats: bool
    reasoned: bool
    calibration: Calibration | None = None
    budget: float | None = None  # in US dollars, for each sitting
    local_only: str | None = None
    leans: Leans = field(default_factory=dict)


def describe(charge: Charge, columns: Columns, prompt: VotePrompt) -> dict[str, Any]:
    """A manifest, but for its input. A seat's revision is known only once it has been opened."""
    bodies = prompt.bodies([f"{{{column}}}" for column in (*columns.evidence, *columns.compared)])
    return {
        "format": "venire.votes",
        "version": manifest.FORMAT,
        "venire": version("venire"),
        "columns": asdict(columns),
        "questions": charge.questions,
        "form": {"kind": charge.form.kind, "options": charge.form.options},
        "instructions": charge.instructions,
        "prompts": [prompt.read(bodies[0], question, None).messages for question in charge.questions],
        "reason": prompt.for_reason(bodies[0], charge.questions[0], None) if charge.reasoned else None,
        "seats": [entry(juror) for juror in charge.jurors],
        "pool": {
            "bound": BOUND, "least_mass": LEAST_MASS, "all_seats": charge.all_seats,
            "calibration": charge.calibration and charge.calibration.digest(),
        },
    }  # fmt: skip


def entry(juror: Juror) -> dict[str, Any]:
    given = juror.config.model_dump(include={"id", "lens", "lab", "url", "weight", "escalation_only"})
    facts = {"revision": juror.facts.revision, "precision": juror.facts.precision}
    settings = _settings(juror.config)
    return {"name": juror.name, **given, **facts, "outside": juror.outside, "fake": juror.fake, "settings": settings}


def _settings(config: SeatConfig) -> dict[str, Any]:
    """What it takes to seat it again. Which key it is sent is for a configuration alone to say."""
    settings = config.model_dump(mode="json", exclude_defaults=True, exclude={"id", "url", "api_key_env", "script"})
    return settings | (
        {"script": [rule.model_dump(exclude_unset=True) for rule in config.script]} if config.script else {}
    )
