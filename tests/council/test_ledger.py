import json
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import venire
from tests.council.debate import NAMES, sheet
from tests.council.test_quorum import FAKES, ask
from venire import Council, InputError, reports
from venire.ledger import reading
from venire.papers.quorum import Sheet
from venire.protocols import wording

DOCUMENT = "".join(f"Paragraph {number}\u2028 of the contract.\n\n" for number in range(300))
SAMPLE = Path(__file__).with_name("ledger_v1.jsonl")


@pytest.fixture
def run():
    return Council(**FAKES).ask("Well?", context=[DOCUMENT])


def rewritten(run, change):
    path = Path(run.ledger)
    path.write_bytes(b"".join(change(path.read_bytes().splitlines(keepends=True))))
    return path


def test_the_live_result_is_the_replay(debate):
    debate.replies = {
        (next(iter(NAMES)), 3): [sheet(1, confidence=9), sheet(1, claims=["New."], changed_position=True)]
    }
    live = ask(debate)
    replayed = venire.replay(live.id)
    assert replayed == live == venire.replay(live.id[-8:]) == venire.replay(live.ledger)
    assert [student.opening.model_dump() for student in replayed.students] == [sheet(seat) for seat in (1, 2, 3)]
    for student in replayed.students:
        before, after = (Sheet(**one.model_dump()) for one in (student.opening, student.revised))
        assert student.diff == type(student.diff)(**wording.diff(before, after, student.diff.declared_change))


def test_every_prompt_is_recorded_exactly(debate):
    run = Council(config=venire.CouncilConfig(**debate.config)).ask("Well?", context=[DOCUMENT])
    events = reading.read(Path(run.ledger)).events
    recorded = sorted(json.dumps(event.payload["messages"]) for event in events if event.event_type == "call_made")
    assert recorded == sorted(json.dumps(body["messages"]) for round in (1, 2, 3, 4) for body in debate.requests(round))


def test_a_document_is_stored_once_and_for_the_owner_alone(run):
    path = Path(run.ledger)
    assert path.read_text().count("Paragraph 299") == 1
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_any_cut_is_named_as_one(run):
    whole = Path(run.ledger).read_bytes()
    first = whole.index(b"\n", whole.index(b"task_posed"))
    for length in range(first, len(whole) - 1, len(whole) // 60):
        cut = venire.replay(rewritten(run, lambda lines, length=length: [whole[:length]]))
        assert not cut.complete
        assert "Cut short" in reports.render(cut, ".html")
    with pytest.raises(InputError, match="cut short"):
        venire.replay(rewritten(run, lambda lines: [whole[:50]]))


@pytest.mark.parametrize(
    "change",
    [
        lambda lines: [line.replace(b"Paragraph 7", b"Paragraph 8") for line in lines],
        lambda lines: [line.replace(b'"tokens_in":0', b'"tokens_in":1') for line in lines],
        lambda lines: lines[:5] + lines[6:],
        lambda lines: lines[1:],
        lambda lines: [line.replace(b'"hash"', b'"h"').replace(b'"version"', b'"v"') for line in lines],
        lambda lines: [*lines[:4], lines[5], lines[4], *lines[6:]],
        lambda lines: lines + lines[-1:],
        lambda lines: [*lines, b"garbage\n"],
        lambda lines: [*lines[:5], lines[5][:30] + b"\n", *lines[6:]],
        lambda lines: [*lines[:-1], lines[-1].replace(b'"hash"', b'"hush"').replace(b'"version"', b'"v"')],
    ],
)
def test_any_change_is_named_as_one(run, change):
    with pytest.raises(InputError, match="altered"):
        venire.replay(rewritten(run, change))


def test_windows_line_ends_change_nothing(run):
    assert venire.replay(rewritten(run, lambda lines: [b"\xef\xbb\xbf", *(x[:-1] + b"\r\n" for x in lines)])) == run


def test_a_newer_format_is_refused(run):
    with pytest.raises(InputError, match="newer"):
        venire.replay(rewritten(run, lambda lines: [line.replace(b'"version":1', b'"version":2') for line in lines]))


def test_format_1_opens_whole():
    run = venire.replay(SAMPLE)
    assert (run.complete, run.chained, run.documents, run.bill.calls, len(run.objections)) == (True, True, ["1"], 7, 2)


def test_quorums_own_trace_opens(data):
    run = venire.replay(data / "quorum_trace.jsonl")
    assert (len(run.objections), len(run.dissent), round(run.bill.cost, 4)) == (19, 13, 0.5082)
    assert (run.bill.calls, run.bill.invalid_calls, round(run.multiples()["cost"], 1)) == (13, 3, 23.7)
    assert [label.partition(":")[0] for label in reports.summary(run)["labels"]] == ["Unverified", "Same-lab arbiter"]


def test_a_file_resumes_and_keeps_a_row_for_each_question(tmp_path, monkeypatch):
    monkeypatch.setattr(venire.protocols.hearing, "AT_ONCE", 2)
    source, output = tmp_path / "questions.csv", tmp_path / "answers.jsonl"
    source.write_text("ID,Question,context\na,One?,Some facts.\nb,,x\nc,Three?,\nd,Four?,\n")

    def stop(event):
        if event.payload.get("task") == "Four?":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        Council(**FAKES).ask_file(source, output, watch=stop)
    summary = Council(**FAKES).ask_file(source, output)
    rows = [json.loads(line) for line in output.read_text().splitlines()]
    assert (summary.answered, summary.failed, summary.resumed) == (3, 1, 2)
    assert [(row["item"], row.get("question")) for row in rows] == [
        ("a", "One?"),
        ("b", None),
        ("c", "Three?"),
        ("d", "Four?"),
    ]
    assert venire.replay(rows[0]["id"]).documents == ["context"]
    assert Council(**FAKES).ask_file(source).resumed == 0


def test_a_dead_seat_stops_a_file_and_its_rows_are_asked_again(debate, tmp_path, monkeypatch):
    monkeypatch.setattr(venire.dispatch, "RETRY_SECONDS", ())
    (source := tmp_path / "questions.txt").write_text("".join(f"Road {number}?\n" for number in range(9)))
    council = Council(config=venire.CouncilConfig(**debate.config))
    debate.replies[next(iter(NAMES)), 1] = 503
    with pytest.raises(venire.SetupError, match="stopped answering"):
        council.ask_file(source)
    debate.replies.clear()
    summary = council.ask_file(source)
    assert (summary.answered, summary.resumed, summary.absences) == (9, 0, 0)


def test_each_of_many_documents_is_stored_once():
    documents = [f"Lease {number}. {DOCUMENT[:1500]}" for number in range(100)]
    run = Council(**FAKES).ask("Well?", context=[*documents[:99], f"{documents[0]} And more."])
    assert Path(run.ledger).read_text().count("Paragraph 0") == 99
    assert venire.replay(run.id) == run


def test_reading_the_record_loads_nothing_that_calls_a_model(run):
    heavy = "{'numpy', 'jsonschema', 'httpx', 'yaml', 'venire.dispatch'}"
    work = f"venire.report(venire.replay({run.id!r})); venire.leaderboard()"
    subprocess.run(
        [sys.executable, "-c", f"import sys, venire; {work}; assert not {heavy} & {{*sys.modules}}"], check=True
    )


@pytest.mark.parametrize("end", [b"\r\n", b"\r"])
def test_other_line_ends_are_no_damage(run, end):
    assert venire.replay(rewritten(run, lambda lines: [line.replace(b"\n", end) for line in lines])) == run
