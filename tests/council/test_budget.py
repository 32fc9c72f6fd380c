"""The budget, deadlines and the record of what was sent."""

import asyncio
import random
import time
from contextlib import suppress
from email.utils import formatdate

import pytest

from tests.council.sittings import HELLO, Note, Sat, read_of
from tests.hosts import Said, usual
from tests.server import probabilities, text
from venire import CouncilConfig, SetupError
from venire.budget import FLOOR, Purse, dollars
from venire.config import Policy
from venire.errors import BudgetError

PRICES = {"usd_per_m_input": 0, "usd_per_m_output": 1000}  # a token out is a tenth of a cent
FINE = '{"confidence": 1}'


@pytest.fixture
def host(hosting):
    return hosting("openai")


def test_the_room_shrinks_to_the_floor_and_then_nothing_is_sent(host):
    host.reply = lambda call: Said(FINE, tokens=(5, min(call.max_tokens, 400)))
    sat = Sat(host.member(max_tokens=1000, **PRICES), budget=1.5005)

    async def five():
        return [await sat.filling() for _ in range(5)]

    *made, fourth, fifth = sat.run(five)
    assert made == [Note(confidence=1)] * 3 and [call.max_tokens for call in host.calls] == [1000, 1000, 700, 300]
    assert fourth == Note(confidence=1) and fifth.kind == "no_money"
    assert [attempt.calls for attempt in sat.attempts] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("seed", range(3))
def test_calls_at_once_never_overspend_though_they_use_all_they_may(hosting, seed):
    chance, hosts, billed = random.Random(seed), [hosting("openai"), hosting("openrouter")], []

    def reply(call):
        billed.append(used := (len(call.prompt.encode()), chance.choice([call.max_tokens, call.max_tokens // 3])))
        time.sleep(chance.random() / 100)
        return Said(chance.choice([FINE, "no JSON"]), chance.choice(["stop", "stop", "length", "refused"]), used)

    for host in hosts:
        host.reply = reply
    sat = Sat(*(host.member(usd_per_m_input=10, usd_per_m_output=100, max_tokens=600) for host in hosts), budget=0.6)
    papers = lambda: (juror.fill(Note, HELLO, 1, account=sat.account) for juror in sat.jurors * 15)  # noqa: E731
    sat.run(lambda: asyncio.gather(*papers()))
    bill = sum(10 * tokens_in + 100 * tokens_out for tokens_in, tokens_out in billed) / 1e6
    assert 0.5 < bill <= 0.6 and sat.account.cost == pytest.approx(bill) == sat.account.purse.spent


def test_what_others_have_merely_reserved_starves_no_call(host):
    sat = Sat(host.member(**PRICES), budget=1.5)  # one read may cost $1.09, and does cost a cent
    assert [one.probabilities for one in sat.read(*["good"] * 20)] == [[1, 0]] * 20
    assert sat.account.cost == pytest.approx(0.2) and len({call.max_tokens for call in host.calls}) == 1


def test_a_batch_is_sent_as_far_as_the_money_goes():
    sat = Sat({"id": "fake:a", "usd_per_m_input": 1000, "usd_per_m_output": 0}, budget=0.35)
    cost = sat.run(lambda: asyncio.sleep(0, sat.juror.least_to_read([read_of("x")])))
    kinds = [getattr(one, "kind", "vote") for one in sat.read(*["x"] * 5)]
    assert 0.35 / 4 < cost < 0.35 / 3 and kinds == ["vote"] * 3 + ["no_money"] * 2


def test_a_sum_that_is_held_is_kept_for_later(host):
    host.reply, sat = lambda call: Said(FINE), Sat(host.member(**PRICES), budget=0.4)
    with sat.account.purse.holding(sat.run(lambda: asyncio.sleep(0, sat.juror.least_to_fill(Note, HELLO)))):
        assert sat.fill().kind == "no_money"
    assert sat.fill() == Note(confidence=1) and FLOOR < host.calls[0].max_tokens <= 400


def test_the_preflight_names_both_sums():
    Purse(1).require(1, "reach quorum")
    with pytest.raises(BudgetError, match=r"\$0\.0005 is too small to reach quorum, which may cost \$1,200\.00"):
        Purse(0.0005).require(1200, "reach quorum")
    assert [dollars(usd) for usd in (0, 0.5, 0.012345)] == ["$0.00", "$0.50", "$0.0123"]
    assert dollars(0.012345, up=True) == "$0.0124"


@pytest.mark.parametrize("usd", [-1, float("nan"), float("inf")])
def test_a_budget_is_a_sum_of_money(usd):
    with pytest.raises(BudgetError):
        Purse(usd)


def test_a_seat_with_no_price_is_never_free(host):
    with pytest.raises(SetupError, match=f"{host.model} has no price"):
        Sat(host.member(), budget=100).read("good")
    assert host.calls == []
    (sat := Sat(host.member())).read("good")
    assert sat.account.record()[0]["cost"] is None and sat.account.unpriced == [host.member()["id"]]


def test_a_call_with_no_count_is_billed_at_its_worst(host):
    host.reply = lambda call: Said(FINE, tokens=(0, 0))
    (sat := Sat(host.member(max_tokens=500, **PRICES))).fill()
    assert (sat.account.cost, sat.account.record()[0]["estimated"]) == (0.5, 1)


def test_a_cancelled_call_is_recorded_and_frees_its_reservation(host):
    host.reply, sat = lambda call: time.sleep(1) or Said(FINE), Sat(host.member(max_tokens=500, **PRICES), budget=2)
    with suppress(TimeoutError):
        sat.run(lambda: asyncio.wait_for(sat.filling(), 0.3))
    assert (sat.account.record()[0]["calls"], sat.account.purse.free) == (1, 1.5)


def test_a_stage_sets_the_room_and_a_deadline_that_grows(host):
    host.reply, sat = lambda call: time.sleep(0.55) or Said(FINE), Sat(host.member(**PRICES))
    assert sat.fill(policy=Policy(timeout_s=0.5, max_tokens=100)) == Note(confidence=1)
    (attempt,) = sat.attempts
    assert attempt.calls >= 2 and attempt.cost == pytest.approx(0.1 * (attempt.calls - 1) + 0.01)


def test_waiting_for_a_lane_is_no_timeout(server):
    server.reply = lambda body: time.sleep(0.15) or probabilities({" yes": 1})
    (sat := Sat({"id": server.seat, "concurrency": 1, "timeout_s": 1})).read(*["good"] * 8)
    assert sat.account.record()[0]["calls"] == len(server.requests) == 8


def test_when_one_call_is_told_to_wait_those_behind_it_wait_too(host):
    times = []

    def reply(call):
        times.append(time.monotonic())
        return (*host.error(429), {"Retry-After": "0.3"}) if len(times) == 1 else usual(call)

    host.reply = reply
    assert [one.probabilities for one in Sat(host.member(concurrency=1)).read("good", "good")] == [[1, 0]] * 2
    assert times[1] - times[0] >= 0.3


def test_retry_after_may_be_a_date(server):
    server.reply = lambda body: (503, {}, {"Retry-After": formatdate(time.time() + 7200, usegmt=True)})
    assert Sat(server.seat).read("good")[0].kind == "outage" and len(server.requests) == 1


def test_a_paid_compat_read_has_a_worst_case(server):
    usage = {"usage": {"prompt_tokens": 50, "completion_tokens": 1}}
    server.reply = lambda body: (200, probabilities({"a": 0.9})[1] | usage)
    sat = Sat({"id": server.seat, "usd_per_m_input": 1, "usd_per_m_output": 0})
    assert sat.read(read_of("x", ("a" * 30 + "b", "a" * 30 + "c")))[0].kind == "red_flag"
    assert sat.account.record()[0]["tokens_in"] == 50 * len(server.requests) == 400


def test_an_absence_does_not_show_where_the_server_is(server, monkeypatch):
    monkeypatch.setattr("venire.dispatch.RETRY_SECONDS", ())
    server.reply = lambda body: 1 / 0  # the server drops the connection
    (absence,) = Sat(server.seat).read("good")
    assert absence.kind == "outage" and "127.0.0.1" not in absence.detail


def test_a_file_may_set_stages_and_a_budget(tmp_path):
    (path := tmp_path / "council.yaml").write_text(
        "members: [{id: 'openrouter:a/b'}, {id: 'gemini:c', usd_per_m_input: 1.25, usd_per_m_output: 10.0}]\n"
        "chairman: 'gemini:c'\nbudget: {max_usd: 2.0}\n"
        "stages: [{name: answers, kind: generate}, {kind: synthesize, policy: {timeout_s: 600, max_tokens: 4096}}]"
    )
    council = CouncilConfig.load(path)
    assert (council.budget.max_usd, council.stages[1].policy) == (2, Policy(timeout_s=600, max_tokens=4096))
    assert council.chairman.prices == (1.25, 10)


def test_a_paid_write_never_goes_without_a_limit(server):
    server.reply = lambda body: (400, {"error": "maximum context length"}) if body["max_tokens"] > 1500 else text(FINE)
    assert Sat({"id": server.seat, **PRICES}).fill() == Note(confidence=1)
    assert [body["max_tokens"] for body in server.requests] == [4096, 2048, 1024]


def test_a_refusal_with_no_count_is_not_free(host):
    host.reply = lambda call: Said("", "refused", (0, 0))
    (sat := Sat(host.member(max_tokens=500, **PRICES))).fill()
    assert (sat.account.cost, sat.account.record()[0]["estimated"]) == (0.5, 1)


def test_a_fee_is_reserved_and_billed_as_the_provider_says(hosting):
    host = hosting("openrouter")
    host.listed = {"pricing": {"prompt": "0", "completion": "0", "web_search": "0.005"}}
    host.reply = lambda call: usual(call)._replace(cost=0.005)
    (sat := Sat(host.member(), budget=0.012)).read(*["good"] * 5)
    assert (len(host.calls), sat.account.cost) == (2, 0.01)


def test_a_server_that_keeps_asking_for_no_pause_gets_longer_ones(server):
    server.reply = lambda body: (429, {}, {"Retry-After": "0"})
    assert Sat({"id": server.seat, "timeout_s": 1}).read("good")[0].kind == "outage" and len(server.requests) <= 4
