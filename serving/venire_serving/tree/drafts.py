"""Guesses at a reply's next tokens, to be checked in the same pass as its last one.

A step that feeds few tokens waits on memory, so a few more cost almost nothing. A guess is kept only
if it is the very token that the model then draws, so guessing never changes a reply.
"""

import heapq
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from venire_kernels.device import Array
from venire_kernels.sampling import noise
from venire_serving.tree.reply import Reply

Path = tuple[int, ...]
Guess = tuple[int, Hashable]  # a token, and the kind of guess that it is

REPEATS = (8, 4, 3, 2, 1)  # the lengths of context that are looked for in the reply's own prompt and text
HABITS = (2, 1)  # the lengths of context after which the model's favourite tokens are remembered
FAVOURITES, MOST_HABITS, MOST_DRAFTED = 8, 100_000, 24


class Habits:
    """What one model wrote after short contexts, and how often each kind of guess has been right."""

    def __init__(self) -> None:
        self._after: dict[Path, tuple[Array, Array]] = {}
        self._tried, self._right = Counter[Hashable](), Counter[Hashable]()

    def learn(self, contexts: Sequence[Path], tokens: Array, scores: Array) -> None:
        """Takes the model's favourite tokens after each context, and their logits."""
        if len(self._after) > MOST_HABITS:
            self._after.clear()
        for context, favourites in zip(contexts, zip(tokens, scores, strict=True), strict=True):
            self._after.update({context[-length:]: favourites for length in HABITS})

    def guesses(self, context: Path, temperature: float, key: int) -> list[Guess]:
        for length in HABITS:
            if context[-length:] in self._after:
                tokens, scores = self._after[context[-length:]]
                order = np.argsort(-scores - temperature * noise(key, tokens))[:4]
                sure = int(min(scores[0] - scores[1], 3))
                return [(token, (length, rank, sure)) for rank, token in enumerate(tokens[order].tolist())]
        return []

    def mark(self, guesses: list[Guess], drawn: int) -> None:
        self._tried.update(kind for _, kind in guesses)
        self._right.update(kind for token, kind in guesses if token == drawn)

    def chance(self, kind: Hashable) -> float:
        return (self._right[kind] + 0.5) / (self._tried[kind] + 2)


class Drafter:
    def __init__(self, reply: Reply, habits: Habits) -> None:
        self._reply, self._habits = reply, habits
        self._followers: dict[Path, int] = {}
        self._indexed = 0
        self._guessed: dict[Path, list[Guess]] = {}

    def draft(self, least: float) -> list[Path]:
        """The paths from the reply's end that are right with at least this chance, each after its parent."""
        self._index()
        self._guessed.clear()
        queue: list[tuple[float, Path]] = [(-1.0, ())]
        paths: list[Path] = []
        while queue and len(paths) <= MOST_DRAFTED:
            chance, path = heapq.heappop(queue)
            paths.append(path)
            self._guessed[path] = self._guesses(path)
            onward = {token: chance * self._habits.chance(kind) for token, kind in self._guessed[path]}
            if likely := [token for token in onward if -onward[token] >= least]:
                for token in self._reply.allowed(path, likely):
                    heapq.heappush(queue, (onward[token], (*path, token)))
        return paths

    def mark(self, path: Path, drawn: int) -> None:
        self._habits.mark(self._guessed.get(path, []), drawn)

    def context(self, path: Path) -> Path:
        return (*self._reply.tokens[-REPEATS[0] :], *path)

    def _index(self) -> None:
        tokens = self._reply.tokens
        for end in range(self._indexed, len(tokens)):
            context = tuple(tokens[max(0, end - REPEATS[0]) : end])
            self._followers.update({context[-length:]: tokens[end] for length in REPEATS})
        self._indexed = len(tokens)

    def _guesses(self, path: Path) -> list[Guess]:
        reply, context = self._reply, self.context(path)
        if not path and reply.likely is not None:
            return [(reply.likely, "forced")]
        habits = dict(
            self._habits.guesses(context, reply.sampling.temperature, reply.key(len(reply.tokens) + len(path)))
        )
        for length in REPEATS:
            if (token := self._followers.get(context[-length:])) is not None:
                habits[token] = ("repeat", length, next(iter(habits), None) == token, token in habits)
                break
        return list(habits.items())
