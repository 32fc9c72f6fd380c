"""Anthropic, by its Messages API."""

from urllib.parse import quote

import httpx2
from anthropic import AsyncAnthropic
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider

from venire.errors import NoSuchModelError
from venire.seats import SeatFacts
from venire.seats.connection import as_listing, look_up
from venire.seats.hosted.seat import HostedSeat


class ProviderSeat(HostedSeat):
    key_names = ("ANTHROPIC_API_KEY",)
    dialect = ()

    async def look_up(self) -> SeatFacts:
        self.url, self.takes = self.url.removesuffix("/v1"), {"schema"}
        headers = {"x-api-key": self.key, "anthropic-version": "2023-06-01"}
        model = await look_up(self.config, f"{self.url}/v1/models/{quote(self.config.model, '')}", headers, named=True)
        with as_listing(self.config):
            if model.get("lifecycle") == "retired":
                raise NoSuchModelError(f"The model of the seat {self.config.id} has been retired.")
            return SeatFacts(context=model.get("max_input_tokens"))

    def connect(self, http: httpx2.AsyncClient) -> Model:
        sdk = AsyncAnthropic(base_url=self.url, api_key=self.key, http_client=http, max_retries=0, open_telemetry=False)
        return AnthropicModel(self.config.model, provider=AnthropicProvider(anthropic_client=sdk))
