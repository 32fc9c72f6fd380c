"""How the terms of a rerun differ from those of the run that it repeats."""

from collections.abc import Mapping
from typing import Any

OF_A_SEAT = ("id", "lens", "revision", "precision", "temperature", "settings")


def differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    """Given what each was posed with."""
    old, new = _terms(before), _terms(after)
    return [name for name in new if old[name] != new[name]]


def _terms(posed: Mapping[str, Any]) -> dict[str, Any]:
    def seat(described: Mapping[str, Any] | None) -> list[Any]:
        return [(described or {}).get(name) for name in OF_A_SEAT]

    return {
        **{name: posed.get(name) for name in ("protocol", "seed", "schema", "stages")},
        "documents": [(one["name"], one["text"]) for one in posed["documents"]],
        "members": list(map(seat, posed["students"])),
        "chair": seat(posed["arbiter"]),
        "rubric": posed["protocol"] == "roundtable" and posed["rubric"],
        "skeptic": posed["skeptic_seat"],
        "shield": posed["strict_shield"],
    }
