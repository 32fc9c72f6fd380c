"""Scores answers. The judge reads each alone, with nothing to say whose it is, and so in no position or order."""

import random
from collections import defaultdict
from collections.abc import Hashable, Mapping
from statistics import fmean
from typing import NamedTuple, TypeVar

import orjson

from venire.account import Account
from venire.dispatch import Juror
from venire.evaluation.tasks import Task
from venire.prompts.evaluation import Marking
from venire.prompts.frame import Document
from venire_serving.contract import Absence, Read

GOLD, NEUTRAL, FAVOURING = MEASURES = ("gold", "neutral", "favours_deliberation")
AT_ONCE = 256  # reads
Key = TypeVar("Key", bound=Hashable)
Scores = dict[str, float | None]  # by measure; None if the judge failed on any part of it


class Point(NamedTuple):
    """One thing that the judge is asked. Arms that gave the same answer share it."""

    question: str
    documents: tuple[Document, ...]
    response: str
    standard: str
    is_gold: bool


class Judge:
    def __init__(self, juror: Juror, account: Account) -> None:
        self.juror, self.account = juror, account
        self.absences: list[Absence] = []
        self.hard = False  # it named an option, and gave no probabilities

    async def score(self, answers: Mapping[Key, tuple[Task, str]], seed: int) -> dict[Key, Scores]:
        """A score is the judge's probability of yes, averaged over the criteria."""
        asked = {key: _points(task, answer) for key, (task, answer) in answers.items()}
        points = {point for measures in asked.values() for some in measures.values() for point in some}
        met = await self._read(sorted(points, key=lambda point: (_lot(seed, point), point)))
        return {
            key: {
                measure: fmean(met[point] for point in some) if all(point in met for point in some) else None
                for measure, some in measures.items()
            }
            for key, measures in asked.items()
        }

    async def _read(self, points: list[Point]) -> dict[Point, float]:
        met = {}
        for some in (points[start : start + AT_ONCE] for start in range(0, len(points), AT_ONCE)):
            outcomes = await self.juror.read(list(map(self._prompt, some)), account=self.account)
            for point, outcome in zip(some, outcomes, strict=True):
                if isinstance(outcome, Absence):
                    self.absences.append(outcome)
                else:
                    met[point], self.hard = outcome.probabilities[0], self.hard or outcome.hard
        return met

    def _prompt(self, point: Point) -> Read:
        prompts = Marking(point.question, point.documents, str)
        return (prompts.matches if point.is_gold else prompts.meets)(self.juror.config.lens, *point[2:4])


def by_option(task: Task, answer: str) -> Scores:
    """An answer that is one of the options needs no judge."""
    return {GOLD: float(orjson.loads(answer) == task.gold)}


def nothing(task: Task) -> Scores:
    return dict.fromkeys(_points(task, ""), 0.0)


def _points(task: Task, answer: str) -> dict[str, list[Point]]:
    shown = task.matter.question, tuple(task.matter.documents), answer
    points = defaultdict(list, {GOLD: [Point(*shown, task.gold, True)]} if task.gold else {})
    for text, favours in task.rubric:
        points[FAVOURING if favours else NEUTRAL].append(Point(*shown, text, False))
    return points


def _lot(seed: int, point: Point) -> tuple[float, float]:
    """Shuffles the questions, and each one's answers, so that what reads have in common is still computed once."""
    return random.Random(f"{seed} {point.question}").random(), random.Random(f"{seed} {point.response}").random()
