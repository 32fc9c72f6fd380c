"""Every kind of work that a gateway takes. Texts and schemas are ever new, so that every cache keeps filling."""

import asyncio
import json
import random
import secrets
from contextlib import suppress
from typing import Any

from httpx import AsyncClient

from venire_benchmarks.callers import QUESTION, TIMEOUT_SECONDS, Callers, Work, post, vote

JOB_ROWS = 8
TOKENS = 12  # of a reply
PATIENCE_SECONDS = 1.0  # the longest that a caller who hangs up waits


class Mixture:
    """Only the fleet's own models are seated, and a council gets no budget, so a soak spends no money."""

    def __init__(self, callers: Callers, models: list[str], councils: list[str]) -> None:
        self._text, self._models, self._councils = callers.text, models, councils

    def kinds(self) -> dict[str, Work]:
        kinds = (self.votes, self.jobs, self.gate, self.reads, self.writes, self.chat, self.streamed_chat)
        more = (*[self.deliberations] * bool(self._councils), self.bad_requests, self.hang_ups)
        return {kind.__name__.replace("_", " "): kind for kind in (*kinds, *more)}

    async def votes(self, client: AsyncClient) -> bool:
        forms: list[dict[str, Any]] = [
            {}, {"options": [secrets.token_hex(2) + last for last in "abc"]}, {"score": [1, 5]},
            {"pairwise": ["a", "b"]}, {"rank": ["a", "b", "c"]}, {"reason": True},
        ]  # fmt: skip
        return await vote(client, self._vote(1) | random.choice(forms))

    async def jobs(self, client: AsyncClient) -> bool:
        job = await post(client, "jobs", self._vote(JOB_ROWS))
        rows = (await client.get(f"/v1/jobs/{job['id']}/stream")).raise_for_status().text.splitlines()
        return sum(json.loads(row)["status"] != "failed" for row in rows) == JOB_ROWS

    async def gate(self, client: AsyncClient) -> bool:
        body = {"claim": self._text(5), "state": self._text(), "action": self._text(3), "seats": self._models}
        votes = (await post(client, "gate", body | {"timeout": TIMEOUT_SECONDS}))["votes"]
        return any(one["probability"] is not None for one in votes)

    async def reads(self, client: AsyncClient) -> bool:
        reads = [{"messages": self._messages(), "options": ["yes", "no"]} for _ in range(2)]
        return await self._batch(client, "reads", reads)

    async def writes(self, client: AsyncClient) -> bool:
        name = secrets.token_hex(3)
        parts = {name: {"enum": [secrets.token_hex(2), 0]}, "why": {"type": "string", "maxLength": TOKENS}}
        schema = {"type": "object", "properties": parts, "required": list(parts), "additionalProperties": False}
        return await self._batch(client, "writes", [{"messages": self._messages(), "schema": schema}])

    async def chat(self, client: AsyncClient) -> bool:
        return bool((await post(client, "chat/completions", self._chat()))["choices"])

    async def streamed_chat(self, client: AsyncClient) -> bool:
        response = await client.post("/v1/chat/completions", json=self._chat(stream=True))
        return response.raise_for_status().text.endswith("[DONE]\n\n")

    async def deliberations(self, client: AsyncClient) -> bool:
        response = await client.post("/v1/deliberations", json=self._question())
        if response.status_code == 422:  # the council cannot sit without money, which need not end the soak
            return False
        run = response.raise_for_status().json()
        return (await client.get(run["report"])).is_success and run["answer"] is not None

    async def bad_requests(self, client: AsyncClient) -> bool:
        route, body = random.choice([
            ("votes", self._vote(1) | {self._text(2): 1}), ("chat/completions", self._chat(model=self._text(2))),
            ("chat/completions", self._chat(n=2)), (secrets.token_hex(4), {}),
        ])  # fmt: skip
        return (await client.post(f"/v1/{route}", json=body)).is_client_error

    async def hang_ups(self, client: AsyncClient) -> bool:
        chats = [("chat/completions", self._chat(stream=stream, max_tokens=500)) for stream in (False, True)]
        councils = [("deliberations", self._question())] if self._councils else []
        route, body = random.choice([("votes", self._vote(2)), *chats, *councils])
        with suppress(TimeoutError):
            async with asyncio.timeout(random.uniform(0, PATIENCE_SECONDS)):
                return not (await client.post(f"/v1/{route}", json=body)).is_server_error
        return True

    async def _batch(self, client: AsyncClient, route: str, calls: list[dict[str, Any]]) -> bool:
        reply = await post(client, route, {"model": random.choice(self._models), route: calls})
        return not any("kind" in outcome for outcome in reply["outcomes"])

    def _vote(self, rows: int) -> dict[str, Any]:
        items = [{column: self._text(4) for column in "abc"} for _ in range(rows)]
        question = random.choices([QUESTION, f"{self._text(4)}?"], [3, 1])[0]  # a new one costs tens of reads
        return {"question": question, "items": items, "seats": self._models}

    def _question(self) -> dict[str, Any]:
        return {"question": f"{self._text()}?", "council": random.choice(self._councils), "budget": 0}

    def _chat(self, **changes: Any) -> dict[str, Any]:
        return {"model": random.choice(self._models), "messages": self._messages(), "max_tokens": TOKENS, **changes}

    def _messages(self) -> list[dict[str, str]]:
        return [{"role": "user", "content": self._text()}]
