"""The gate over HTTP."""

from functools import lru_cache
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import Field, StrictBool, StrictInt

from venire import Calibration, resident
from venire.gate.bench import Bench, Settings
from venire.gate.proposal import proposal
from venire.gate.trial import Trial
from venire.jury.voter import Leans
from venire.seats import LANE
from venire_clusters.gateway.bodies import Seating
from venire_clusters.gateway.deliberating import links
from venire_clusters.gateway.service import Service

USUAL = Settings()
Count = Annotated[StrictInt, Field(ge=1, le=50)]


class Petition(Seating):
    claim: str = Field(description="One fact that must hold, and that the state can show.")
    state: str | dict[str, Any] | list[Any] = ""
    action: str | dict[str, Any] = ""
    k: Count = USUAL.k
    max_jurors: Count = USUAL.max_jurors
    timeout: float = Field(USUAL.timeout, gt=0, le=600, strict=True)
    reason: StrictBool = USUAL.reason
    explain: StrictBool = USUAL.explain
    screen: StrictBool = USUAL.screen
    calibration: dict[str, Any] | None = Field(None, description="As `Gate.calibrate` made it.")


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @lru_cache(256)
    def leans(tenant: str, council: str, seats: tuple[str, ...]) -> Leans:
        return {}

    @router.post("/gate")
    async def gate(body: Petition) -> dict[str, Any]:
        """A jury checks a claim before an action. Go on only if the status is 200 and `passed` is true."""
        proposed, (council, seats) = proposal(body.claim, body.state, body.action), service.seating(body)
        settings = Settings(**body.model_dump(include=set(Settings.model_fields)))
        calibration = None if body.calibration is None else Calibration.load(body.calibration)
        bench = Bench(council, council.voters(seats), settings, calibration)
        bench.leans = leans(LANE.get().tenant, council.name, tuple(body.seats))
        trial = Trial(bench, *proposed, probes={})
        try:
            decision = await trial.run(resident.here)
        finally:
            await bench.close()
            if trial.id:
                service.mark(trial.id).touch()
        return {**decision.summary(), **links(decision.id)}

    return router
