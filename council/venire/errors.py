"""What Venire raises. Each message is one sentence that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class VenireError(Exception):
    """The base of every error that a user can put right."""


class InputError(VenireError):
    """A file, a row, a column or a question cannot be used."""


class SetupError(VenireError):
    """A configuration, a seat or a model cannot be used."""


class UnavailableError(SetupError):
    """A seat's server does not answer as it should."""


class MissingKeyError(SetupError):
    """A seat has no key that could be used."""


class KeyRefusedError(UnavailableError):
    """A seat's server does not take its key."""


class NoSuchModelError(UnavailableError):
    """A seat's server does not have its model."""


class LocalModelError(SetupError):
    """A model cannot be found or run on this machine."""


class EgressError(SetupError):
    """A seat is outside, and `egress` does not allow it."""


class BudgetError(SetupError):
    """A run cannot be held to its budget, or cannot reach quorum within it."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a sentence that points from a wrong name to the right ones."""
    names = list(valid)
    close = get_close_matches(name, names, n=1)
    return f"did you mean {close[0]!r}?" if close else f"the choices are {', '.join(map(repr, names[:20]))}."
