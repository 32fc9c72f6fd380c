"""Every benchmark's result file as one kind of table: rates, by work and by who did it."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from venire.errors import InputError
from venire.tables.reading import read_json

Result = dict[str, Any]
Rates = Iterator[tuple[str, str, float]]
VERSION = 1
SETTINGS = ("card", "model", "precision", "text", "seed", "url", "rows", "input", "seats", "machine", "versions")


class Figures(NamedTuple):
    kind: str
    unit: str
    rates: dict[tuple[str, str], float]
    settings: dict[str, str]

    @classmethod
    def of(cls, result: Result) -> "Figures":
        unit, rates = KINDS[kind := result["format"].removeprefix("venire.bench.")]
        found = {(str(work), str(who)): float(rate) for work, who, rate in rates(result)}
        return cls(kind, unit, found, {name: _plain(result[name]) for name in SETTINGS if name in result})

    @classmethod
    def read(cls, path: Path) -> "Figures":
        try:
            if (result := read_json(path))["version"] > VERSION:
                raise InputError(f"{path} is from a later Venire; upgrade to read it.")
            return cls.of(result)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"{path} is not the result of a benchmark of speed.") from error


class Change(NamedTuple):
    work: str
    who: str
    before: float | None
    after: float | None
    ratio: float | None


def compare(before: Figures, after: Figures) -> list[Change]:
    if before.kind != after.kind:
        raise InputError(f"A result of {before.kind} cannot be compared with one of {after.kind}.")
    pairs = {key: (before.rates.get(key), after.rates.get(key)) for key in before.rates | after.rates}
    return [Change(*key, old, new, new / old if old and new is not None else None) for key, (old, new) in pairs.items()]


def differences(before: Figures, after: Figures) -> list[str]:
    """The settings that may explain a change."""
    pairs = {name: [one.settings.get(name) for one in (before, after)] for name in before.settings | after.settings}
    return [f"{name}: {old}, then {new}" for name, (old, new) in pairs.items() if old != new]


def _plain(setting: Any) -> str:
    if isinstance(setting, dict):
        return ", ".join(f"{name} {value}" for name, value in setting.items())
    return ", ".join(map(str, setting)) if isinstance(setting, list) else str(setting)


def _reads(result: Result) -> Rates:
    for work in result["workloads"]:
        yield from ((work["name"], who, one["reads_per_second"]) for who, one in work["engines"].items())
        yield work["name"], "the floor allows", work["floor_reads_per_second"]


def _sheets(result: Result) -> Rates:
    for load in result["loads"]:
        work = f"{load['at_once']} at once"
        yield from ((work, who, one["characters_per_second"]) for who, one in load["engines"].items())


def _serve(result: Result) -> Rates:
    return ((f"{level['callers']} callers", "venire", level["verdicts_per_second"]) for level in result["levels"])


def _soak(result: Result) -> Rates:
    return ((name, "venire", kind["answered"] / result["minutes"]) for name, kind in result["kinds"].items())


def _verdicts(result: Result) -> Rates:
    return ((result["questions"][0], who, side["verdicts_per_second"]) for who, side in result["sides"].items())


def _gate(result: Result) -> Rates:
    for part, times in result["milliseconds"].items():
        yield from ((f"{part} time", share, 1000 / milliseconds) for share, milliseconds in times.items())


def _features(result: Result) -> Rates:
    for task in result["tasks"]:
        work = f"{task['feature']}, x{task['size']}"
        yield from ((work, way, task["rows"] / seconds) for way, seconds in task["seconds"].items())


def _card(result: Result) -> Rates:
    for model in result["models"]:
        for name, reads in result.get(model, {}).get("reads", {}).items():
            yield f"{model}, {name}", "venire", reads["reads a second"]
            yield f"{model}, {name}", "transformers", reads["reads a second"] / reads["times transformers"]
    for name, rate in result.get("vllm", {}).get("reads a second", {}).items():
        yield f"{result['models'][0]}, {name}", "vLLM", rate


KINDS: dict[str, tuple[str, Callable[[Result], Rates]]] = {
    "reads": ("reads a second", _reads),
    "sheets": ("characters a second", _sheets),
    "serve": ("verdicts a second", _serve),
    "soak": ("requests a minute", _soak),
    "verdicts": ("verdicts a second", _verdicts),
    "gate": ("decisions a second", _gate),
    "features": ("rows a second", _features),
    "card": ("reads a second", _card),
}
