"""Venire: juries and councils of open-weight models, on your own hardware.

Each name is imported at its first use, so that a program loads only the parts that it needs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "Absence", "BudgetError", "Calibration", "Contest", "Convening", "Council", "CouncilConfig", "Debate", "Decision",
    "Deliberation", "DocketSummary", "EgressError", "Evaluation", "Event", "Gate", "GateBlocked", "InputError", "Jury",
    "Labelling", "Leaderboard", "Probe", "Progress", "Read", "Reading", "Review", "RollbackFailed", "Sampling", "Seat",
    "SeatConfig", "SeatFacts", "SetupError", "Summary", "VenireError", "Verdict", "Write", "Writing", "acalibrate",
    "aevaluate", "aprobe", "areview", "calibrate", "evaluate", "leaderboard", "probe", "recount", "replay", "report",
    "review",
]  # fmt: skip

_MODULES = {
    ".calibration.calibrating": "acalibrate calibrate",
    ".calibration.calibration": "Calibration",
    ".calibration.labels": "Labelling",
    ".config": "CouncilConfig SeatConfig",
    ".council": "Council",
    ".docket": "DocketSummary",
    ".errors": "BudgetError EgressError InputError SetupError VenireError",
    ".evaluation.evaluate": "aevaluate evaluate",
    ".evaluation.probe": "Probe aprobe probe",
    ".evaluation.results": "Evaluation",
    ".gate.blocked": "GateBlocked RollbackFailed",
    ".gate.gate": "Gate",
    ".jury.job": "Progress",
    ".jury.jury": "Jury",
    ".jury.recount": "recount",
    ".jury.tally": "Summary",
    ".jury.verdict": "Verdict",
    ".ledger.contest": "Contest",
    ".ledger.debate": "Debate",
    ".ledger.decision": "Decision",
    ".ledger.deliberation": "Deliberation",
    ".ledger.events": "Event",
    ".ledger.leaderboard": "Leaderboard leaderboard",
    ".ledger.parts": "Convening",
    ".ledger.replay": "replay",
    ".ledger.review": "Review",
    ".reports": "report",
    ".reviewing.review": "areview review",
    ".seats": "Seat SeatFacts",
    "venire_serving.contract": "Absence Read Reading Sampling Write Writing",
}

if TYPE_CHECKING:
    from venire.calibration.calibrating import acalibrate, calibrate
    from venire.calibration.calibration import Calibration
    from venire.calibration.labels import Labelling
    from venire.config import CouncilConfig, SeatConfig
    from venire.council import Council
    from venire.docket import DocketSummary
    from venire.errors import BudgetError, EgressError, InputError, SetupError, VenireError
    from venire.evaluation.evaluate import aevaluate, evaluate
    from venire.evaluation.probe import Probe, aprobe, probe
    from venire.evaluation.results import Evaluation
    from venire.gate.blocked import GateBlocked, RollbackFailed
    from venire.gate.gate import Gate
    from venire.jury.job import Progress
    from venire.jury.jury import Jury
    from venire.jury.recount import recount
    from venire.jury.tally import Summary
    from venire.jury.verdict import Verdict
    from venire.ledger.contest import Contest
    from venire.ledger.debate import Debate
    from venire.ledger.decision import Decision
    from venire.ledger.deliberation import Deliberation
    from venire.ledger.events import Event
    from venire.ledger.leaderboard import Leaderboard, leaderboard
    from venire.ledger.parts import Convening
    from venire.ledger.replay import replay
    from venire.ledger.review import Review
    from venire.reports import write as report
    from venire.reviewing.review import areview, review
    from venire.seats import Seat, SeatFacts
    from venire_serving.contract import Absence, Read, Reading, Sampling, Write, Writing
else:

    def __getattr__(name: str) -> object:
        if not (module := next((module for module, names in _MODULES.items() if name in names.split()), None)):
            raise AttributeError(f"module 'venire' has no attribute {name!r}")
        globals()[name] = found = getattr(import_module(module, __name__), "write" if name == "report" else name)
        return found

    def __dir__() -> list[str]:
        return list({*globals(), *__all__})
