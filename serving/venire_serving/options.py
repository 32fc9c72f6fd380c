"""Gives each option its own probability, however the options' tokens overlap."""

from collections.abc import Mapping, Sequence

Path = tuple[int, ...]


def spellings(opening: str, options: Sequence[str]) -> list[list[str]]:
    """The ways in which a model may write each option after the opening of its reply."""
    space = " " if opening[-1:].isalnum() or opening.endswith((":", ",", ".", "?")) else ""
    cases = [{option.lower(), option[:1].upper() + option[1:]} - set(options) for option in options]
    return [[space + text for text in (option, *sorted(more))] for option, more in zip(options, cases, strict=True)]


class OptionTree:
    """The options' tokens, followed just as far as it takes to tell them apart.

    An option that is the start of another ("1" and "10") gets what does not go on into the other.
    """

    def __init__(self, options: Sequence[Sequence[Path]]) -> None:
        self._count = len(options)
        self._owners: dict[Path, set[int]] = {}
        self._endings: dict[Path, set[int]] = {}
        for option, paths in enumerate(options):
            for path in paths:
                self._endings.setdefault(path, set()).add(option)
                for length in range(1, len(path) + 1):
                    self._owners.setdefault(path[:length], set()).add(option)
        self.distinct = all(len(ending) == 1 for ending in self._endings.values()) and () not in self._endings
        self.forks: dict[Path, list[int]] = {}  # after each path, the tokens whose probabilities are needed
        for path in self._owners:
            if len(path) == 1 or len(self._owners[path[:-1]]) > 1:
                self.forks.setdefault(path[:-1], []).append(path[-1])

    def masses(self, found: Mapping[Path, Sequence[float]]) -> list[float]:
        """Each option's share of the model's whole probability, given what was found at each fork."""
        masses = [0.0] * self._count
        reach: dict[Path, float] = {(): 1.0}
        for path, tokens in self.forks.items():  # a fork comes before the forks below it
            for token, probability in zip(tokens, found[path], strict=True):
                reach[(*path, token)] = reach[path] * probability
            if path in self._endings:
                masses[min(self._endings[path])] += reach[path] * max(0.0, 1 - sum(found[path]))
        for path, probability in reach.items():
            if path not in self.forks:
                masses[min(self._owners[path])] += probability
        return masses
