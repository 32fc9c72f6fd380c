"""The routes that reach one model: the list, and batches of reads and writes."""

from typing import Any

from fastapi import APIRouter

from venire.seats import LANE
from venire_clusters.fleet import COUNCIL
from venire_clusters.gateway.bodies import Reads, Writes
from venire_clusters.gateway.refusals import FULL, RefusalError
from venire_clusters.gateway.service import Service
from venire_clusters.gateway.sizes import is_bulk
from venire_serving import schema, wire


def routes(service: Service) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.get("/models")
    def models() -> dict[str, Any]:
        """The models and councils, in OpenAI's form."""
        listed = [
            {"id": one.name, "owned_by": one.lab or "", **service.models.listing(one.name)}
            for one in service.fleet.models
        ]
        listed += [
            {"id": COUNCIL + one.name, "owned_by": "venire"}
            for one in service.fleet.councils
            if one.chairman and one.members[1:]
        ]
        return {"object": "list", "data": [{"object": "model", "created": 0, **one} for one in listed]}

    @router.post("/reads")
    async def reads(body: Reads) -> dict[str, Any]:
        """For each read, its options' `probabilities` and their `mass`; or an absence's `kind` and `detail`."""
        batch = body.model_dump(include={"texts", "reads"})
        try:
            wire.check_reads(batch)
        except (ValueError, OverflowError) as error:
            raise RefusalError(422 if isinstance(error, ValueError) else 413, f"{str(error).capitalize()}.") from None
        with service.lane(body.bulk or is_bulk(reads=len(body.reads))):
            return _reply(await service.models.call("reads", body.model, batch, LANE.get()))

    @router.post("/writes")
    async def writes(body: Writes) -> dict[str, Any]:
        """For each write, its `text` and `ending`; or an absence's `kind` and `detail`."""
        for write in body.writes:
            schema.reduce(write.reply_schema or {})
        with service.lane(body.bulk or is_bulk(writes=len(body.writes))):
            batch = body.model_dump(include={"writes"}, by_alias=True)
            return _reply(await service.models.call("writes", body.model, batch, LANE.get()))

    return router


def _reply(outcomes: list[dict[str, Any]]) -> dict[str, Any]:
    if outcomes[0] == wire.pack_outcome(FULL):
        raise RefusalError.of(FULL)
    return {"outcomes": outcomes}
