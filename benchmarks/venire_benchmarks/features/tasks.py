"""The features, and the inputs that each is given at a size."""

import json
import random
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle, islice, takewhile
from pathlib import Path
from typing import Any

from venire import Council
from venire.errors import InputError
from venire.tables.reading import open_table
from venire_benchmarks.workloads import passage, source_words

Row = dict[str, Any]
SIZES = (1, 10)
MEMBERS = {1: 3, 10: 10}  # of a recorded council, whose ledger grows with their square
# Each set's columns, with the words in each if they are generated.
SETS = {
    "reviews_long": {"text": 600},
    "contracts": {"document": 700, "claim": 15},
    "abstracts": {"document": 220, "question": 12},
    "pairs": {"instruction": 60, "response_a": 80, "response_b": 80},
    "drafts": {"brief": 30, "first": 40, "second": 40, "third": 40},
    "reviews_short": {"text": 12},
    "questions": {"question": 30},
    "states": {"claim": 10, "state": 80},
}
CLAIMS = 17  # on one contract


@dataclass(frozen=True)
class Feature:
    name: str
    call: str  # the interfaces' method
    source: str  # a set of rows, or `votes` or `ledger`, which need no model
    count: int  # of rows, at the small size
    settings: Row = field(default_factory=dict)


def _vote(form: str, source: str, count: int, question: str, **settings: Any) -> Feature:
    return Feature(f"vote {form}", "vote", source, count, {"question": question, **settings})


FEATURES = (
    _vote("yes or no", "reviews_long", 1, "Does the reviewer like the film?"),
    _vote("options", "contracts", CLAIMS, "How does the contract bear on the claim?",
          options=["supported", "contradicted", "not_mentioned"]),
    _vote("score", "abstracts", 3, "How well does the document settle the question?", score=[1, 5]),
    _vote("pairwise", "pairs", 2, "Which response follows the instruction better?",
          pairwise=["response_a", "response_b"]),
    _vote("rank", "drafts", 2, "Which draft meets the brief better?", rank=["first", "second", "third"]),
    _vote("reason", "reviews_short", 3, "Is the review favourable?", reason=True),
    *(Feature(f"ask {name}", "ask", "questions", 1, {"protocol": name})
      for name in ("quorum", "deliberate", "decide", "roundtable")),
    Feature("gate", "gate", "states", 2),
    Feature("calibrate", "calibrate", "votes", 400, {"risk": 0.1}),
    Feature("recount", "recount", "votes", 4000),
    Feature("replay", "replay", "ledger", 1),
    Feature("report", "report", "ledger", 1),
)  # fmt: skip


@dataclass
class Task:
    """One feature at one size, for one interface to do."""

    feature: Feature
    size: int
    rows: list[Row]
    file: Path  # holds the rows, or the ledger
    settings: Row
    seconds: float = 0
    peak_bytes: int | None = None

    @contextmanager
    def timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds = time.perf_counter() - started

    def beside(self, suffix: str) -> Path:
        return self.file.with_name(f"output{suffix}")


def task(feature: Feature, size: int, scale: int, data: Path | None, folder: Path) -> Task:
    """Each task takes the rows after those of the earlier ones, so that no cache holds them."""
    count, file = feature.count * scale, folder / "input.jsonl"
    if feature.source == "ledger":
        ledger = Council(recorded(size), "fake:chair").ask("Should we?", seed=0).ledger
        return Task(feature, size, [{}], Path(str(ledger)), {})
    source = _votes() if feature.source == "votes" else _rows(feature.source, data, feature.name)
    earlier = sum(one.source == feature.source for one in takewhile(lambda one: one.name != feature.name, FEATURES))
    first = count * (earlier * sum(SIZES) + (size > 1))
    rows = list(islice(source, first, first + count * size))
    file.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return Task(feature, size, rows, file, feature.settings)


def recorded(size: int) -> list[str]:
    return [f"fake:member{number}" for number in range(MEMBERS[size])]


def _rows(name: str, data: Path | None, seed: str) -> Iterator[Row]:
    if data is None or not (path := data / f"{name}.jsonl").exists():
        return _generated(SETS[name], seed)
    try:
        return cycle([{column: row.cells[column] for column in SETS[name]} for row in open_table(path).rows()])
    except KeyError as error:
        raise InputError(f"Each row of {path} needs {', '.join(SETS[name])}.") from error


def _generated(columns: dict[str, int], seed: str) -> Iterator[Row]:
    words, chance = source_words(None, seed), random.Random(seed)
    while True:
        shared = {"document": passage(words, columns["document"], chance)} if columns == SETS["contracts"] else {}
        for _ in range(CLAIMS):
            yield {name: shared.get(name) or passage(words, length, chance) for name, length in columns.items()}


def _votes() -> Iterator[Row]:
    """Five seats, each right about three times in four."""
    chance = random.Random(0)
    for id in range(2**31):
        gold, other = chance.sample(["yes", "no"], 2)
        shares = (chance.betavariate(4, 2.4) for _ in range(5))
        votes = {f"seat {at}": {gold: share, other: 1 - share} for at, share in enumerate(shares)}
        yield {"id": id, "gold": gold, "votes": votes}
