"""Sums verdicts up, one at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from typing_extensions import TypedDict  # pydantic cannot check the standard one before Python 3.12

from venire.jury.questions import Form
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
    def __init__(self, form: Form) -> None:
        self._form = form
        self._statuses: Counter[str] = Counter()
        self._verdicts: Counter[tuple[str, str]] = Counter()
        self._marks: Counter[tuple[str, bool]] = Counter()
        self._votes: Counter[str] = Counter()
        self._pairs: Counter[tuple[str, str, bool]] = Counter()
        self._absences: Counter[tuple[str, str]] = Counter()
        self._unknown_gold, self._fake = 0, False
        self._first_problem: str | None = None

    def add(self, verdict: Verdict) -> None:
        self._statuses[verdict.status] += 1
        self._fake |= verdict.fake
        self._add_seats(verdict)
        unknown = isinstance(verdict.gold, str) and (
            self._form.kind == "rank" or verdict.gold not in self._form.options
        )
        self._unknown_gold += unknown
        if (answer := verdict.verdict) is not None:
            name = (
                " > ".join(answer)
                if isinstance(answer, list)
                else answer
                if isinstance(answer, str)
                else f"{answer:.0f}"
            )
            self._verdicts[verdict.question, name] += 1
            if verdict.gold is not None and not unknown:
                self._marks[verdict.question, self._form.is_right(answer, verdict.gold)] += 1
        elif verdict.status == "failed":
            self._first_problem = self._first_problem or verdict.reason

    def _add_seats(self, verdict: Verdict) -> None:
        favourites = [(seat, max(vote, key=vote.__getitem__)) for seat, vote in sorted(verdict.votes.items()) if vote]
        for seat, _ in favourites:
            self._votes[seat] += 1
        for (one, its), (other, theirs) in combinations(favourites, 2):
            self._pairs[one, other, its == theirs] += 1
        for seat, absence in verdict.absences.items():
            self._absences[seat, absence["kind"]] += 1

    def summary(self, questions: Sequence[str], seats: list[str]) -> Summary:
        return Summary(
            egress=[],
            items=self._statuses.total(),
            decided=self._statuses["decided"],
            abstained=self._statuses["abstained"],
            failed=self._statuses["failed"],
            accuracy=self._accuracy(questions),
            unknown_gold=self._unknown_gold,
            questions=[self._question(question) for question in questions],
            seats={seat: {"votes": self._votes[seat], "absences": _of(seat, self._absences)} for seat in seats},
            agreement=[
                {"seats": list(pair), "rows": rows, "share": self._pairs[min(pair), max(pair), True] / rows}
                for pair in combinations(seats, 2)
                if (rows := self._pairs[min(pair), max(pair), True] + self._pairs[min(pair), max(pair), False])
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


def _of(owner: str, counts: Counter[tuple[str, str]]) -> dict[str, int]:
    return {name: count for (whose, name), count in counts.most_common() if whose == owner}
