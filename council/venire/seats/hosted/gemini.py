"""Google's Gemini API."""

from urllib.parse import quote

import httpx2
from google.genai.types import HttpRetryOptions
from pydantic_ai.models import Model
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from venire.seats import SeatFacts
from venire.seats.connection import as_listing, look_up
from venire.seats.hosted.seat import HostedSeat


class ProviderSeat(HostedSeat):
    key_names = ("GEMINI_API_KEY", "GOOGLE_API_KEY")

    async def look_up(self) -> SeatFacts:
        self.url, self.takes = self.url.removesuffix("/v1beta"), {"schema", "temperature", "top_p"}
        url = f"{self.url}/v1beta/models/{quote(self.config.model.removeprefix('models/'), '')}"
        model = await look_up(self.config, url, {"x-goog-api-key": self.key}, named=True)
        with as_listing(self.config):
            return SeatFacts(context=model.get("inputTokenLimit"))

    def connect(self, http: httpx2.AsyncClient) -> Model:
        once = HttpRetryOptions(attempts=1)
        provider = GoogleProvider(api_key=self.key, base_url=self.url, http_client=http, retry_options=once)
        return GoogleModel(self.config.model, provider=provider)
