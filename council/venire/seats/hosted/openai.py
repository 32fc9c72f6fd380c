"""OpenAI, by its Chat Completions API."""

from dataclasses import replace

import httpx2
from openai import AsyncOpenAI
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from venire.seats import SeatFacts
from venire.seats.connection import bearer, listed
from venire.seats.hosted.seat import HostedSeat

NEEDED_HEADERS = ("host", "accept", "accept-encoding", "content-type", "content-length", "user-agent")


class ProviderSeat(HostedSeat):
    key_names = ("OPENAI_API_KEY",)

    async def look_up(self) -> SeatFacts:
        await listed(self.config, self.url, self.key)
        reasons = (OpenAIProvider.model_profile(self.config.model) or {}).get("thinking_enabled_by_default")
        self.takes = {"schema"} if reasons else {"schema", "temperature", "top_p", "logprobs"}
        return SeatFacts()

    def connect(self, http: httpx2.AsyncClient) -> Model:
        sdk = AsyncOpenAI(base_url=self.url, api_key=self.key, http_client=http, max_retries=0)
        return OpenAIChatModel(self.config.model, provider=OpenAIProvider(openai_client=sdk))

    async def open(self) -> SeatFacts:
        """OpenAI lists no context length, so it is the one that the library knows."""
        return replace(await super().open(), context=self._model.context_window)


def borrowed_sdk(url: str, key: str, http: httpx2.AsyncClient) -> AsyncOpenAI:
    """OpenAI's SDK for another's server. Left alone, it adds headers from the variables of an OpenAI account."""

    async def strip(request: httpx2.Request) -> None:
        kept = {name: value for name, value in request.headers.items() if name in NEEDED_HEADERS}
        request.headers = httpx2.Headers({**kept, **bearer(key)})

    http.event_hooks["request"].append(strip)
    return AsyncOpenAI(base_url=url, api_key="unused", http_client=http, max_retries=0)
