"""What the routes share. Only what the operator configured can be seated: a request gives names, and nothing else."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from venire import CouncilConfig, Jury, egress, home
from venire.config import SeatConfig
from venire.errors import nearest
from venire.seats import LANE, in_bulk
from venire_clusters.fleet import Fleet
from venire_clusters.gateway.bodies import Charge, Seating
from venire_clusters.gateway.metrics import Metrics
from venire_clusters.gateway.models import Models
from venire_clusters.gateway.refusals import RefusalError
from venire_clusters.gateway.stored import Stored

LONGEST_KEPT_CHARGE = 100_000  # characters


class Service:
    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.metrics = fleet, Metrics()
        self.models = Models(self.metrics)
        self.draining: Callable[[], bool] = lambda: False
        self._bulk = 0
        self._juries = lru_cache(64)(lambda tenant, charge: self.new_jury(Charge.model_validate_json(charge)))
        for council in fleet.councils:
            for seat in council.everyone:
                egress.check(seat, council.egress)

    def folder(self) -> Path:
        """Where the caller's jobs and marks of ownership lie."""
        (path := home.folder("fleet") / LANE.get().tenant).mkdir(mode=0o700, exist_ok=True)
        return path

    def mark(self, id: str) -> Path:
        """It exists if the deliberation is the caller's."""
        return self.folder() / f"{id}.owned"

    def job(self, id: str) -> Stored:
        if not (re.fullmatch(r"job-[\w-]{1,60}", id, re.ASCII) and (folder := self.folder() / id).is_dir()):
            raise RefusalError(404, "This key has no such job.")
        return Stored(folder)

    def jury(self, charge: Charge) -> Jury:
        """Kept for the next vote, as it has measured its seats' leans."""
        key = charge.model_dump_json(include=set(Charge.model_fields))
        return self._juries(LANE.get().tenant, key) if len(key) < LONGEST_KEPT_CHARGE else self.new_jury(charge)

    def new_jury(self, charge: Charge) -> Jury:
        council, seats = self.seating(charge)
        given = charge.model_dump(include=set(Charge.model_fields) - {"council", "seats", "budget"})
        return Jury(**given, budget=lowered(council, charge.budget), seats=seats, config=council)

    def seating(self, seating: Seating) -> tuple[CouncilConfig, list[SeatConfig]]:
        council = self._council(seating.council)
        return council, [self.seat(council, name) for name in seating.seats]

    @contextmanager
    def lane(self, bulk: bool) -> Iterator[None]:
        """Bulk work has half the places, so that a caller who waits finds one."""
        if not bulk:
            yield
            return
        if self._bulk >= self.fleet.gateway.max_requests // 2:
            raise RefusalError(429, "The gateway is at its limit of bulk requests; try again shortly, or submit a job.")
        self._bulk += 1
        try:
            with in_bulk():
                yield
        finally:
            self._bulk -= 1

    def _council(self, name: str | None) -> CouncilConfig:
        councils = {council.name: council for council in self.fleet.councils}
        if name is not None and name not in councils:
            raise RefusalError(404, f"The fleet has no council {name!r}; {nearest(name, councils)}")
        return self.fleet.councils[0] if name is None else councils[name]

    def seat(self, council: CouncilConfig, name: str) -> SeatConfig:
        seats = [*(hosted.seat() for hosted in self.fleet.models), *council.everyone]
        known = {seat.model: seat for seat in seats if seat.provider == "fleet" and not seat.url}
        known |= {key: seat for seat in seats for key in (seat.id, seat.name) if key}
        if name not in known:
            raise RefusalError(422, f"The operator has configured no seat {name!r}; {nearest(name, known)}")
        return known[name]


def lowered(council: CouncilConfig, budget: float | None) -> float | None:
    """A request can lower its council's budget, and never raise it."""
    return min((usd for usd in (budget, council.budget.max_usd) if usd is not None), default=None)
