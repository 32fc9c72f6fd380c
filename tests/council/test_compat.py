import threading
import time

import pytest

from tests.council.sittings import HELLO, Sat
from tests.server import EVEN, Server, probabilities, prompt_of, text
from venire import Jury, SetupError, Write, dispatch

NAME = "compat:judge"


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", (0, 0))


def one(seat, item="good", **settings):
    return Jury("Well?", seats=[seat], **settings).vote([item])[0]


def test_a_lean_toward_one_answer_is_taken_out(server):
    leaning = {
        "good": {" yes": 0.95, " no": 0.01},
        "poor": {" Yes": 0.4, " yes": 0.3, " no": 0.3},
        "": {" yes": 0.9, " no": 0.1},
    }
    server.reply = lambda body: probabilities(next(p for word, p in leaning.items() if word in prompt_of(body)))
    good, poor = Jury("Well?", seats=[server.seat]).vote(["good", "poor"])
    assert (good.verdict, poor.verdict, poor.hard) == ("yes", "no", [])
    assert poor.votes[NAME]["yes"] == pytest.approx((0.7 / 0.9) / (0.7 / 0.9 + 0.3 / 0.1), abs=1e-5)


def test_options_that_share_a_first_token_are_followed(server):
    def reply(body):
        if not body["messages"][-1]["content"].endswith(" very"):
            return probabilities({" very": 0.9, " the": 0.05})
        return probabilities({" good": 0.2, " bad": 0.6} if "item" in prompt_of(body) else {" good": 0.4, " bad": 0.4})

    server.reply = reply
    assert one(server.seat, "item", options=["very good", "very bad"]).votes[NAME] == {
        "very good": 0.25,
        "very bad": 0.75,
    }


def test_part_of_a_compound_option_counts_for_it(server):
    even = {" billing": 0.1, " refunds": 0.1, " shipping": 0.2, " other": 0.2}
    server.reply = lambda body: probabilities({**even, " refunds": 0.3} if "item" in prompt_of(body) else even)
    votes = one(server.seat, "item", options=["billing_and_refunds", "shipping", "other"]).votes[NAME]
    assert votes == {"billing_and_refunds": 0.5, "shipping": 0.25, "other": 0.25}


def test_each_question_has_its_own_lean(server):
    def reply(body):
        favourite = " red" if "One?" in prompt_of(body) else " blue"
        return probabilities({" red": 0.1, " green": 0.1, " blue": 0.1, favourite: 0.7})

    server.reply = reply
    verdicts = Jury(["One?", "Two?"], options=["red", "green", "blue"], seats=[server.seat]).vote(["item"])
    assert [verdict.reason for verdict in verdicts] == ["tie", "tie"]


def test_a_word_that_merely_starts_like_an_option_is_no_vote(server):
    server.reply = lambda body: probabilities({" cannot": 0.99} if prompt_of(body).endswith(" I") else {" I": 0.99})
    assert one(server.seat, options=["correct", "incorrect"]).absences[NAME]["kind"] == "red_flag"


def test_unlisted_options_add_no_mass(server):
    server.reply = lambda body: probabilities({" The": 0.5, " 1": 0.015})
    assert one(server.seat, score=(1, 9)).absences[NAME]["kind"] == "red_flag"


def test_a_seat_that_is_gone_stops_the_job(server):
    server.reply = lambda body: (503, {})
    with pytest.raises(SetupError, match="stopped answering"):
        Jury("Well?", seats=[server.seat]).vote(["x" * 40_000 + str(number) for number in range(100)])
    assert len(server.requests) < 50


def test_a_server_with_no_probabilities_casts_hard_votes(server):
    server.reply = lambda body: text(" No.")
    verdict = one(server.seat)
    assert (verdict.verdict, verdict.hard) == ("no", [NAME])


@pytest.mark.parametrize(
    ("reply", "kind", "words"),
    [
        (text("Not really, yes"), "invalid", "Not really, yes"),
        ((200, {"choices": []}), "invalid", "not in the form"),
        ((200, {"error": {"code": 502, "message": "inside a 200"}}), "outage", "inside a 200"),
        (text("yes", "error"), "outage", "broke"),
        (text("no", "abort"), "outage", "broke"),
        (text("no", "length"), "truncated", "48 tokens"),
        ((500, {"error": "upstream took too long to respond"}), "outage", "500"),
        ((400, {"error": "Invalid prompt: flagged"}), "refused", "flagged"),
        ((200, {"choices": [{"message": {"refusal": "I decline"}}]}), "refused", "I decline"),
        ((400, {"error": "maximum context length is 4096, got 5000"}), "too_long", "5000"),
        ((503, {}), "outage", "503"),
        ((307, {}), "error", "307"),
        (probabilities({" The": 0.99, " yes": 0.001}), "red_flag", "0.1"),
        (probabilities({" The": 0.99}), "red_flag", "add up to 0"),
    ],
)
def test_a_failure_never_becomes_a_vote(server, reply, kind, words):
    server.reply = lambda body: reply
    verdict = one(server.seat)
    assert (verdict.verdict, verdict.votes, verdict.absences[NAME]["kind"]) == (None, {NAME: None}, kind)
    assert words in verdict.absences[NAME]["detail"]


def test_a_row_that_times_out_keeps_its_place(server):
    usual = server.reply
    server.reply = lambda body: time.sleep(3 * ("slow" in prompt_of(body))) or usual(body)
    slow, good = Jury("Well?", seats=[{"id": server.seat, "timeout_s": 0.5}]).vote(["slow", "good"])
    assert (slow.status, slow.absences[NAME]["kind"], good.verdict) == ("failed", "timeout", "yes")


def test_a_passing_outage_is_retried(server):
    usual = server.reply
    server.reply = lambda body: (429, {}) if len(server.requests) < 3 else usual(body)
    assert one(server.seat).verdict == "yes"


def test_no_vote_counts_while_the_lean_is_unknown(server):
    server.reply = lambda body: (500, {}) if "giraffe" in prompt_of(body) else probabilities(EVEN)
    assert "lean" in one(server.seat).absences[NAME]["detail"]


def test_a_wrong_name_or_key_is_named_before_any_read(server):
    with pytest.raises(SetupError, match="did you mean 'judge'"):
        one(f"compat:judg@{server.url}")
    with pytest.raises(SetupError, match="JUDGE_KEY"):
        one({"id": server.seat, "api_key_env": "JUDGE_KEY"})
    server.models_status = 401
    with pytest.raises(SetupError, match=r"401.*key"):
        one(server.seat)
    assert server.requests == []


def test_a_key_goes_only_where_it_is_named_and_into_no_record(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "unrelated")
    monkeypatch.setenv("JUDGE_KEY", "s3cret")
    server.reply = lambda body: (403, {"error": "s3cret has expired"})
    one(server.seat)
    assert "s3cret" not in repr(one({"id": server.seat, "api_key_env": "JUDGE_KEY"}))
    assert server.keys == {None, "Bearer s3cret"}


def test_proxy_variables_carry_nothing_away(server, monkeypatch):
    with Server() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url.removesuffix("/v1"))
        assert one(server.seat).verdict == "yes"
        assert proxy.requests == []


def test_a_vote_on_a_whole_line_stands_though_the_rest_is_cut(server):
    server.reply = lambda body: text(" no\nBecause", "length")
    assert one(server.seat).verdict == "no"


def test_a_revoked_key_stops_a_job_and_a_rows_own_fault_does_not(server):
    rows, jury = ["x" * 40_000 + str(number) for number in range(12)], Jury("Well?", seats=[server.seat])
    server.reply = lambda body: (400, {})
    assert {verdict.status for verdict in jury.vote(rows)} == {"failed"}
    server.reply = lambda body: (401, {})
    with pytest.raises(SetupError, match="key was refused"):
        jury.vote(rows)


def test_a_batch_given_to_the_seat_itself_is_sent_side_by_side(server):
    both = threading.Barrier(2, timeout=5)
    server.reply = lambda body: text(str(both.wait()))
    sat = Sat(server.seat)
    assert {one.text for one in sat.run(lambda: sat.juror.seat.write([Write(HELLO)] * 2))} == {"0", "1"}
