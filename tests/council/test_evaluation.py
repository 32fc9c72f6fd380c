import json
import random
from pathlib import Path

import pytest

import venire
from tests.server import probabilities, prompt_of
from venire import evaluate, probe
from venire.evaluation.guessing import assign
from venire.evaluation.intervals import estimate
from venire.evaluation.tasks import read_tasks

RUBRIC = ["Picks a road.", "Names the strongest consideration against its own recommendation."]
ALONE = "with your answer to the question"


def seat(name, alone, verdict=None, revised=None):
    graded = {"final_answer": verdict, "confidence_note": "Sure.", "minority_report": None}
    script = [
        *[{"when": "You are the arbiter", "reply": graded}] * bool(verdict),
        {"when": "Keep what stands", "reply": {"final_answer": revised or alone}},
        {"when": ALONE, "reply": alone and {"final_answer": alone}},
    ]
    return {"id": f"fake:{name}", "script": script}


def table(tmp_path, count, **cells):
    rows = [{"question": f"Which road to town {number}?", **cells} for number in range(count)]
    (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tmp_path / "tasks.jsonl"


def means(found, part, measure):
    return {arm.name: one.mean for arm in found.arms if (one := getattr(arm, part).get(measure))}


def ledgers(home):
    return len(list((home / "ledgers").iterdir()))


def test_gold_options_are_scored_by_code_for_every_arm(tmp_path):
    members = seat("a", "east"), seat("b", "west"), seat("c", "east")
    council = venire.Council(members, seat("d", "east", verdict="west", revised="west"))
    found = evaluate(table(tmp_path, 2, gold="West"), council=council, options=["east", "west"])
    scores = means(found, "scores", "gold")
    assert scores.pop("under deliberate") in (0, 0.5, 1)
    assert scores == {
        "council": 1, "chair alone": 0, "member 1 alone": 0, "member 2 alone": 1, "member 3 alone": 0,
        "chair criticising itself": 1, "without member 1": 1, "without member 2": 1, "without member 3": 1,
    }  # fmt: skip
    assert (found.best_member, means(found, "lead", "gold")["chair alone"]) == ({"gold": "member 2 alone"}, 1)
    runs = {row.arm: venire.replay(row.id) for row in found.rows}
    assert [one.model_id for one in runs["without member 2"].sitters] == ["fake:a", "fake:c", "fake:d"]
    tokens = [runs[arm].bill.tokens_in + runs[arm].bill.tokens_out for arm in ("council", "chair alone")]
    assert found.arms[0].multiples["tokens"] == pytest.approx(tokens[0] / tokens[1], rel=0.1)
    assert "FAKE" in found.labels[0]


def test_the_judge_sees_unlabelled_answers_and_criteria_for_debate_are_apart(tmp_path, server):
    def reply(body):
        prompt = prompt_of(body)
        met = "North" in prompt if RUBRIC[0] in prompt else "But" in prompt
        return probabilities({" yes": 0.9, " no": 0.1} if met else {" yes": 0.1, " no": 0.9})

    server.reply = reply
    members = seat("alpha-7b", "North, says alpha-7b."), seat("bravo-7b", "Hm.")
    council = venire.Council(members, seat("delta-70b", "North.", verdict="North. But it floods."))
    found = evaluate(table(tmp_path, 8, rubric=RUBRIC), council=council, judge=server.seat, against=["members"])
    leads = [means(found, "lead", measure)["chair alone"] for measure in ("neutral", "favours_deliberation")]
    assert [*leads, found.control["neutral"].mean] == pytest.approx([0, 0.8, 0.1])
    assert found.favouring_criteria == RUBRIC[1:]
    assert not any("Weak judge" in label for label in found.labels)
    for prompt in map(prompt_of, server.requests):
        assert not any(word in prompt for word in ("alpha", "delta", "council", "chair", "member"))
        assert prompt.count("North") <= 1


def test_a_judge_that_tells_nothing_apart_or_fails_gives_no_result(tmp_path):
    council = venire.Council([seat("a", "A."), seat("b", "B.")], seat("d", "D.", verdict="V."))
    given = {"council": council, "against": []}
    easy = {"id": "fake:j", "script": [{"when": "town", "vote": "yes"}, {"vote": "no"}]}
    assert "Weak judge" in " ".join(evaluate(table(tmp_path, 8, gold="North"), judge=easy, **given).labels)
    mute = {"id": "fake:j", "script": [{"when": "town", "vote": None}]}
    found = evaluate(table(tmp_path, 2, gold="North"), judge=mute, **given)
    assert (found.failed, [arm.scores for arm in found.arms]) == (4, [{"gold": None}] * 2)
    with pytest.raises(venire.SetupError, match="sits on the council"):
        evaluate(table(tmp_path, 1, gold="North"), judge={"id": "fake:D", "lens": "Be fair."}, **given)


def test_a_judge_is_not_blamed_for_a_council_that_loses(tmp_path):
    council = venire.Council([seat("a", "A."), seat("b", "B.")], seat("d", "South.", verdict="South."))
    sound = {"id": "fake:j", "script": [{"when": 'response: "North', "vote": "yes"}, {"vote": "no"}]}
    found = evaluate(table(tmp_path, 8, gold="North"), council=council, judge=sound, against=[])
    assert (means(found, "scores", "gold")["council"], [label[:4] for label in found.labels]) == (0, ["FAKE", "Hard"])


def test_an_arm_that_cannot_answer_scores_nothing(tmp_path):
    picky = {"id": "fake:a", "script": [{"when": "town 0", "reply": {"final_answer": "east"}}, {"reply": "Pass."}]}
    council = venire.Council([picky, seat("b", "east")], seat("d", "east"))
    found = evaluate(table(tmp_path, 4, gold="east"), council=council, options=["east", "west"], against=["members"])
    assert (means(found, "scores", "gold")["member 1 alone"], found.best_member) == (0.25, {"gold": "member 2 alone"})


def test_finished_deliberations_are_held_once_and_an_outage_is_no_score(tmp_path, home):
    council = venire.Council([seat("a", "east"), seat("b", None)], seat("d", "east", verdict="east"))
    given = {"council": council, "options": ["east", "west"], "against": ["members", "without"]}
    found = evaluate(table(tmp_path, 3, gold="east"), limit=2, **given)
    assert (ledgers(home), found.reused, found.failed) == (8, 0, 4)
    assert [(arm.answered, arm.scores["gold"]) for arm in found.arms if "2 alone" in arm.name] == [(0, None)] * 2
    assert "Unanswered" in " ".join(found.labels)
    assert (evaluate(table(tmp_path, 3, gold="east"), **given).reused, ledgers(home)) == (6, 14)
    assert evaluate(table(tmp_path, 1, gold="east"), fresh=True, **given).reused == 0
    assert evaluate(table(tmp_path, 1, gold="east"), seed=1, **given).reused == 0


def test_one_budget_covers_every_arm_and_the_same_call_goes_on(tmp_path, home):
    priced = {"usd_per_m_input": 0, "usd_per_m_output": 1000}
    council = venire.Council([{**seat(name, "east"), **priced} for name in "ab"], seat("d", "east", verdict="east"))
    given = {"council": council, "options": ["east", "west"], "against": ["members", "deliberate"]}
    with pytest.raises(venire.BudgetError, match="what is finished is kept"):
        evaluate(table(tmp_path, 6, gold="east"), budget=3, **given)
    assert 0 < sum(venire.replay(path).bill.cost for path in (home / "ledgers").iterdir()) <= 3
    found = evaluate(table(tmp_path, 6, gold="east"), **given)
    assert (found.reused > 0, found.failed) == (True, 0)


def test_a_local_only_row_reaches_no_judge_that_is_outside(tmp_path, server):
    server.models = ["judge-cloud"]
    council = venire.Council(
        ["fake:a", "fake:b"], "fake:d", config=venire.CouncilConfig(egress={"allow": ["127.0.0.1"]})
    )
    with pytest.raises(venire.InputError, match="local-only"):
        evaluate(
            table(tmp_path, 1, gold="x", local_only=True), council=council, judge=f"compat:judge-cloud@{server.url}"
        )
    assert not server.requests


def test_rubrics_are_read_from_sheets_and_a_tag_wins(tmp_path, data):
    tagged = json.dumps([{"text": "Gives caveats.", "favours_deliberation": False}]).replace('"', '""')
    (tmp_path / "a.csv").write_text(f'Question,Rubric\nWhy?,"Is brief.\r\nGives caveats."\nHow?,"{tagged}"\nWho?,\n')
    tasks = read_tasks(tmp_path / "a.csv", None, None)
    assert ([[one[1] for one in task.rubric] for task in tasks.scored], tasks.skipped) == ([[False, True], [False]], 1)
    public = read_tasks(data / "questions.jsonl", None, None)
    assert [sum(one[1] for one in task.rubric) for task in public.scored] == [2] * 20
    with pytest.raises(venire.InputError, match="row 2: It repeats row 1"):
        read_tasks(table(tmp_path, 2, question="Why?", gold="up"), None, None)
    with pytest.raises(venire.InputError, match=r"row 1: .* one of east, west"):
        read_tasks(table(tmp_path, 1, gold="up"), ["east", "west"], None)


@pytest.mark.parametrize(("rows", "share"), [(5, 0.5), (10, 0.9), (20, 0.97), (50, 0.3)])
def test_intervals_cover_the_truth_with_few_rows(rows, share):
    chance = random.Random(0)
    found = [estimate([float(chance.random() < share) for _ in range(rows)]) for _ in range(200)]
    assert sum(one.low <= share <= one.high for one in found) >= 184
    assert all(one.high - one.low > 0.05 for one in found)


def test_each_author_wrote_one_sheet_and_a_tie_is_no_guess():
    assert assign([[0.8, 0.2], [0.9, 0.1]]) == [1, 0]
    assert assign([[1, 0, 0], [1, 0, 0], [0, 0, 1]]) == [None, None, 2]
    assert assign([None, [0.3, 0.7]]) == [None, 1]
    assert assign([[0.5, 0.5], None]) == [None, None]


def voices(*positions, count=10):
    sheets = [{"position": text, "claims": ["So."], "confidence": 1} for text in positions]
    script = [[{"when": "Answer the question as JSON", "reply": sheet}] for sheet in sheets]
    members = [
        {"id": f"fake:{name}", "script": one} for name, one in zip(("alpha-7b", "bravo-7b"), script, strict=True)
    ]
    return venire.Council(members, "fake:d").ask_many([f"Road {number}?" for number in range(count)])


def test_a_probe_finds_a_voice_and_leaves_abstentions_out():
    runs = voices("Verily, saith alpha-7b.", "Yup, ok.")
    script = [{"when": 'last text: "Verily, saith (removed).', "vote": "A"}, {"when": "last text", "vote": None}]
    found = probe([*runs, Path(runs[0].ledger)], {"id": "fake:p", "script": script})
    assert [(one.verdict, one.right, one.guesses, one.abstentions, one.chance) for one in found.guessers] == [
        ("leaks", 9, 9, 9, 0.5),
        ("leaks", 20, 20, 0, 0.5),
    ]
    assert (found.deliberations, found.guessers[1].accuracy.count, found.holds) == (10, 10, False)
    assert probe(runs[:1], {"id": "fake:p", "script": script}).guessers[0].verdict == "too few questions"


def test_a_probe_with_no_guesses_is_not_measured_and_takes_no_insider():
    runs = voices("The same.", "The same.", count=5)
    found = probe(runs, {"id": "fake:p", "script": [{"vote": "A"}]})
    assert [(one.verdict, one.accuracy, one.chance) for one in found.guessers] == [("not measured", None, None)] * 2
    for insider in ("fake:bravo-7b", "fake:d"):
        with pytest.raises(venire.SetupError, match="sits on the council"):
            probe(runs, insider)


def test_a_file_with_no_readable_row_names_the_cause(tmp_path):
    (path := tmp_path / "tasks.jsonl").write_text('{\n"question": "Why?",\n"gold": "So."}\n')
    for read in (evaluate, venire.Council(["fake:a", "fake:b"], "fake:c").ask_file):
        with pytest.raises(venire.InputError, match="line 1 is not valid JSON"):
            read(path)


def test_the_first_questions_go_through_every_arm_before_the_next(tmp_path):
    council, notices = venire.Council(["fake:a", "fake:b"], "fake:c"), []
    terms = {"options": ["yes", "no"], "protocol": "deliberate", "against": [], "notice": notices.append}
    found = evaluate(table(tmp_path, 13, gold="yes"), council=council, **terms)
    assert notices[-3:] == ["chair alone: 12 of 13", "council: 13 of 13", "chair alone: 13 of 13"]
    assert [row.item for row in found.rows] == [*range(1, 14)] * 2
