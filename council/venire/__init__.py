"""Venire: juries and councils of open-weight models, on your own hardware."""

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

__all__ = [
    "Absence",
    "BudgetError",
    "Calibration",
    "Contest",
    "Convening",
    "Council",
    "CouncilConfig",
    "Debate",
    "Decision",
    "Deliberation",
    "DocketSummary",
    "EgressError",
    "Evaluation",
    "Event",
    "Gate",
    "GateBlocked",
    "InputError",
    "Jury",
    "Labelling",
    "Leaderboard",
    "Probe",
    "Progress",
    "Read",
    "Reading",
    "Review",
    "RollbackFailed",
    "Sampling",
    "Seat",
    "SeatConfig",
    "SeatFacts",
    "SetupError",
    "Summary",
    "VenireError",
    "Verdict",
    "Write",
    "Writing",
    "acalibrate",
    "aevaluate",
    "aprobe",
    "areview",
    "calibrate",
    "evaluate",
    "leaderboard",
    "probe",
    "recount",
    "replay",
    "report",
    "review",
]
