"""From a file's votes to a calibration and back, with escalation, local-only rows and a budget."""

import json
import math
import random
import re
from pathlib import Path

import pytest

from tests.council.seats import RANDOM, fake
from tests.server import Server, probabilities, prompt_of, text
from venire import CouncilConfig, EgressError, InputError, Jury, Labelling, SetupError, calibrate, recount
from venire.calibration import report
from venire.jury.stored import StoredVotes

ALLOWED = CouncilConfig.model_validate({"egress": {"allow": ["127.0.0.1"]}})


def truth(number):
    return "yes" if number % 2 else "no"


def number_in(body):
    found = re.search(r"item (\d+)", prompt_of(body))
    return found and int(found[1])


def seen(server):
    return {number_in(body) for body in server.requests}


def judge(body):
    """Sure of most items, and near to guessing on every fifth."""
    if not (number := number_in(body)):
        return probabilities({" yes": 0.4, " no": 0.4})
    lead = random.Random(f"{body['model']} {number}").gauss(3 * bool(number % 5), 0.5)
    yes = 1 / (1 + math.exp(-lead if number % 2 else lead))
    return probabilities({" yes": yes, " no": 1 - yes})


def write(path, numbers, labelled=lambda number: True, last="", **extra):
    lines = [{"id": n, "text": f"item {n}", "gold": truth(n) if labelled(n) else None, **extra} for n in numbers]
    Path(path).write_text("".join(f"{json.dumps(line)}\n" for line in lines) + last)
    return path


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def inside(server):
    server.models, server.reply = ["one", "two", "three"], judge
    return [{"id": f"compat:{name}@{server.url}", "cost": cost} for cost, name in enumerate(server.models, 1)]


@pytest.fixture
def outside():
    """It is always right, and gives no probabilities."""
    with Server() as running:
        running.models, running.reply = ["big-cloud"], lambda body: text(truth(number_in(body)))
        running.seat = {"id": f"compat:big-cloud@{running.url}", "escalation_only": True}
        running.endpoint = f"Ollama's cloud, through {running.url}"
        yield running


def mixed(seats, **settings):
    return Jury("Well?", seats=seats, config=ALLOWED, evidence=["text"], **settings)


def test_lacking_votes_are_collected_once_and_the_calibration_saves_reads(inside, server):
    plain = Jury("Well?", seats=inside).vote_file(write("rows.jsonl", range(1, 81), lambda n: n <= 40), "votes.csv")
    lacking = {int(row.id) for row in StoredVotes.open("votes.csv").rows() if len(row.votes) < 3 and row.gold}
    server.requests.clear()
    calibration = calibrate("votes.csv")
    assert seen(server) - {None} == lacking != set()
    assert (calibration.reads, calibrate("votes.csv").reads) == (len(lacking), 0)
    calibrated = Jury("Well?", seats=inside, calibration=calibration).vote_file("rows.jsonl", "again.jsonl")
    assert calibrated.reads < 0.8 * plain.reads
    recount("again.jsonl", "recounted.jsonl", calibration)
    assert read("recounted.jsonl") == read("again.jsonl")


@pytest.mark.parametrize("form", [{}, {"score": (1, 5)}, {"pairwise": ["a", "b"]}, {"rank": ["a", "b", "text"]}])
@pytest.mark.parametrize("suffix", ["json", "tsv"])
def test_a_recount_gives_what_the_vote_gave(form, suffix):
    jury = Jury(["-Well?", "And?"], seats=[*RANDOM, fake("d", ("item 2", None))], **form)
    write("rows.jsonl", range(30), last="{broken", a="left", b="right")
    jury.vote_file("rows.jsonl", "votes.jsonl")
    jury.vote_file("rows.jsonl", f"votes.{suffix}")
    assert recount(f"votes.{suffix}", "again.jsonl").failed == 2
    assert [{**row, "id": str(row["id"])} for row in read("again.jsonl")] == [
        {**row, "id": str(row["id"])} for row in read("votes.jsonl")
    ]


@pytest.mark.parametrize(("form", "golds"), [({"score": (1, 3)}, [1, 2.2, 3]), ({"pairwise": ["a", "b"]}, ["a", "b"])])
def test_scores_and_pairs_are_calibrated(form, golds):
    rows = [{"a": f"first {n}", "b": "second", "gold": golds[n % len(golds)]} for n in range(30)]
    Path("rows.json").write_text(json.dumps(rows))
    Jury("Well?", seats=RANDOM, **form).vote_file("rows.json", "votes.jsonl")
    verdicts = Jury("Well?", seats=RANDOM, calibration=calibrate("votes.jsonl"), **form).vote(rows)
    assert {one.verdict for one in verdicts} <= {1.0, 2.0, 3.0, "a", "b"}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"question": "Other?"}, "the question was 'Well?'"),
        ({"options": ["x", "y"]}, "the answers were"),
        ({"instructions": "Be strict."}, "the prompt has changed"),
        ({"reason": True}, "the prompt has changed"),
        ({"seats": RANDOM[:2]}, "there were 3 seats"),
        ({"seats": [*RANDOM[:2], "fake:z"]}, "fake:c no longer sits"),
        ({"seats": [*RANDOM[:2], fake("c", "yes")]}, "the revision of fake:c"),
        ({"seats": [*RANDOM[:2], {"id": "fake:c", "escalation_only": True}]}, "the escalation_only of fake:c"),
    ],
)
def test_a_calibration_is_refused_where_the_manifest_differs(change, words):
    Jury("Well?", seats=RANDOM).vote_file(write("rows.jsonl", range(24)), "votes.jsonl")
    settings = {"question": "Well?", "seats": RANDOM, "calibration": calibrate("votes.jsonl")}
    assert Jury(**{**settings, "seats": RANDOM[::-1], "options": ["no", "yes"]}).vote(["new"])[0].status == "decided"
    with pytest.raises(InputError, match=re.escape(words)):
        Jury(**settings | change).vote(["new"])


def test_a_calibration_with_no_manifest_serves_only_recount():
    rows = [{"text": f"item {n}", "gold": truth(n)} for n in range(24)]
    calibration = calibrate(verdicts := Jury("Well?", seats=RANDOM, all_seats=True).vote(rows))
    assert recount(verdicts, "out.jsonl", calibration).decided == 24
    with pytest.raises(InputError, match="serves only recount"):
        Jury("Well?", seats=RANDOM, calibration=calibration).vote(rows)


def test_labels_are_a_sample_that_resumes_extends_and_certifies(inside):
    Jury("Well?", seats=inside[:1]).vote_file(write("rows.jsonl", range(1, 121), lambda n: n % 10 == 1), "votes.jsonl")
    first = Labelling("votes.jsonl", 30)
    task = first.next()
    first.give(None)
    first.undo()
    assert first.next() == task
    first.give(truth(int(task.key[0])))
    more = Labelling("votes.jsonl", 90)
    assert (more.tasks[:30], more.done) == (first.tasks, first.done)
    assert [int(task.key[0]) for task in more.tasks] != sorted(int(task.key[0]) for task in more.tasks)
    while task := more.next():
        assert task.evidence == {"text": f"item {task.key[0]}"} and not task.key[0].endswith("1")
        more.give(truth(int(task.key[0])))
    assert calibrate("votes.jsonl", risk=0.3).lessons[0].cascade.certificate.draw == "drawn"
    write("rows.jsonl", range(5))
    with pytest.raises(InputError, match="has changed since"):
        Labelling("votes.jsonl")


def test_rows_on_one_document_stay_on_one_side_and_prove_less():
    def certified(documents):
        rows = [
            {"document": f"{n % documents} " * 200, "claim": f"is {truth(n // 24)}", "gold": truth(n // 24)}
            for n in range(240)
        ]
        Path("rows.json").write_text(json.dumps(rows))
        Jury("Well?", seats=[fake("a", ("is yes", "yes"), "no")]).vote_file("rows.json", "votes.jsonl")
        return calibrate("votes.jsonl", risk=0.1).certified

    assert (certified(240), certified(24)) == (True, False)


@pytest.mark.parametrize("all_seats", [False, True])
def test_only_the_undecided_rows_are_escalated_and_the_record_says_so(outside, all_seats):
    split = [fake("a", "yes"), fake("b", ("item 1", "no"), "yes")]
    write("rows.jsonl", range(1, 13), last='{"id": 13, "text": "item 13", "Local-Only": "x"}\n')
    summary = mixed([outside.seat, *split], all_seats=all_seats).vote_file("rows.jsonl", "votes.jsonl")
    rows = {row["id"]: row for row in read("votes.jsonl")}
    assert (
        seen(outside) == {1, 10, 11, 12} == {id for id, row in rows.items() if row.get("sent_to") == [outside.endpoint]}
    )
    assert [rows[id]["verdict"] for id in (2, 10, 11, 13)] == ["yes", "no", "yes", None]
    assert summary.cost is None
    assert rows[13]["local_only"] and "may not leave" in rows[13]["reason"]
    assert (
        report.endpoints(summary.egress)[0]
        == f"Sent OUTSIDE, to {outside.endpoint}: compat:big-cloud (4 rows, no price)"
    )


def test_inside_seats_make_their_own_quorum_on_a_local_only_row(outside):
    clouds = [{**outside.seat, "escalation_only": False, "lens": lens} for lens in "xy"]
    jury = mixed([fake("a", "yes"), *clouds], local_only="secret")
    verdicts = jury.vote([{"text": f"item {n}", "secret": mark} for n, mark in enumerate(["", "No", True, "?"], 1)])
    assert (seen(outside), [one.verdict for one in verdicts]) == ({1, 2}, ["yes", "no", "yes", "yes"])
    Path("rows.csv").write_text("text,secret\nitem 3,yes\n")
    assert [prompt["seat"] for prompt in jury.sitting("rows.csv").prompts()] == ["fake:a"]


def test_a_calibrated_cascade_escalates_only_the_unsure_rows_even_to_learn(inside, outside):
    seats = [inside[0], outside.seat]
    mixed(seats).vote_file(write("rows.jsonl", range(1, 201)), "votes.jsonl")
    told = []
    assert not outside.requests
    with pytest.raises(EgressError):
        calibrate("votes.jsonl", risk=0.03)
    calibration = calibrate("votes.jsonl", risk=0.03, config=ALLOWED, watch=lambda step: told.append(step.notice))
    assert f"Sending up to {len(seen(outside))} labelled rows outside" in "".join(told)
    assert calibration.certified
    assert len(seen(outside)) == calibration.collected[0]["rows"] < 100
    assert "To calibrate: Sent OUTSIDE" in report.render(calibration)
    outside.requests.clear()
    verdicts = mixed(seats, calibration=calibration).vote([f"item {n}" for n in range(301, 401)])
    escalated = {number for number, one in enumerate(verdicts, 301) if outside.endpoint in one.sent_to}
    assert seen(outside) == escalated
    assert 10 < len(escalated) < 50
    assert all(one.verdict in (truth(number), None) for number, one in enumerate(verdicts, 301))


def test_a_manifest_cannot_point_an_allowed_seat_at_another_host(inside, outside):
    mixed([inside[0], outside.seat]).vote_file(write("rows.jsonl", range(1, 41)), "votes.jsonl")
    with pytest.raises(EgressError):
        calibrate("votes.jsonl", config=CouncilConfig.model_validate({"egress": {"allow": ["compat:big-cloud"]}}))
    assert not outside.requests


def test_a_budget_is_never_passed_however_often_the_job_is_run(outside):
    priced = {"escalation_only": False, "usd_per_m_input": 1, "usd_per_m_output": 1}
    seats = [{**outside.seat, **priced, "lens": lens} for lens in "xyz"]
    write("rows.jsonl", range(1, 21))
    with pytest.raises(SetupError, match="too small to reach quorum"):
        mixed(seats, budget=0.0003).vote_file("rows.jsonl", "votes.jsonl")
    with pytest.raises(SetupError, match="has no price"):
        mixed([fake("a", "yes"), outside.seat], budget=1).vote(["item 1"])
    assert not outside.requests
    first = mixed(seats, budget=0.02).vote_file("rows.jsonl", "votes.jsonl")
    assert 0 < first.decided < 20 and 0.015 < first.cost <= 0.02
    assert {row["id"] for row in read("votes.jsonl") if "sent_to" in row} == seen(outside)
    assert len(seen(outside)) <= first.decided + 1
    again = mixed(seats, budget=0.02).vote_file("rows.jsonl", "votes.jsonl")
    assert (again.reads, again.cost) == (0, first.cost)
    last = mixed(seats, budget=1).vote_file("rows.jsonl", "votes.jsonl")
    assert (last.decided, last.reads + last.resumed, last.resumed) == (20, 40, first.reads)
    assert mixed(seats).vote_file("rows.jsonl", "votes.jsonl").reads == 0


def test_a_broken_inside_seat_sends_no_row_outside(inside, outside, server):
    seats = [inside[0], outside.seat]
    mixed(seats).vote_file(write("rows.jsonl", range(1, 31)), "votes.jsonl")
    calibration = calibrate("votes.jsonl", config=ALLOWED)
    outside.requests.clear()
    server.reply = lambda body: (401, {})
    for given in (None, calibration):
        assert [one.status for one in mixed(seats, calibration=given).vote(["item 1", "item 5"])] == ["failed"] * 2
    assert not outside.requests


def test_a_jury_needs_a_seat_that_is_not_for_escalation():
    with pytest.raises(SetupError, match="escalation only"):
        Jury("Well?", seats=[fake("a", escalation_only=True)])


def test_a_hosted_seat_receives_the_escalated_rows_and_nothing_else(hosting):
    host, split = hosting("openai"), [fake("a", "yes"), fake("b", ("hard", "no"), "yes")]
    rows = [{"text": text, "note": "private"} for text in ("easy 1", "hard good 2", "easy 3", "hard 4")]
    verdicts = mixed([host.member(escalation_only=True), *split]).vote([*rows, {"text": "hard 5", "local_only": 1}])
    assert sorted(re.search(r"(easy|hard)[ \w]+", call.prompt)[0] for call in host.calls) == ["hard 4", "hard good 2"]
    assert not any("private" in call.prompt for call in host.calls)
    assert [one.verdict for one in verdicts] == ["yes", "yes", "yes", "no", None]
    assert [one.sent_to for one in verdicts] == [[], [host.url], [], [host.url], []]
