"""How each model is ranked by its peers, over every stored deliberation.

The ledgers are the record. SQLite only keeps the ranks that were found in each, so that it is read once.
"""

import math
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from venire import home, storage
from venire.errors import InputError
from venire.ledger.contest import Contest
from venire.ledger.parts import Sitter, model_key
from venire.ledger.replay import replay
from venire.ledger.standings import DECIMALS

FORMAT = 2
Z = 1.96
TABLES = """
    PRAGMA foreign_keys = ON;
    CREATE TABLE IF NOT EXISTS ledgers (name TEXT PRIMARY KEY, stamp TEXT, problem TEXT);
    CREATE TABLE IF NOT EXISTS ranks (
        ledger TEXT REFERENCES ledgers ON DELETE CASCADE, ballot INTEGER, run TEXT, subject TEXT, protocol TEXT,
        fake INTEGER, key TEXT, model TEXT, rank REAL, UNIQUE (ledger, ballot)
    );
"""
MEANS = """
    SELECT min(model), fake, count(*), sum(runs), sum(ballots), avg(rank) FROM (
        SELECT key, min(model) AS model, fake, count(DISTINCT run) AS runs,
            count(DISTINCT run || ' ' || ballot) AS ballots, avg(rank) AS rank
        FROM ranks WHERE protocol = coalesce(?, protocol) GROUP BY key, fake, subject
    ) GROUP BY key, fake ORDER BY fake, avg(rank), count(*) DESC, key
"""


@dataclass
class Row:
    model: str
    fake: bool  # from deliberations in which a fake seat took part, which never mix with the rest
    questions: int
    runs: int
    ballots: int
    mean_rank: float  # the share of its rivals that were put above it: 0 is always first, and 0.5 is chance
    low: float  # these two bound it, at 95%
    high: float


@dataclass
class Leaderboard:
    models: list[Row]  # the best first
    runs: int
    unreadable: list[str]  # why each such ledger was left out


def leaderboard(protocol: str | None = None) -> Leaderboard:
    """A question counts once for a model, however often it was asked: those ballots are not independent."""
    path = home.folder("leaderboard") / f"ranks.v{FORMAT}.sqlite"
    with storage.saving(path), closing(sqlite3.connect(path, timeout=60)) as db:
        db.executescript(TABLES)
        _catch_up(db)
        rows = [
            Row(model, bool(fake), questions, runs, ballots, round(rank, DECIMALS), *_interval(rank, questions))
            for model, fake, questions, runs, ballots, rank in db.execute(MEANS, [protocol])
        ]
        counted = "SELECT count(DISTINCT run) FROM ranks WHERE protocol = coalesce(?, protocol)"
        problems = db.execute("SELECT problem FROM ledgers WHERE problem IS NOT NULL ORDER BY name")
        return Leaderboard(rows, db.execute(counted, [protocol]).fetchone()[0], [text for (text,) in problems])


def _catch_up(db: sqlite3.Connection) -> None:
    folder = home.folder("ledgers")
    stamps = set(_stamps(folder))
    with db:
        db.execute("BEGIN IMMEDIATE")
        known = set(db.execute("SELECT name, stamp FROM ledgers"))
        db.executemany("DELETE FROM ledgers WHERE name = ? AND stamp = ?", known - stamps)
        for name, stamp in stamps - known:
            try:
                ranks, problem = list(_ranks(folder / name)), None
            except (InputError, OSError) as error:
                ranks, problem = [], str(error)
            db.execute("INSERT INTO ledgers VALUES (?, ?, ?)", [name, stamp, problem])
            db.executemany("INSERT INTO ranks VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", [(name, *rank) for rank in ranks])


def _stamps(folder: Path) -> Iterator[tuple[str, str]]:
    for path in folder.glob("*.jsonl"):
        with suppress(FileNotFoundError):  # a purge took it meanwhile
            yield path.name, f"{(stat := path.stat()).st_size} {stat.st_mtime_ns}"


def _ranks(path: Path) -> Iterator[tuple[object, ...]]:
    """The chair's tie-breaks do not count, nor does a model's view of itself under another lens."""
    if b'"ballot_cast"' not in path.read_bytes() or not isinstance(run := replay(path), Contest):
        return
    marks = [(ballot, seat) for ballot in run.ballots if ballot.judge for seat in ballot.points]
    for number, (ballot, seat) in enumerate(marks):
        own, *rivals = (round(ballot.points[one], DECIMALS) for one in (seat, *ballot.points.keys() - {seat}))
        model, judge = (_model(run.member(one)) for one in (seat, ballot.judge))
        if model_key(model) != model_key(judge):
            rank = sum((rival > own) + (rival == own) / 2 for rival in rivals) / len(rivals)
            yield number, run.id, run.subject, run.protocol, run.fake, model_key(model), model, rank


def _model(seat: Sitter) -> str:
    """Without its provider, name or lens."""
    id = seat.id or seat.model_id
    return id if seat.fake else id.partition(":")[2]


def _interval(mean: float, count: int) -> tuple[float, float]:
    """Wilson's. No value from 0 to 1 varies more than a coin with its mean does, so it errs on the wide side."""
    half = Z * math.sqrt(max(mean * (1 - mean), 0) * count + Z**2 / 4)
    low, high = ((mean * count + Z**2 / 2 + side * half) / (count + Z**2) for side in (-1, 1))
    return round(max(low, 0), DECIMALS), round(min(high, 1), DECIMALS)
