"""`venire check`."""

import json

import pytest
from typer.testing import CliRunner

from tests.hosts import Said, usual
from tests.server import probabilities, prompt_of, text
from venire import BudgetError, EgressError
from venire.prompts.trials import TAG
from venire_cli.main import app


@pytest.fixture
def check(tmp_path):
    def run(seats, *flags, **settings):
        council = {"members": seats, "egress": {"allow": ["127.0.0.1"]}, **settings}
        (path := tmp_path / "council.yaml").write_text(json.dumps(council))
        return CliRunner().invoke(app, ["check", "-c", str(path), *flags], catch_exceptions=False)

    return run


def reply_of(count):
    return json.dumps({"tag": TAG, "count": count, "colours": ["red"]})


def found(result, *names):
    return [[seat[name] for name in names] for seat in json.loads(result.stdout)["seats"]]


@pytest.mark.parametrize(
    ("written", "grammar"), [(reply_of(700), "full"), (reply_of(3), "shape"), ("Red, green and blue.", "none")]
)
def test_a_grammar_counts_only_as_far_as_it_holds(check, server, written, grammar):
    server.reply = lambda body: text(written) if "response_format" in body else probabilities({" A": 0.8, " B": 0.2})
    result = check([server.seat], "--json")
    assert found(result, "grammar", "probabilities", "position_bias", "flips") == [[grammar, True, 0.3, 1]]
    assert result.exit_code == 0


def test_a_seat_that_judges_by_content_has_no_bias(check, server):
    def reply(body):
        answers = [line.partition(": ")[2] for line in prompt_of(body).splitlines() if line.startswith("Option ")]
        return text("AB"[answers.index(max(answers))] if answers else "")

    server.reply = reply
    assert found(check([server.seat], "--json"), "probabilities", "position_bias", "flips") == [[False, 0, 0]]


def test_every_provider_is_tried_and_billed(check, host):
    host.reply = lambda call: Said(reply_of(700)) if "colours" in call.prompt else usual(call)
    result = check([host.member(usd_per_m_input=1, usd_per_m_output=10)], "--json")
    context = {"openai": 10**6, "anthropic": 200_000, "gemini": 1 << 20, "openrouter": 131_072, "ollama": 4096}
    grammar = "shape" if host.provider == "anthropic" else "full"
    assert found(result, "model", "context", "grammar", "position_bias") == [
        [True, context[host.provider], grammar, 0.5]
    ]
    (sent,) = json.loads(result.stdout)["sent"]
    assert (sent["calls"], sent["cost"]) == (len(host.calls), pytest.approx(17 * 200e-6))


def test_each_fault_is_named_and_the_other_seats_are_still_tried(check, hosting, monkeypatch):
    monkeypatch.setenv("WRONG", "wrong")
    host, broke = hosting("openai"), hosting("openai")
    broke.reply = lambda call: broke.error(429, "No credit", "insufficient_quota")
    seats = [
        "compat:gone@http://127.0.0.1:9/v1", host.member(id="openai:a", api_key_env="UNSET"),
        host.member(id="openai:b", api_key_env="WRONG"), host.member(id="openai:c"), broke.member(), "fake:fine",
    ]  # fmt: skip
    result = check(seats, "--json")
    assert result.exit_code == 1 and found(result, "reachable", "key", "model") == [
        [False, None, None], [None, False, None], [True, False, None], [True, None, False], [True] * 3, [True] * 3,
    ]  # fmt: skip
    assert [bool(problem) for (problem,) in found(result, "problem")] == [True] * 5 + [False]
    shown = check(seats).stdout
    assert shown.startswith(f"Sent to {broke.url} (outside)") and "no price" in shown and "No credit" in shown


def test_free_asks_nothing_and_a_budget_needs_prices(check, hosting):
    host = hosting("openai")
    assert check([host.member()], "--free").exit_code == 0
    assert "has no price" in check([host.member()], budget={"max_usd": 1}).stdout and host.calls == []


def test_egress_stops_the_command(check, hosting, server):
    with pytest.raises(EgressError):
        check([server.seat, hosting("openai").member()], egress={})
    assert server.requests == []


def test_two_seats_of_one_model_are_both_tried_if_their_keys_differ(check, server):
    seats = [{"id": server.seat, "api_key_env": "UNSET"}, server.seat, {"id": server.seat, "lens": "Be brief."}]
    assert found(check(seats, "--free", "--json"), "key") == [[False], [True]]


def test_a_reply_that_never_began_tells_nothing_of_a_grammar(check, server):
    server.reply = lambda body: text("", "length") if "response_format" in body else probabilities({" A": 1})
    ((grammar, problem),) = found(check([server.seat], "--json"), "grammar", "problem")
    assert grammar is None and "truncated" in problem


def test_a_budget_that_cannot_cover_the_trials_is_refused(check, hosting):
    with pytest.raises(BudgetError):
        check([(host := hosting("openrouter")).member()], "--budget", "0.01")
    assert host.calls == []
