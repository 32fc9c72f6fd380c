"""Drives the tree engine with token ids, so with no tokenizer and no grammar."""

from collections.abc import Sequence
from typing import Any, cast

from venire_benchmarks.card.prompts import Prompts
from venire_serving.contract import ALONE, Absence, Sampling
from venire_serving.options import OptionTree
from venire_serving.plans import ReadPlan, WritePlan
from venire_serving.tree.batch import Batch
from venire_serving.tree.drafts import Habits
from venire_serving.tree.reads import PendingRead
from venire_serving.tree.writes import PendingWrite


class Blank:
    """A vocabulary in which every token spells a letter, and none stops a reply."""

    def __init__(self, size: int) -> None:
        self.size, self.pieces, self.space = size, [b"a"] * size, 0
        self.stops = self.closers = list[int]()

    def spell(self, tokens: Sequence[int]) -> bytes:
        return b"a" * len(tokens)


def read(batch: Batch, prompts: Prompts, options: Sequence[int]) -> list[Sequence[float]]:
    tree = OptionTree([[(option,)] for option in options])
    reads = [PendingRead(ReadPlan(prompt, tree), ALONE) for prompt in prompts]
    batch.add([*reads])
    return [reading.probabilities for reading in finish(batch, reads)]


def start_writes(batch: Batch, size: int, prompts: Prompts, sampling: Sampling) -> list[PendingWrite]:
    vocabulary, habits = cast(Any, Blank(size)), Habits()
    plans = [WritePlan(prompt, sampling._replace(seed=seed), None, [], []) for seed, prompt in enumerate(prompts)]
    writes = [PendingWrite(plan, ALONE, vocabulary, habits, None) for plan in plans]
    batch.add([*writes])
    return writes


def finish(batch: Batch, pending: Sequence[PendingRead | PendingWrite]) -> list[Any]:
    for one in pending:
        while not one.done():
            batch.step(bulk=False)
    outcomes = [one.outcome() for one in pending]
    if absence := next((outcome for outcome in outcomes if isinstance(outcome, Absence)), None):
        raise RuntimeError(absence.detail)
    return outcomes
