"""The providers that are reached through pydantic-ai, which comes with the extra `hosted`."""

from importlib import import_module

from venire.config import SeatConfig
from venire.extras import needing
from venire.seats import Seat


def hosted_seat(config: SeatConfig) -> Seat:
    """Each provider has a module, as each SDK takes a while to import."""
    with needing("hosted", f"The seat {config.id}"):
        seat: Seat = import_module(f"{__name__}.{config.provider}").ProviderSeat(config)
    return seat
