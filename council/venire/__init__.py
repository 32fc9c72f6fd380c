"""Venire: juries of open-weight models that vote on your data, on your own hardware."""

from venire.config import CouncilConfig, SeatConfig
from venire.errors import EgressError, InputError, SetupError, VenireError
from venire.jury.job import Progress
from venire.jury.jury import Jury
from venire.jury.tally import Summary
from venire.jury.verdict import Verdict
from venire.seats import Seat, SeatFacts
from venire_serving.contract import Absence, Read, Reading

__all__ = [
    "Absence",
    "CouncilConfig",
    "EgressError",
    "InputError",
    "Jury",
    "Progress",
    "Read",
    "Reading",
    "Seat",
    "SeatConfig",
    "SeatFacts",
    "SetupError",
    "Summary",
    "VenireError",
    "Verdict",
]
