"""The providers that are reached through pydantic-ai, which comes with the extra `hosted`."""

from importlib import import_module

from venire.config import SeatConfig
from venire.errors import SetupError
from venire.seats import Seat


def hosted_seat(config: SeatConfig) -> Seat:
    """Each provider has a module, as each SDK takes a while to import."""
    try:
        seat: Seat = import_module(f"{__name__}.{config.provider}").ProviderSeat(config)
    except ImportError as error:
        raise SetupError(
            f'The seat {config.id} needs the extra "hosted": run pip install ".[hosted]" in your clone of Venire.'
        ) from error
    return seat
