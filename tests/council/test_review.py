import json
from pathlib import Path

import pytest

import venire
from tests.council.planted import commit, git
from tests.server import prompt_of
from venire import reports, review
from venire.ledger import reading
from venire.papers.review import inspection
from venire.reviewing import sarif
from venire_serving import schema

NAMES, CHAIR = ["alpha-7b", "bravo-7b", "charlie-7b"], "delta-70b"
INSPECT, CHECK, SUM_UP = "You review this code", "You check that report", "You are the chair"


def report(quote, line, problem, severity="high"):
    return {"span": {"quote": quote, "first_line": line, "last_line": line}, "problem": problem, "severity": severity}


ZERO = report("/ len(orders)", 3, "It divides by zero when there are no orders.")
INDEX = report("orders[len(orders)]", 8, "The index is one past the end.", "medium")
NEEDLESS = report("return sum(order.price for order in orders)", 13, "A needless worry.", "critical")
INVENTED = report("eval(orders)", 8, "It runs any text.", "critical")
MISPLACED = report("orders[len(orders)]", 3, "A true quote at the wrong line.")


def seat(name, found=(), *first):
    """It reports `found` in orders.py, and confirms all but a needless worry."""
    script = [
        *first,
        {"when": SUM_UP, "reply": {"final_answer": "Mend orders.py."}},
        {"when": "Report: A needless", "reply": {"reason": "An empty sum is 0.", "code_has_defect": "no"}},
        {"when": CHECK, "reply": {"reason": "So it does.", "code_has_defect": "yes"}},
        {"when": "def average_price", "reply": {"findings": list(found)}},
        {"reply": {"findings": None}},
    ]
    return {"id": f"fake:{name}", "script": script}


def council(*members, chair=None):
    return venire.Council(members, chair or seat(CHAIR))


def failing(stage):
    return {"when": stage, "reply": None}


def prompts(run, round):
    events = reading.read(Path(run.ledger)).events
    return [(e.actor, prompt_of(e.payload)) for e in events if e.round == round and "messages" in e.payload]


@pytest.fixture(scope="module")
def repo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repo")
    commit(folder)
    return folder


@pytest.fixture
def run(repo):
    again = {**ZERO, "problem": "It divides by zero if there are no orders.", "severity": "low"}
    doubt = {"when": "Report: The index", "reply": {"reason": "I see no fault.", "code_has_defect": "no"}}
    members = seat(NAMES[0], [ZERO, INVENTED, NEEDLESS]), seat(NAMES[1], [again, MISPLACED], doubt)
    return review(repo, council=council(*members, seat(NAMES[2], [INDEX])))


def test_true_quotes_survive_and_invented_ones_do_not(run):
    assert [(one.where, one.severity, one.authors, one.status) for one in run.findings] == [
        ("shop/orders.py:13", "critical", [1], "rejected"),
        ("shop/orders.py:3", "high", [1, 2], "verified"),
        ("shop/orders.py:8", "medium", [3], "verified"),
    ]
    assert run.findings[2].quote == "    return orders[len(orders)]"
    assert sorted(one.problem for one in run.dropped) == [MISPLACED["problem"], INVENTED["problem"]]
    assert (run.answer, run.whole, run.bill.invalid_calls, run.absences) == ("Mend orders.py.", True, 0, [])
    assert [run.passes(level) for level in ("medium", "high", "critical", None)] == [False, False, True, True]


def test_no_author_checks_its_own_finding_and_the_chair_breaks_a_tie(run):
    assert [{check.seat for check in one.checks} for one in run.findings] == [{2, 3}, {3}, {1, 2, None}]
    assert [(item.source_seat, item.substance) for item in run.dissent] == [(2, "I see no fault.")]


def test_the_chair_sums_up_verified_findings_only(run):
    ((_, prompt),) = prompts(run, 3)
    assert all(words in prompt for words in ("3 of 3 members", ZERO["problem"], INDEX["problem"]))
    assert not any(one["problem"] in prompt for one in (NEEDLESS, INVENTED, MISPLACED))


def test_it_replays_and_reports_from_its_file(run, tmp_path):
    assert venire.replay(run.ledger) == run
    for suffix in (".html", ".md"):
        page = reports.render(run, suffix)
        places = [
            page.index(text) for text in (ZERO["problem"], INDEX["problem"], "Not verified", "needless", "any text")
        ]
        assert places == sorted(places)
    lines = Path(run.ledger).read_text().splitlines(keepends=True)
    for end in range(1, len(lines), 3):
        (tmp_path / "cut.jsonl").write_text("".join(lines[:end]))
        cut = venire.replay(tmp_path / "cut.jsonl")
        assert not cut.passes(None)
        assert "Cut short" in reports.render(cut, ".html")


def test_sarif_has_the_verified_findings(run):
    (log,) = sarif.log(run)["runs"]
    places = [one["locations"][0]["physicalLocation"] for one in log["results"]]
    assert [(one["artifactLocation"]["uri"], one["region"]["startLine"]) for one in places] == [
        ("shop/orders.py", 3),
        ("shop/orders.py", 8),
    ]
    assert [one["level"] for one in log["results"]] == ["error", "warning"]
    assert "FAKE" in json.dumps(log["invocations"])


def test_no_models_name_reaches_a_peer_or_the_chair(repo):
    signed = {**ZERO, "problem": f"I am {NAMES[0]}, and as fake:{NAMES[1]} knows, it divides by zero."}
    run = review(repo, council=council(seat(NAMES[0], [signed]), seat(NAMES[1])))
    later = [prompt for round in (2, 3) for _, prompt in prompts(run, round)]
    assert [("divides by zero" in prompt) for prompt in later] == [True, True]
    assert not any(
        name in prompt for round in (1, 2, 3) for _, prompt in prompts(run, round) for name in (*NAMES, CHAIR)
    )


def test_a_models_text_stays_text(tmp_path):
    code = "def average_price(): return '</pre><img src=x> [a](b)'"
    commit(tmp_path / "repo", {"a b#.py": code})
    found = report(code, 1, "See [this](1) {0} <script>.")
    run = review(tmp_path / "repo", council=council(seat(NAMES[0], [found]), seat(NAMES[1])))
    assert not any(text in reports.render(run, ".html") for text in ("<img", "<script"))
    assert not any(text in reports.render(run, ".md") for text in (" <script", "><img", "[a](b)", "[this](1)"))
    (result,) = sarif.log(run)["runs"][0]["results"]
    assert result["message"]["text"] == r"See \[this\](1) {{0}} <script>."
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "a%20b%23.py"


def test_a_failed_member_is_named_and_the_chair_is_told(repo):
    run = review(repo, council=council(seat(NAMES[0], [ZERO]), seat(NAMES[1], (), failing(""))))
    assert [(one.round, one.model_id) for one in run.absences] == [(n, f"fake:{NAMES[1]}") for n in (1, 1, 1, 2)]
    assert [check.seat for check in run.findings[0].checks] == [None]
    assert (run.findings[0].status, len(run.unread), run.passes(None)) == ("verified", 3, False)
    assert "1 of 2 members" in prompts(run, 3)[0][1]
    assert all("Reduced council: 1 of 2" in reports.render(run, suffix) for suffix in (".html", ".md"))


@pytest.mark.parametrize(
    ("stage", "label"),
    [
        ("def may_delete", "9 lines fell short"),
        (INSPECT, "0 of 2"),
        (CHECK, "could not be checked"),
        (SUM_UP, "No verdict"),
    ],
)
def test_a_failure_never_passes_for_a_clean_review(repo, stage, label):
    members = seat(NAMES[0], [ZERO], failing(stage)), seat(NAMES[1], (), failing(stage))
    run = review(repo, council=council(*members, chair=seat(CHAIR, (), failing(stage))))
    assert not run.passes(None)
    assert label in " ".join(reports.words(run).labels())
    assert not sarif.log(run)["runs"][0]["invocations"][0]["executionSuccessful"]


def test_a_rejected_finding_takes_no_other_with_it(repo):
    false = {**ZERO, "problem": "A needless worry: it divides by zero orders.", "severity": "critical"}
    run = review(repo, council=council(seat(NAMES[0], [false, ZERO]), seat(NAMES[1])))
    assert [(one.also, one.status) for one in run.findings] == [([ZERO["problem"]], "rejected"), ([], "verified")]


def test_a_chair_that_is_a_member_never_checks_its_own_finding(repo):
    both = seat(NAMES[0], [ZERO, INDEX])
    run = review(repo, council=council(both, seat(NAMES[1], [ZERO], failing(CHECK)), chair=both))
    assert [(one.authors, one.checks, one.status) for one in run.findings] == [
        ([1, 2], [], "verified"),
        ([1], [], "undecided"),
    ]
    with pytest.raises(venire.SetupError, match="nobody could check"):
        review(repo, council=council(both, chair=both))


def test_a_file_that_may_hold_code_and_cannot_be_shown_fails_until_it_is_excluded(tmp_path):
    commit(tmp_path / "repo", {"a.py": "x = 1\n", "run.js": b"go() /*" + bytes(99), "logo.png": b"\x89PNG\0"})
    given = {"council": council(seat(NAMES[0]), seat(NAMES[1]))}
    assert [review(tmp_path / "repo", exclude=out, **given).passes() for out in ([], ["*.js"])] == [False, True]


def test_a_clean_review_and_an_empty_change_pass_without_the_chair(repo):
    clean = review(repo, council=council(seat(NAMES[0]), seat(NAMES[1])))
    empty = review(repo, base=git(repo, "rev-parse", "HEAD"), council=council(seat(NAMES[0]), seat(NAMES[1])))
    assert [(one.passes("low"), one.bill.calls, one.reduced) for one in (clean, empty)] == [
        (True, 6, False),
        (True, 0, False),
    ]


def test_each_member_gets_pieces_that_fit_and_one_too_long_is_halved(tmp_path, server):
    commit(tmp_path / "repo", {"long.py": "".join(f"value_{n} = compute({n})\n" for n in range(1, 201))})

    def reply(body):
        if len(prompt_of(body)) > 3000:
            return 400, {"error": {"message": "This model's maximum context length is 1000 tokens."}}
        return 200, {"choices": [{"message": {"content": '{"findings": []}'}, "finish_reason": "stop"}]}

    server.reply = reply
    members = {**seat(NAMES[0]), "context_tokens": 2300}, seat(NAMES[1]), server.seat
    run = review(tmp_path / "repo", council=council(*members))
    assert [one.calls for one in (run.usage[student.model_id] for student in run.students)] == [4, 1, 7]
    assert (run.absences, run.unread, run.whole) == ([], [], True)
    assert not any("tools" in body for body in server.requests)


def test_a_grammar_admits_only_a_whole_line_under_its_own_number():
    bound = schema.reduce(inspection([(3, 'say("\\t")'), *((n, "return 1") for n in range(4, 304))]).grammar_schema())
    given = [('say("\\t")', 3), ("return 1", 3), ("return 2", 8)]
    admitted = [not schema.violation(bound, {"findings": [report(*one, "This code fails.")]}) for one in given]
    assert admitted == [True, False, False]
