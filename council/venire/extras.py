"""Names the command that installs what an import lacks."""

from collections.abc import Iterator
from contextlib import contextmanager

from venire.errors import SetupError


class MissingExtraError(SetupError, ImportError):
    """A package that comes with one of Venire's extras is not installed."""


@contextmanager
def needing(extra: str, who: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f'{who} needs the extra "{extra}": run pip install ".[{extra}]" in your clone of Venire.'
        ) from error
