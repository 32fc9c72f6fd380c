"""The rule that nothing leaves the building unless the configuration says so."""

import os
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from venire.config import Egress, SeatConfig, parse
from venire.errors import EgressError

IN_PROCESS = {"local", "fake"}
HOSTED = {"openai", "anthropic", "gemini", "openrouter", "claude-cli"}
USUAL_URLS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "openrouter": "https://openrouter.ai/api/v1",
    "ollama": "http://127.0.0.1:11434",
}
URL_VARIABLES = {"openai": "OPENAI_BASE_URL", "anthropic": "ANTHROPIC_BASE_URL", "gemini": "GOOGLE_GEMINI_BASE_URL"}
CLOUD_MODELS = ("-cloud", ":cloud")  # an Ollama on this machine passes these on to its makers
CLOUD_HOSTS = ("ollama.com", "*.ollama.com")
LOOPBACK = ("localhost", "127.0.0.0/8", "::1/128")


def url(seat: SeatConfig) -> str:
    """Only a seat that is outside in any case can be moved by its SDK's variable."""
    if not seat.url and (name := URL_VARIABLES.get(seat.provider)) and (moved := os.environ.get(name)):
        return str(parse(SeatConfig, {"id": seat.id, "url": moved}, name).url)
    return seat.url or USUAL_URLS.get(seat.provider, "")


def is_ollama_cloud(seat: SeatConfig) -> bool:
    return seat.model.lower().removesuffix(":latest").endswith(CLOUD_MODELS) or _among(_host(seat), CLOUD_HOSTS)


def is_outside(seat: SeatConfig, egress: Egress) -> bool:
    """A seat whose whereabouts are unknown, such as a plug-in with no url, counts as outside."""
    if seat.provider in IN_PROCESS or (seat.provider == "fleet" and not seat.url):
        return False
    return seat.provider in HOSTED or is_ollama_cloud(seat) or not _among(_host(seat), (*LOOPBACK, *egress.on_prem))


def check(seat: SeatConfig, egress: Egress) -> None:
    if is_outside(seat, egress) and seat.id not in egress.allow and not _among(_host(seat), egress.allow):
        movable = not is_outside(seat, Egress(on_prem=(_host(seat),)))
        own = f", or {_host(seat)} under egress.on_prem if the host is yours" if movable else ""
        raise EgressError(
            f"The seat {seat.id} is outside, and egress is denied by default: "
            f"list it under egress.allow in council.yaml to send it data{own}."
        )


def may_use_proxy(seat: SeatConfig) -> bool:
    """Only on the way to a provider's own address, where TLS keeps the proxy from reading along."""
    return seat.provider in HOSTED and url(seat).rstrip("/") == USUAL_URLS.get(seat.provider)


def endpoint(seat: SeatConfig) -> str:
    """Where the seat's prompts go, as the record names it."""
    if seat.provider in IN_PROCESS:
        return "this process"
    unplaced = {"fleet": "this machine's fleet", "claude-cli": "Anthropic, through the claude command"}
    place = url(seat) or unplaced.get(seat.provider, f"the {seat.provider} plug-in")
    return f"Ollama's cloud, through {place}" if url(seat) and is_ollama_cloud(seat) else place


def _host(seat: SeatConfig) -> str:
    return urlsplit(url(seat)).hostname or ""


def _among(host: str, entries: tuple[str, ...]) -> bool:
    return bool(host) and any(_matches(host, entry.lower()) for entry in entries)


def _matches(host: str, entry: str) -> bool:
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return host == entry or (entry.startswith("*.") and fnmatchcase(host, entry))
