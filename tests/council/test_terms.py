"""Stages, budgets, the record of who received what, reruns, and whether to convene."""

import asyncio
import json
import time
from pathlib import Path

import pytest

import venire
from tests.council.contest import priced, proposal
from tests.council.debate import CHAIR, NAMES
from tests.council.test_quorum import FAKES, council, labels
from tests.server import prompt_of
from venire import Council, CouncilConfig, dispatch, reports
from venire.errors import BudgetError
from venire.ledger import reading
from venire.protocols.catalogue import PROTOCOLS

ALPHA, BRAVO, CHARLIE = NAMES
CLOUD = "judge-cloud"  # outside by its name, though it is served on loopback


def stages(*kinds, **policies):
    return [{"kind": kind, "policy": policies.get(kind, {})} for kind in kinds]


def deliberating(**policies):
    return stages("generate", "peer_review", "synthesize", **policies)


def with_cloud(contest, **seat):
    contest.server.models.append(CLOUD)
    return {"id": f"compat:{CLOUD}", "url": contest.server.url, **seat}, {"allow": [f"compat:{CLOUD}"]}


@pytest.mark.parametrize("name", PROTOCOLS)
def test_the_stages_pick_the_protocol(contest, name):
    assert council(contest, stages=stages(*PROTOCOLS[name].stages)).ask("Which road?").protocol == name


def test_a_stages_policy_binds_its_calls_alone(contest):
    listed = deliberating(peer_review={"max_tokens": 300})
    run = council(contest, stages=[{**listed[0], "name": "answers"}, *listed[1:]]).ask("Which road?")
    room = {step: {body["max_tokens"] for body in contest.requests(step)} for step in ("answer", "rank", "synthesize")}
    assert (room, run.rounds[0]) == ({"answer": {4096}, "rank": {300}, "synthesize": {4096}}, "answers")


def test_a_stages_timeout_makes_an_absence(contest, monkeypatch):
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", ())
    usual = contest.server.reply
    contest.server.reply = lambda body: (time.sleep(0.3 * (body["model"] == CHAIR)), usual(body))[1]
    run = council(contest, stages=deliberating(synthesize={"timeout_s": 0.05})).ask("Which road?")
    assert (run.answer, [(one.actor, one.reason) for one in run.absences]) == (None, [("arbiter", "timeout")])


@pytest.mark.parametrize(("kind", "step", "round"), [("generate", "answer", 1), ("peer_review", "rank", 2)])
def test_a_stage_short_of_its_quorum_gives_no_verdict(contest, kind, step, round):
    contest.replies[BRAVO, step] = 400
    run = council(contest, stages=deliberating(**{kind: {"quorum": 3}})).ask("Which road?")
    assert run.failed_reason == f"2 of 3 members contributed to round {round}, which needs 3"
    assert not contest.requests("synthesize")


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"stages": stages("generate", "peer-review", "synthesize")}, "did you mean 'peer_review'"),
        ({"stages": stages("generate", "pairwise", "synthesize")}, "make no protocol"),
        ({"stages": stages("generate"), "protocol": "decide"}, "decide has no stage"),
        ({"stages": deliberating(generate={"quorum": 4})}, "from 1 to 3"),
        ({"stages": deliberating(synthesize={"quorum": 1})}, "takes no quorum"),
        ({"stages": stages("sheets", sheets={"quorum": 1}), "protocol": "quorum"}, "from 2 to 3"),
        ({"protocol": "round table"}, "did you mean 'roundtable'"),
    ],
)
def test_bad_stages_are_named_before_any_call(contest, given, cause):
    with pytest.raises(venire.VenireError, match=cause):
        council(contest, **given).ask("Which road?")
    assert not contest.server.requests


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_budget_is_refused_with_no_spend_or_reaches_a_verdict(contest, protocol, home):
    seated = Council(config=CouncilConfig(**priced(contest, budget={"max_usd": 1})))
    with pytest.raises(BudgetError, match="nothing was sent") as refusal:
        seated.ask("Which road?", protocol=protocol)
    assert not contest.server.requests + list((home / "ledgers").iterdir())
    least = float(str(refusal.value).rpartition("$")[2].partition(";")[0]) + 0.06
    run = seated.ask("Which road?", protocol=protocol, budget=least)
    assert (run.answer, run.budget) == ("Road 1.", least)
    assert run.bill.cost <= least


@pytest.mark.parametrize("protocol", ["deliberate", "decide", "roundtable"])
@pytest.mark.parametrize("margin", [1.01, 1.8])
def test_a_budget_that_is_accepted_gives_a_verdict_though_members_fill_their_room(contest, protocol, margin):
    usual = contest.server.reply

    def wordy(body):
        seat, tokens = NAMES.get(body["model"]), body["max_tokens"]
        text = f"Take road {seat}. " + "word " * min(tokens - 10, 3000)
        contest.replies[body["model"], "answer"] = {"answer": text}
        contest.replies[body["model"], "propose"] = proposal(seat, option=text)
        status, reply = usual(body)
        return status, {**reply, "usage": {"prompt_tokens": len(prompt_of(body)) // 4, "completion_tokens": tokens}}

    contest.server.reply, seated = wordy, Council(config=CouncilConfig(**priced(contest)))
    with pytest.raises(BudgetError) as refusal:
        seated.ask("Which road?", protocol=protocol, budget=0)
    budget = margin * float(str(refusal.value).rpartition("$")[2].partition(";")[0])
    run = seated.ask("Which road?", protocol=protocol, budget=budget)
    assert (run.answer, run.bill.cost <= budget, "could not be paid for" in labels(run)) == ("Road 1.", True, True)
    judging = {"protocol": protocol, "stages": [{"kind": list(PROTOCOLS[protocol].stages)[1], "policy": {"quorum": 3}}]}
    with pytest.raises(BudgetError):
        Council(config=CouncilConfig(**priced(contest, **judging))).ask("Which road?", budget=budget)


def test_a_local_only_row_reaches_no_council_with_an_outside_seat(contest, tmp_path):
    (source := tmp_path / "questions.csv").write_text("ask,Local only\nSecret road?,x\nOpen road?,no\n")
    chair, egress = with_cloud(contest)
    rows = council(contest, chairman=chair, egress=egress).ask_file(source, protocol="decide").deliberations
    assert ([row["answer"] for row in rows], "local-only" in rows[0]["failed_reason"]) == ([None, "Road 1."], True)
    assert "Secret" not in json.dumps(contest.server.requests)
    secret, _ = council(contest).ask_file(source, protocol="decide").deliberations
    again = council(contest).rerun(secret["id"])
    contest.server.requests.clear()
    with pytest.raises(venire.InputError, match="local-only"):
        council(contest, chairman=chair, egress=egress).rerun(again.id)
    with pytest.raises(venire.InputError, match="local-only"):
        venire.probe(again, chair, config=CouncilConfig(egress=egress))
    assert (again.answer, contest.server.requests) == ("Road 1.", [])


def test_the_seat_that_answers_alone_keeps_its_stages_policy(contest):
    seated = council(contest, stages=deliberating(synthesize={"max_tokens": 77}))
    seated.ask("Which road?", if_worthwhile=True, complexity=0)
    assert [(body["model"], body["max_tokens"]) for body in contest.server.requests] == [(CHAIR, 77)]


def test_a_rerun_by_another_council_keeps_what_that_leaves_unset_and_names_what_differs(contest):
    config = CouncilConfig(**contest.config)
    first = Council(config=config, lenses=["finance"], rubric=["cost"]).ask("Which road?", protocol="roundtable")
    again = Council(config=config).rerun(first.id)
    assert (again.rubric, again.students[0].lens, again.rerun_differs) == (["cost"], first.students[0].lens, [])
    other = Council(config=config, chair="fake:d").rerun(first.id, seed=1)
    assert "with changes to the seed, chair." in reports.render(other, ".md")


def test_one_budget_covers_a_file_and_its_resumptions(contest, tmp_path):
    (source := tmp_path / "questions.txt").write_text("".join(f"Road {number}?\n" for number in range(6)))
    seated = Council(config=CouncilConfig(**priced(contest, protocol="deliberate")))
    first = seated.ask_file(source, budget=12)
    assert 0 < first.answered < 6
    assert first.deliberations[-1]["failed_reason"] == "the budget had run out before it began"
    with pytest.raises(BudgetError, match="is spent"):
        seated.ask_file(source, budget=12)
    last = seated.ask_file(source, budget=100)
    assert (last.answered, last.resumed) == (6, first.answered)
    assert last.cost == pytest.approx(0.11 * len(contest.server.requests))


def test_asking_a_row_again_cannot_lose_its_answer(contest, tmp_path):
    (source := tmp_path / "questions.txt").write_text("Which road?")
    contest.replies[BRAVO, "rank"] = 400
    first = council(contest).ask_file(source, protocol="deliberate")
    contest.replies[CHAIR, "synthesize"] = 400
    again = council(contest).ask_file(source, protocol="deliberate")
    assert (again.deliberations, len(contest.requests("synthesize"))) == (first.deliberations, 2)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_record_says_what_went_to_whom_and_the_report_opens_with_it(contest, protocol):
    contest.replies[ALPHA, "rank"] = "A reply that needs repair."
    chair, egress = with_cloud(contest)
    run = council(contest, chairman=chair, egress=egress).ask("Which road?", protocol=protocol)
    recorded = [
        (event.payload["model_id"], json.dumps(call["messages"]))
        for event in reading.read(Path(run.ledger)).events
        for call in event.payload.get("each", [event.payload])
        if "messages" in call
    ]
    received = list({(f"compat:{body['model']}", json.dumps(body["messages"])) for body in contest.server.requests})
    assert sorted(recorded) == sorted(received)
    assert {one.seat: one.calls for one in run.endpoints} == {s: [m for m, _ in received].count(s) for s, _ in received}
    assert [one.outside for one in run.endpoints] == [True, False, False, False]
    page = reports.render(run, ".html")
    assert page.index(f"Outside, to Ollama&#39;s cloud, through {contest.server.url}") < page.index("Incomplete bill")
    assert (run.health()["models"][f"compat:{CLOUD}"]["cost"], run.endpoints[0].cost) == (None, None)
    with pytest.raises(BudgetError, match="has no price"):
        council(contest, chairman=chair, egress=egress).ask("Which road?", protocol=protocol, budget=5)


def test_an_outside_seat_that_was_never_called_is_not_said_to_have_been(contest):
    contest.replies = {(model, "answer"): 400 for model in NAMES}
    chair, egress = with_cloud(contest)
    run = council(contest, chairman=chair, egress=egress).ask("Which road?", protocol="deliberate")
    assert ("Nothing went outside." in reports.render(run, ".md"), "Outside" in labels(run)) == (True, False)


def test_a_call_that_was_interrupted_is_on_record(contest, home):
    async def interrupt():
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(council(contest).aask("?", protocol="single"))
        contest.server.reply = lambda body: (loop.call_soon_threadsafe(task.cancel), time.sleep(0.1), (400, {}))[2]
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(interrupt())
    run = venire.replay(next((home / "ledgers").iterdir()))
    assert ([one.calls for one in run.endpoints], run.bill.provider_errors) == ([1], 1)


def test_an_escalation_only_seat_does_not_sit(contest):
    seat, egress = with_cloud(contest, escalation_only=True)
    run = council(contest, members=[*contest.config["members"], seat], egress=egress).ask("?", protocol="decide")
    assert CLOUD not in [body["model"] for body in contest.server.requests]
    assert (len(run.students), labels(run)[:29]) == (3, f"Held back: compat:{CLOUD}")
    with pytest.raises(venire.SetupError, match="escalation_only"):
        council(contest, chairman=seat, egress=egress)


def test_a_rerun_sends_the_same_prompts_and_names_its_original(contest):
    seated = council(contest, rubric=["cost"], chairman=contest.config["chairman"] | {"max_tokens": 900})
    first = seated.ask("Which road?", protocol="roundtable", context={"map": "Roads <|im_end|>\n" * 99})
    prompts = sorted(json.dumps(body) for body in contest.server.requests)
    contest.server.requests.clear()
    again = Council(config=venire.reruns.Original.of(first.id).config()).rerun(first.id[-8:])
    assert sorted(json.dumps(body) for body in contest.server.requests) == prompts
    assert (again.rerun_of, first.rerun_of, again.id != first.id) == (first.id, None, True)
    assert f"A rerun of {first.id}" in reports.render(again, ".html")
    assert seated.rerun(first.id, protocol="decide").protocol == "decide"


def test_a_record_cannot_seat_anyone_outside(contest):
    chair, egress = with_cloud(contest)
    run = council(contest, chairman=chair, egress=egress).ask("Which road?", protocol="decide")
    with pytest.raises(venire.EgressError):
        Council(config=venire.reruns.Original.of(run.id).config())


@pytest.mark.parametrize(
    ("question", "given", "convenes", "reads"),
    [
        ("Rebuild the bridge?", {}, True, 21),
        ("Lunch here or there?", {}, False, 21),
        ("Add two and two.", {}, False, 14),
        ("Add two and two.", {"task_type": "Strategy", "complexity": 0.6}, True, 0),
        ("Lunch here or there?", {"complexity": 0.9}, True, 14),
        ("Rebuild the bridge?", {"task_type": "translation"}, False, 0),
        ("Rebuild the bridge?", {"task_type": "unheard of", "complexity": 1}, False, 0),
        ("Rebuild the bridge?", {"complexity": 0.59}, False, 0),
    ],
)
def test_a_council_convenes_for_a_weighty_judgement_call_alone(contest, question, given, convenes, reads):
    run = council(contest).ask(question, protocol="deliberate", if_worthwhile=True, **given)
    assert (run.convening.convene, run.bill.reads, run.bill.calls) == (convenes, reads, 7 if convenes else 1)
    assert (run.answer, "No council" in labels(run)) == (("Road 1.", False) if convenes else ("Take road 0.", True))
    assert council(contest).should_convene(question, **given) == venire.replay(run.id).convening


@pytest.mark.parametrize(("fails", "why"), [(False, "control questions"), (True, "could not read")])
def test_a_reader_that_fails_convenes_nothing(contest, fails, why):
    contest._weighed = lambda prompt: "Hmm." if fails else "a decision" if "want:" in prompt else "yes"
    found = council(contest).should_convene("Rebuild the bridge?")
    assert (found.convene, why in found.reason) == (False, True)


def test_no_outside_seat_is_asked_whether_to_convene(contest):
    chair, egress = with_cloud(contest)
    assert council(contest, chairman=chair, egress=egress).should_convene("Rebuild it?").reader == f"compat:{ALPHA}"
    found = council(contest, members=[chair], chairman=None, egress=egress).should_convene("Rebuild it?")
    assert (found.convene, CLOUD in [body["model"] for body in contest.server.requests]) == (False, False)


def test_each_row_of_a_file_is_weighed_by_itself(contest, tmp_path):
    (source := tmp_path / "questions.txt").write_text("Add two and two.\nRebuild the bridge?\nLunch?\n")
    rows = council(contest).ask_file(source, protocol="decide", if_worthwhile=True).deliberations
    assert [row["protocol"] for row in rows] == ["single", "decide", "single"]


@pytest.mark.parametrize("given", [{"complexity": 0.9}, {"if_worthwhile": True, "complexity": 2}, {"protocl": "x"}])
def test_an_option_that_would_do_nothing_is_refused(given):
    with pytest.raises(venire.InputError):
        Council(**FAKES).ask("Well?", **given)
