import json
import random

import pytest

from venire import Jury, dispatch
from venire.jury import voter

TEXTS = [f"row {number} " + "ab"[number % 2] * number for number in range(40)]


@pytest.fixture
def seats(tiny_folders, monkeypatch):
    monkeypatch.setattr(voter, "LEAST_MASS", 0)  # random weights put next to nothing on any option
    return [{"id": f"local:{folder}", "precision": "float32"} for folder in tiny_folders]


def test_stopping_early_equals_all_seats_in_float32(seats):
    early, full = (Jury("Q", seats=seats, all_seats=all_seats).vote(TEXTS) for all_seats in (False, True))
    assert [v.verdict for v in early] == [v.verdict for v in full]
    assert {v.verdict for v in early} == {"yes", "no"}
    assert {len(v.votes) for v in early} == {2, 3}


def test_no_other_row_enters_a_verdict_in_float32(seats):
    together = Jury("Q", seats=seats).vote(TEXTS)
    for at in (3, 30):
        (alone,) = Jury("Q", seats=seats).vote([TEXTS[at]])
        assert alone.verdict == together[at].verdict
        assert alone.probabilities == pytest.approx(together[at].probabilities, abs=1e-4)


def test_little_mass_on_the_options_is_a_red_flag(seats, monkeypatch):
    monkeypatch.setattr(voter, "LEAST_MASS", dispatch.LEAST_MASS)
    (verdict,) = Jury("Q", seats=seats[:1]).vote(["text"])
    assert (verdict.status, verdict.verdict) == ("abstained", None)
    assert [absence["kind"] for absence in verdict.absences.values()] == ["red_flag"]


def test_a_row_too_long_for_one_seat_is_judged_by_the_others(seats):
    jury = Jury("Q", seats=[seats[0], "fake:a", "fake:b"], all_seats=True)
    short, long = jury.vote(["x", "x" * 600])
    assert (short.absences, long.status) == ({}, "decided")
    assert "context holds 512" in long.absences[seats[0]["id"]]["detail"]


def test_shared_evidence_is_found_in_a_shuffled_file(seats, tmp_path):
    chance = random.Random(0)
    documents = ["".join(chance.choices("abcdefgh", k=300)) for _ in range(40)]
    rows = [{"claim": f"claim {number}", "document": document} for document in documents for number in range(8)]
    chance.shuffle(rows)
    (path := tmp_path / "rows.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    jury = Jury("Q", seats=seats[:1])
    jury.vote(rows[:1])
    engine = jury.charge.jurors[0].seat.engine
    engine.batch.scheduler._capacity = 2048  # too small to hold the documents for long
    engine.batch.scheduler.forget()
    before = engine.batch.computed_tokens
    assert jury.vote_file(path, tmp_path / "out.jsonl").decided == 320
    assert engine.batch.computed_tokens - before < 1.3 * (40 * 320 + 320 * 26)


def test_a_real_model_reads_real_reviews(data):
    rows = [json.loads(line) for line in (data / "reviews_short.jsonl").read_text().splitlines()[:40]]
    jury = Jury(
        "What is the sentiment of the review?",
        options=["positive", "negative"],
        seats=["local:HuggingFaceTB/SmolLM2-360M-Instruct"],
    )
    *verdicts, foreign = jury.vote([*rows, {"text": "料理はとても美味しかったです。"}])
    assert sum(verdict.verdict == verdict.gold for verdict in verdicts) >= 32
    assert foreign.status == "decided"
