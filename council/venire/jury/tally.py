"""Sums verdicts up, a batch at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import numpy as np
from typing_extensions import TypedDict  # pydantic cannot check the standard one before Python 3.12

from venire.jury.pool import shares_of
from venire.jury.questions import Answer, Form
from venire.jury.verdict import Verdict
from venire_serving.contract import PASSING


class Line(TypedDict):
    """What one seat was sent, as `Account` has it, and in how many rows."""

    seat: str
    endpoint: str
    outside: bool
    rows: int
    calls: int
    tokens_in: int
    tokens_out: int
    cost: float | None
    estimated: int


def cost_of(record: Sequence[Line]) -> float | None:
    costs = [line["cost"] for line in record if line["cost"] is not None]
    return sum(costs) if len(costs) == len(record) else None


@dataclass
class Summary:
    """What a job did. `items` counts each row once for each question."""

    egress: list[Line]
    items: int
    decided: int
    abstained: int
    failed: int
    accuracy: float | None  # among the decided that have a gold label
    unknown_gold: int  # labels that name no answer; accuracy leaves them out
    questions: list[dict[str, Any]]  # each `question`, its counts of `verdicts`, and its `accuracy`
    seats: dict[str, dict[str, Any]]  # each seat's `votes`, and its `absences` by kind
    agreement: list[dict[str, Any]]  # two `seats`, the `rows` that both voted on, and the `share` with one favourite
    first_problem: str | None
    fake: bool
    cost: float | None = 0  # in US dollars, with earlier runs of the job; None if an outside seat has no price
    certificates: list[str] = field(default_factory=list)  # for each question, what its calibration certifies
    reads: int = 0
    lean_reads: int = 0
    writes: int = 0
    resumed: int = 0  # votes taken from an earlier run of the job
    seconds: float = 0
    load_seconds: float = 0
    output: str = ""
    manifest: str = ""

    @property
    def mendable(self) -> bool:
        """Whether a seat had an absence that running the job again may mend."""
        return not self.absences.isdisjoint(PASSING)

    @property
    def absences(self) -> set[str]:
        return {kind for seat in self.seats.values() for kind in seat["absences"]}


class Tally:
    def __init__(self, form: Form, seats: Sequence[str]) -> None:
        self._form, self._seats = form, seats
        self._statuses: Counter[str] = Counter()
        self._verdicts: Counter[tuple[str, str]] = Counter()
        self._marks: Counter[tuple[str, bool | None]] = Counter()  # right, wrong, or None if its gold names no answer
        self._absences: Counter[tuple[str, str]] = Counter()
        self._met, self._agreed = np.zeros((2, len(seats), len(seats)), int)  # rows, for each two seats
        self._fake = False
        self._first_problem: str | None = None

    def add(self, verdicts: Sequence[Verdict]) -> None:
        self._statuses.update([v.status for v in verdicts])
        self._verdicts.update([(v.question, _name(v.verdict)) for v in verdicts if v.verdict is not None])
        self._absences.update([(seat, absence["kind"]) for v in verdicts for seat, absence in v.absences.items()])
        self._fake = self._fake or any(v.fake for v in verdicts)
        self._first_problem = self._first_problem or next((v.reason for v in verdicts if v.status == "failed"), None)
        self._add_marks(verdicts)
        self._add_seats(verdicts)

    def _add_marks(self, verdicts: Sequence[Verdict]) -> None:
        form = self._form
        for v in verdicts:
            if isinstance(v.gold, str) and (form.kind == "rank" or v.gold not in form.options):
                self._marks[v.question, None] += 1
            elif v.gold is not None and v.verdict is not None:
                self._marks[v.question, form.is_right(v.verdict, v.gold)] += 1

    def _add_seats(self, verdicts: Sequence[Verdict]) -> None:
        favourites = np.full((len(self._seats), len(verdicts)), -1)
        for at, seat in enumerate(self._seats):
            rows, shares = shares_of(verdicts, seat, self._form.options)
            favourites[at, rows] = shares.argmax(-1)
        for at, own in enumerate(favourites):
            theirs = favourites[at:, own >= 0]
            self._met[at, at:] += (theirs >= 0).sum(-1)
            self._agreed[at, at:] += (theirs == theirs[0]).sum(-1)

    def summary(self, questions: Sequence[str], egress: list[Line]) -> Summary:
        seats, met, agreed = self._seats, self._met.tolist(), self._agreed.tolist()
        return Summary(
            egress=egress,
            items=self._statuses.total(),
            decided=self._statuses["decided"],
            abstained=self._statuses["abstained"],
            failed=self._statuses["failed"],
            accuracy=self._accuracy(questions),
            unknown_gold=sum(count for (_, mark), count in self._marks.items() if mark is None),
            questions=[self._question(question) for question in questions],
            seats={
                seat: {"votes": met[at][at], "absences": _of(seat, self._absences)} for at, seat in enumerate(seats)
            },
            agreement=[
                {"seats": [seats[a], seats[b]], "rows": met[a][b], "share": agreed[a][b] / met[a][b]}
                for a, b in combinations(range(len(seats)), 2)
                if met[a][b]
            ],
            first_problem=self._first_problem,
            fake=self._fake,
        )

    def _question(self, question: str) -> dict[str, Any]:
        return {
            "question": question,
            "verdicts": _of(question, self._verdicts),
            "accuracy": self._accuracy((question,)),
        }

    def _accuracy(self, questions: Sequence[str]) -> float | None:
        right, wrong = (sum(self._marks[question, mark] for question in questions) for mark in (True, False))
        return right / (right + wrong) if right + wrong else None


def _name(answer: Answer) -> str:
    if isinstance(answer, str):
        return answer
    return " > ".join(answer) if isinstance(answer, list) else f"{answer:.0f}"


def _of(owner: str, counts: Counter[tuple[str, str]]) -> dict[str, int]:
    return {name: count for (whose, name), count in counts.most_common() if whose == owner}
