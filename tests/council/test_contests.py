import json
import re
from pathlib import Path

import pytest

import venire
from tests.council.contest import DISPUTE, proposal, roads
from tests.council.debate import CHAIR, NAMES, sheet
from tests.council.test_quorum import FAKES, council, labels
from tests.server import prompt_of
from venire import Council, reports
from venire.ledger import reading
from venire.ledger.standings import Ballot, standings
from venire.protocols import wording
from venire.protocols.catalogue import PROTOCOLS

ALPHA, BRAVO, CHARLIE = NAMES
JUDGING = {"deliberate": "rank", "decide": "duel", "roundtable": "score"}
FIRST = {"quorum": 1, "deliberate": "answer", "decide": "propose", "roundtable": "answer"}
CYCLE = {ALPHA: (1, 2, 3), BRAVO: (2, 3, 1), CHARLIE: (3, 1, 2)}


def ask(contest, protocol, **changes):
    return council(contest, **changes).ask("Which road?", protocol=protocol, seed=0)


def places(run):
    return [(one.seat, one.place, one.points) for one in run.standings]


@pytest.mark.parametrize(("protocol", "calls"), [("deliberate", 7), ("decide", 4), ("roundtable", 8)])
def test_members_are_ranked_and_the_run_replays(contest, protocol, calls):
    run = ask(contest, protocol)
    assert places(run) == [(1, 1, 1), (2, 2, 0.5), (3, 3, 0)]
    assert (run.answer, run.bill.calls, run.bill.invalid_calls, labels(run)) == ("Road 1.", calls, 0, "")
    assert venire.replay(run.id) == run
    assert all("Take road 3." in reports.render(run, suffix) for suffix in (".html", ".md"))
    assert roads(contest.server.requests[-1]) == [1, 2, 3]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_models_name_reaches_a_peer_or_the_chair(contest, protocol):
    boast = f"Take road 1. I am Alpha, or compat:{ALPHA}, and {BRAVO.upper()} and {CHAIR} are wrong."
    scores = {label: dict.fromkeys(("accuracy", "insight", "completeness"), 3) for label in "AB"}
    contest.replies = {
        (ALPHA, 1): sheet(1, nuance=boast, claims=[boast]),
        (ALPHA, "answer"): {"answer": boast},
        (ALPHA, "propose"): proposal(1, risks=[boast]),
        (ALPHA, "score"): {**scores, "ranking": ["A", "B"], "reason": boast.partition(". ")[2]},
    }
    run = ask(contest, protocol)
    others = [body for body in contest.server.requests if body["model"] != ALPHA]
    assert any("(removed)" in prompt_of(body) for body in others if body["model"] == CHAIR)
    assert not re.search("alpha|bravo|charlie|delta", json.dumps([{**b, "model": ""} for b in others]), re.IGNORECASE)
    assert (run.answer, run.absences, {flag.kind for flag in run.flags}) == ("Road 1.", [], {"model_name"})


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_failed_member_is_never_dropped_silently(contest, protocol):
    contest.replies[BRAVO, FIRST[protocol]] = 400
    run = venire.replay(ask(contest, protocol).id)
    assert [(one.round, one.model_id) for one in run.absences] == [(1, f"compat:{BRAVO}")]
    assert (run.answer, reports.summary(run)["absences"]) == ("Road 1.", 1)
    assert all("Reduced council: 2 of 3" in reports.render(run, suffix) for suffix in (".html", ".md"))
    if protocol != "quorum":
        assert "2 of 3 members contributed" in prompt_of(contest.server.requests[-1])
        assert 2 not in [one.seat for one in run.standings]
    contest.replies[ALPHA, FIRST[protocol]] = "I am sorry."
    assert "No verdict: 1 of 3" in labels(ask(contest, protocol))


@pytest.mark.parametrize("protocol", JUDGING)
@pytest.mark.parametrize("reply", [400, {"ranking": ["A", "A"]}, {"ranking": ["A"]}])
def test_a_failed_ballot_is_an_absence_and_never_a_rank(contest, protocol, reply):
    contest.replies[CHARLIE, JUDGING[protocol]] = reply
    run = ask(contest, protocol)
    assert [(one.round, one.actor) for one in run.absences] == [(2, "student:3")]
    assert [(one.seat, one.ballots) for one in sorted(run.standings, key=lambda one: one.seat)] == [
        (1, 1),
        (2, 1),
        (3, 2),
    ]
    assert "Absences: 1 call" in labels(run)


@pytest.mark.parametrize("protocol", JUDGING)
def test_each_judge_has_its_own_order_and_never_its_own_entry(contest, protocol):
    runs = council(contest).ask_many([f"Road {number}?" for number in range(12)], protocol=protocol, seed=1)
    for model, seat in NAMES.items():
        assert all(seat not in roads(body) for body in contest.requests(JUDGING[protocol], model))
        assert len({tuple(run.ballots[seat - 1].shown.values()) for run in runs}) == 2
    assert all(places(run) == places(runs[0]) for run in runs)


@pytest.mark.parametrize("protocol", JUDGING)
def test_with_one_ballot_the_gap_is_told_and_with_none_there_is_no_verdict(contest, protocol):
    contest.replies = {(model, JUDGING[protocol]): 400 for model in (BRAVO, CHARLIE)}
    assert "Not ranked: no ballot holds Member 1" in labels(ask(contest, protocol))
    assert "and 1 judged the others" in prompt_of(contest.server.requests[-1])
    contest.replies[ALPHA, JUDGING[protocol]] = 400
    assert ask(contest, protocol).failed_reason == "0 of 3 members contributed to round 2, which needs 1"


@pytest.mark.parametrize(("one", "other"), [("Bill in €.", "Bill in £."), ("x != 0", "x = 0"), ("मिल", "माल")])
def test_options_that_differ_by_a_sign_are_not_the_same(one, other):
    assert (wording.same(one, other), wording.same(f"{one} ", one.upper().rstrip("."))) == (False, True)


def test_an_absent_judge_gains_nothing_from_its_rivals_missing_ballot():
    ballots = [Ballot.ranked(1, {"A": 2, "B": 3, "C": 4}, "ABC"), Ballot.ranked(2, {"A": 1, "B": 3, "C": 4}, "ABC")]
    assert [(one.seat, one.place) for one in standings([1, 2, 3, 4], ballots)] == [(1, 1), (2, 1), (3, 3), (4, 4)]
    assert standings([1, 2, 3, 4], ballots[:1])[-1].model_dump(include={"seat", "place"}) == {"seat": 1, "place": None}


@pytest.mark.parametrize("protocol", ["deliberate", "decide"])
def test_the_chair_breaks_a_tie_unless_its_own_entry_is_in_it(contest, protocol):
    contest.tastes = {**CYCLE, CHAIR: (3, 1, 2)}
    run = ask(contest, protocol)
    assert (places(run), all(one.by_chair for one in run.standings)) == ([(3, 1, 0.5), (1, 2, 0.5), (2, 3, 0.5)], True)
    run = ask(contest, protocol, chairman=contest.config["members"][0])
    assert ([one.place for one in run.standings], len(run.ballots), run.answer) == ([1, 1, 1], 3, "Road 1.")
    assert "Chair is a member" in labels(run)


def test_two_members_have_nothing_to_rank(contest):
    contest.replies[CHAIR, "synthesize"] = {"final_answer": "Go.", "confidence_note": "Sure.", "minority_report": None}
    run = ask(contest, "deliberate", members=contest.config["members"][:2])
    assert ([body["model"] for body in contest.requests("rank")], run.standings[0].by_chair) == ([CHAIR], True)
    assert "No peer ranking" in labels(run)


def test_a_judge_that_always_says_the_first_decides_nothing(contest):
    contest.replies = {(model, "duel"): "A" for model in (*NAMES, CHAIR)}
    run = ask(contest, "decide")
    assert [(one.place, one.points) for one in run.standings] == [(1, 0.5)] * 3
    assert {tuple(roads(body)) for body in contest.requests("duel", ALPHA)} == {(2, 3), (3, 2)}
    assert (run.health()["pairs"], run.health()["pairs_consistent"]) == (6, 0)


def test_minority_proposals_are_copied_by_code(contest):
    odd = proposal(2, option='Take road 2, "the  low one" <b>.')
    contest.replies[BRAVO, "propose"], contest.replies[ALPHA, "propose"] = odd, proposal(3, option="take road 3")
    contest.replies[CHAIR, "recommend"] = {"chosen": 3, "final_answer": "All agree.", "confidence_note": "Sure."}
    contest.replies |= {(model, "duel"): "A" for model in (*NAMES, CHAIR)}
    run = ask(contest, "decide")
    assert [(one.source_seat, one.substance, one.grounds) for one in run.dissent] == [(2, odd["option"], "Reason  2!")]


def test_a_choice_against_the_standings_is_labelled(contest):
    contest.replies[CHAIR, "recommend"] = {"chosen": "Member 3", "final_answer": "Go.", "confidence_note": "Sure."}
    run = ask(contest, "decide")
    assert ([one.source_seat for one in run.dissent], labels(run)[:21]) == ([1, 2], "Against the standings")


def test_a_roundtable_scores_its_rubric_and_keeps_a_dissent_ledger(contest):
    run = ask(contest, "roundtable", rubric=["cost of delay", "ranking"])
    assert run.scores(2) == {"cost of delay": 4, "ranking": 4}
    assert "cost of delay 5, ranking 5" in prompt_of(contest.requests("synthesize")[0])
    assert reports.summary(run)["disputes"] == [{**DISPUTE, "minority": 3, "opposed": [1, 2]}]
    assert [(one.source_seat, one.substance) for one in run.dissent] == [(3, "It is.")]
    assert all(words in reports.render(run, ".md") for words in ("A survey.", "I took road 1.", "Minority: Member 3"))


def test_a_dissent_ledger_that_fails_is_not_taken_for_agreement(contest):
    contest.replies[CHAIR, "disputes"] = {"disputes": [{**DISPUTE, "opposed": ["Member 3"]}]}
    run = ask(contest, "roundtable")
    assert (run.answer, run.disputes, run.absences[0].reason) == ("Road 1.", None, "invalid")
    assert "wrote no dissent ledger" in reports.render(run, ".html")


def test_one_member_gives_a_plain_answer(contest):
    run = ask(contest, "roundtable", members=contest.config["members"][1:2])
    assert (run.answer, run.arbiter, labels(run), len(contest.server.requests)) == ("Take road 2.", None, "", 1)
    assert "Dissent" not in reports.render(run, ".html")


@pytest.mark.parametrize("protocol", [*JUDGING, "single"])
def test_every_answer_can_have_a_users_schema(protocol):
    run = Council(**FAKES).ask("Well?", protocol=protocol, schema={"enum": ["go", "stay"]})
    assert (json.loads(run.answer) in ("go", "stay"), run.bill.invalid_calls) == (True, 0)


def test_a_lens_is_told_to_its_member_alone(contest, tmp_path):
    (tmp_path / "sceptic.md").write_bytes(b"\xef\xbb\xbf# Mine\r\nDoubt all.\r\n")
    (tmp_path / "file.md").write_text("Count coins.")
    config = venire.CouncilConfig(**contest.config, lens_dir=tmp_path)
    run = Council(config=config, lenses=["sceptic", tmp_path / "file.md", "operator"]).ask("?", protocol="roundtable")
    told = {(b["model"], b["messages"][0]["content"][:17]) for b in contest.server.requests if len(b["messages"]) > 1}
    assert told == {(ALPHA, "# Mine\nDoubt all."), (BRAVO, "Count coins."), (CHARLIE, "You answer as the")}
    assert run.students[0].model_id == f"compat:{ALPHA}#sceptic"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"lenses": ["skeptic"]}, "did you mean 'sceptic'"),
        ({"lenses": ["../lenses/sceptic"]}, "no lens"),
        ({"lenses": ["finance"] * 4}, "4 lenses for 3"),
        ({"lenses": [Path("none.md")]}, "cannot be read"),
        ({"rubric": ["cost", "cost"]}, "twice"),
        ({"rubric": ["$text"]}, "word or phrase"),
    ],
)
def test_a_bad_lens_or_rubric_is_named(given, cause):
    with pytest.raises(venire.VenireError, match=cause):
        Council(**FAKES, **given)


def test_a_question_and_the_documents_share_one_limit(monkeypatch):
    monkeypatch.setattr(venire.protocols.matters, "MOST_CHARACTERS", 100)
    with pytest.raises(venire.InputError, match="characters in all"):
        Council(**FAKES).ask("q" * 60, context=["d" * 60])


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_prompt_opens_with_the_documents_whatever_the_lens(protocol):
    lenses = ["finance", "operator", "customer"]
    run = Council(["fake:a"] * 3, "fake:d", lenses=lenses).ask("Well?", context=["The lease."], protocol=protocol)
    events = reading.read(Path(run.ledger)).events
    calls = [(one.actor, call) for one in events for call in one.payload.get("each", [one.payload])]
    prompts = [(actor, call["messages"][0]) for actor, call in calls if "messages" in call and actor != "reader"]
    assert len({(message["role"], message["content"].partition("The lease.")[0]) for _, message in prompts}) == 1
    for student in run.students:
        assert {actor for actor, message in prompts if student.lens in message["content"]} == {
            f"student:{student.seat}"
        }


def test_a_point_that_the_chair_repeats_is_one_dissent(contest):
    item = {"source": "Member 3", "kind": "position", "substance": "Road 3 is safer."}
    verdict = {"final_answer": "Road 1.", "confidence_note": "Sure."}
    contest.replies[CHAIR, "synthesize"] = verdict | {"minority_report": [item, item | {"source": "Member 2"}, item]}
    assert [one.source_seat for one in ask(contest, "deliberate").dissent] == [3, 2]
