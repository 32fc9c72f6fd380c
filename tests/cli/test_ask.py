import json
from pathlib import Path

import pytest

from tests.cli.test_commands import FAKES, venire
from tests.council.debate import CHAIR

COUNCIL = [*FAKES, "--chair", "fake:d"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_ask_replay_and_report_agree():
    Path("notes.txt").write_text("Some facts.")
    asked = venire("ask", "Well?", *COUNCIL, "--context", "notes.txt", "--json")
    live = json.loads(asked.stdout)
    assert (asked.returncode, live["calls"], live["invalid_calls"], live["absences"], live["fake"]) == (
        0,
        10,
        0,
        0,
        True,
    )
    assert all(f"Round {number}" in asked.stderr for number in (1, 2, 3, 4))
    replayed = json.loads(venire("replay", live["id"], "--json").stdout)
    assert {**replayed, "record": None, "report": live["report"]} == {**live, "record": None}
    assert venire("report", live["ledger"], "-o", "again.md").returncode == 0
    assert Path("again.html").read_text() == Path(live["report"]).read_text()

    Path("cut.jsonl").write_bytes(Path(live["ledger"]).read_bytes()[:-400])
    cut = venire("replay", "cut.jsonl")
    assert (cut.returncode, "cut short" in cut.stderr) == (1, True)


def test_models_text_cannot_drive_the_terminal_and_no_verdict_exits_1(debate):
    Path("council.yaml").write_text(json.dumps(debate.config))
    debate.replies[CHAIR, 4] = {"final_answer": "\x1b[2J[red]Go", "confidence_note": "\x07", "minority_report": []}
    shown = venire("ask", "Well?", "-c", "council.yaml").stdout
    assert r"\x1b[2J[red]Go" in shown
    debate.replies[CHAIR, 4] = 400
    assert venire("ask", "Well?", "-c", "council.yaml").returncode == 1


def test_a_roundtable_is_run_again_as_it_sat_and_reaches_the_leaderboard():
    Path("mine.md").write_text("Be brief.")
    table = ["--protocol", "roundtable", "--lenses", "finance,,mine.md", "--rubric", "cost, risk", "--json"]
    first = json.loads(venire("ask", "Well?", *COUNCIL, *table).stdout)
    again = json.loads(venire("ask", "--rerun", first["id"], "--json").stdout)
    assert (again["rerun_of"], again["standings"], again["answer"]) == (
        first["id"],
        first["standings"],
        first["answer"],
    )
    assert {one["model"] for one in again["standings"]} == {"fake:a#finance", "fake:b", "fake:c#mine"}
    assert list(again["standings"][0]["scores"]) == ["cost", "risk"]
    board = venire("leaderboard").stdout
    assert (board.count("(FAKE runs)"), "From 2 deliberations" in board) == (3, True)


def test_a_text_file_has_a_question_a_line():
    Path("questions.txt").write_text("One?\n\nTwo?\n")
    summary = json.loads(venire("ask", "--file", "questions.txt", "-o", "answers.csv", *COUNCIL, "--json").stdout)
    assert (summary["answered"], summary["calls"]) == (2, 20)
    assert Path("answers.csv").read_text().count("FAKE") == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["ask", *COUNCIL], "Give a question"),
        (["ask", " ", *COUNCIL], "empty"),
        (["ask", "Well?", "--seat", "fake:a"], "2 to 10 members"),
        (["ask", "Well?", *COUNCIL, "--context", "none.txt"], "cannot be read"),
        (["ask", "Well?", *COUNCIL, "--skeptic", "fake:d"], "does not sit"),
        (["ask", "Well?", *COUNCIL, "-o", "report.pdf"], ".html or .md"),
        (["ask", "Well?", *COUNCIL, "--budget", "-1"], "from 0 up"),
        (["replay", "nothing"], "no deliberations"),
    ],
)
def test_bad_input_gets_one_sentence(arguments, cause):
    result = venire(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr.splitlines()[-1]
