"""The protocols that a user can ask for."""

from venire.errors import InputError, nearest
from venire.protocols.protocol import Protocol
from venire.protocols.quorum import Quorum

PROTOCOLS: dict[str, type[Protocol]] = {one.name: one for one in (Quorum,)}


def choose(asked: str | Protocol | None) -> Protocol:
    if isinstance(asked, Protocol):
        return asked
    if (name := asked or Quorum.name) not in PROTOCOLS:
        raise InputError(f"There is no protocol {name!r}; {nearest(name, PROTOCOLS)}")
    return PROTOCOLS[name]()
