"""Ollama, on your own hardware or through its cloud."""

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.providers.ollama import OllamaProvider

from venire import egress
from venire.budget import most_tokens
from venire.errors import EgressError
from venire.seats import SeatFacts, keys
from venire.seats.connection import AbsentError, among, as_listing, bearer, look_up, lost, rejected
from venire.seats.hosted.openai import borrowed_sdk
from venire.seats.hosted.seat import HostedSeat
from venire_serving.contract import Write, Writing

SMALLEST_WINDOW = 2048  # tokens; the server's own setting shows only while a model is loaded


class ProviderSeat(HostedSeat):
    async def look_up(self) -> SeatFacts:
        config, self.url = self.config, self.url.removesuffix("/v1")
        self._cloud = egress.is_ollama_cloud(config)
        listing = await look_up(config, f"{self.url}/api/tags", bearer(self.key))
        running = await look_up(config, f"{self.url}/api/ps", bearer(self.key))
        with as_listing(config):
            models = {one["name"].removesuffix(":latest"): one for one in listing["models"]}
            model = among(config, models, config.model.removesuffix(":latest"))
            windows = {one["name"]: one.get("context_length") for one in running["models"]}
        if model.get("remote_host") and not self._cloud:
            raise EgressError(
                f"The seat {config.id} is a copy of a model that Ollama passes on to its cloud; "
                "seat that model by a name that ends in -cloud, and list it under egress.allow."
            )
        self.takes = {"temperature", "top_p"} | (set() if self._cloud else {"schema", "logprobs"})
        return SeatFacts(None if self._cloud else model.get("digest"), context=windows.get(model["name"]))

    def connect(self, http: httpx2.AsyncClient) -> Model:
        self._native = http
        return OllamaModel(
            self.config.model, provider=OllamaProvider(openai_client=borrowed_sdk(f"{self.url}/v1", self.key, http))
        )

    async def _write(self, write: Write) -> Writing:
        if not self._cloud and most_tokens(write) > SMALLEST_WINDOW:
            await self._check_fit(write)
        return await super()._write(write)

    async def _check_fit(self, write: Write) -> None:
        """Ollama's OpenAI route cuts a long prompt and says nothing. Its own can refuse, and caches what it reads."""
        whole = {"truncate": False, "shift": False, "stream": False, "options": {"num_predict": 1}}
        body = {"model": self.config.model, "messages": write.messages, **whole}
        try:
            response = await self._native.post(f"{self.url}/api/chat", json=body, headers=bearer(self.key))
        except httpx2.HTTPError as error:
            raise AbsentError(lost(error)) from None
        if not response.is_success:
            raise AbsentError(rejected(response.status_code, keys.hidden(self.key, response.text), response.headers))
