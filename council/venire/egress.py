"""The rule that nothing leaves the building unless the configuration says so."""

from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit

from venire.config import Egress, SeatConfig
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
OLLAMA_CLOUD = ("-cloud", ":cloud")  # an Ollama on this machine passes these on to its makers
LOOPBACK = ("localhost", "127.0.0.0/8", "::1/128")


def is_outside(seat: SeatConfig, egress: Egress) -> bool:
    """A seat whose whereabouts are unknown, such as a plug-in with no url, counts as outside."""
    if seat.provider in IN_PROCESS or (seat.provider == "fleet" and not seat.url):
        return False
    if seat.provider in HOSTED or seat.model.endswith(OLLAMA_CLOUD):
        return True
    return not _among(_host(seat), (*LOOPBACK, *egress.on_prem))


def check(seat: SeatConfig, egress: Egress) -> None:
    if is_outside(seat, egress) and seat.id not in egress.allow and not _among(_host(seat), egress.allow):
        own = f", or {_host(seat)} under egress.on_prem if the host is yours" if seat.url else ""
        raise EgressError(
            f"The seat {seat.id} is outside, and egress is denied by default: "
            f"list it under egress.allow in council.yaml to send it data{own}."
        )


def endpoint(seat: SeatConfig) -> str:
    """Where the seat's prompts go, as the record names it."""
    if seat.provider in IN_PROCESS:
        return "this process"
    unplaced = {"fleet": "this machine's fleet", "claude-cli": "Anthropic, through the claude command"}
    place = seat.url or USUAL_URLS.get(seat.provider) or unplaced.get(seat.provider, f"the {seat.provider} plug-in")
    return f"Ollama's cloud, through {place}" if seat.model.endswith(OLLAMA_CLOUD) else place


def _host(seat: SeatConfig) -> str:
    return urlsplit(seat.url or "").hostname or ""


def _among(host: str, entries: tuple[str, ...]) -> bool:
    return bool(host) and any(_matches(host, entry.lower()) for entry in entries)


def _matches(host: str, entry: str) -> bool:
    try:
        return ip_address(host) in ip_network(entry, strict=False)
    except ValueError:
        return host == entry or (entry.startswith("*.") and fnmatchcase(host, entry))
