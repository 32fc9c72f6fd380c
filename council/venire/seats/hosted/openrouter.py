"""OpenRouter, which lists its prices."""

import math
import re
from typing import Any

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.models.openrouter import OpenRouterModel
from pydantic_ai.providers.openrouter import OpenRouterProvider

from venire.seats import SeatFacts
from venire.seats.connection import as_listing, bearer, listed, look_up
from venire.seats.hosted.openai import borrowed_sdk
from venire.seats.hosted.seat import HostedSeat

PARAMETERS = {"temperature": "temperature", "top_p": "top_p", "structured_outputs": "schema"}
ROUTING = re.compile(":(nitro|floor)$")  # these choose among a model's hosts, and are not listed


class ProviderSeat(HostedSeat):
    key_names = ("OPENROUTER_API_KEY",)

    async def look_up(self) -> SeatFacts:
        await look_up(self.config, f"{self.url}/key", bearer(self.key))  # the list of models is open to all
        model = await listed(self.config, self.url, self.key, ROUTING.sub("", self.config.model))
        with as_listing(self.config):
            self.takes = {PARAMETERS[name] for name in model.get("supported_parameters") or () if name in PARAMETERS}
            pricing = model.get("pricing") or {}
            prices, fee = _prices(pricing), max(0.0, float(pricing.get("web_search") or 0))  # some always search
        # A model's hosts differ in price and in what they enforce, and by default a long prompt loses its middle.
        most = self.config.prices or prices
        routing = {
            "require_parameters": True,
            **({"max_price": {"prompt": most[0], "completion": most[1]}} if most else {}),
        }
        self.extras = {"openrouter_provider": routing, "extra_body": {"transforms": []}}
        return SeatFacts(context=model.get("context_length"), prices=prices, fee=fee)

    def connect(self, http: httpx2.AsyncClient) -> Model:
        provider = OpenRouterProvider(openai_client=borrowed_sdk(self.url, self.key, http))
        return OpenRouterModel(self.config.model, provider=provider, profile={"supports_json_schema_output": True})


def _prices(pricing: dict[str, Any]) -> tuple[float, float] | None:
    """None where tokens do not settle the bill: a router's price is listed as -1, and some models charge a request."""
    prompt, completion = (float(pricing.get(part, -1)) for part in ("prompt", "completion"))
    if not (0 <= prompt < math.inf and 0 <= completion < math.inf) or float(pricing.get("request") or 0):
        return None
    return round(prompt * 1e6, 9), round(max(completion, float(pricing.get("internal_reasoning") or 0)) * 1e6, 9)
