"""Each provider's real SDK, against a stand-in on loopback."""

import asyncio
import json
import logging
import sys
import time

import pytest
from jsonschema import Draft202012Validator

from tests.council.debate import sheet
from tests.council.sittings import ALLOWED, Note, Sat, read_of
from tests.hosts import KEY, KEY_NAMES, Said, usual
from tests.server import Server
from venire import CouncilConfig, EgressError, Jury, SeatConfig, SetupError, egress
from venire.config import Egress
from venire.papers import quorum
from venire.papers.reasons import reason
from venire.seats import keys
from venire.seats.hosted import dialects

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
KEYED = pytest.mark.parametrize("host", KEY_NAMES, indirect=True)
PAPERS = [
    (quorum.Sheet, sheet(1)),
    (quorum.critique({"A": ['Say "no".', "Wait."]}), {"A": [{"claim_n": 2, "claim": "Wait.", "argument": "Why?"}]}),
    (quorum.revision(2), sheet(1, changed_position=True, because=[2])),
    (reason(['He said "stop". She went on.']), {"quote": "She went on.", "reason": "It shows resolve."}),
]


def only(*providers):
    return pytest.mark.parametrize("host", providers, indirect=True)


def test_a_jury_marks_its_votes_as_hard_and_sends_only_the_rows(host):
    jury = Jury("Well?", evidence=["text"], config=CouncilConfig(members=[host.member()], egress=ALLOWED))
    good, poor = jury.vote(["good", "poor"])
    assert (good.verdict, poor.verdict, good.hard, len(host.calls)) == ("yes", "no", [host.member()["id"]], 2)


def test_papers_go_in_the_providers_dialect(host):
    for paper, filled in PAPERS:
        host.reply = lambda call, filled=filled: Said(json.dumps(filled))
        assert Sat(host.member()).fill(paper) == paper.model_validate(filled)
        Draft202012Validator(host.calls[-1].schema).validate(filled)
    assert len(host.calls) == len(PAPERS)


def test_what_a_dialect_drops_is_checked_repaired_and_billed(host):
    host.reply = lambda call: Said(json.dumps({"confidence": 0.5 if "cannot be used" in call.prompt else 7}))
    sat = Sat(host.member(usd_per_m_input=1, usd_per_m_output=10))
    assert sat.fill() == Note(confidence=0.5)
    assert sat.account.record() == [{
        "seat": host.member()["id"], "endpoint": host.url, "outside": host.provider != "ollama", "calls": 2,
        "tokens_in": 200, "tokens_out": 20, "cost": pytest.approx(400e-6), "estimated": 0,
    }]  # fmt: skip


def test_endings_are_told_apart(host):
    endings = {
        "refused": Said("yes", "refused"),
        "truncated": Said("yes", "length"),
        "invalid": Said("It depends, yes."),
        "outage": host.error(503),
        "too_long": host.error(400, "prompt is too long: the maximum context length is 8192 tokens"),
        "error": host.error(400, f"Nothing doing, {KEY}"),
    }
    host.reply = lambda call: endings[call.prompt.split()[0]]
    outcomes = Sat(host.member(api_key_env="OPENAI_API_KEY")).read(*endings)
    assert [outcome.kind for outcome in outcomes] == list(endings) and KEY not in repr(outcomes)
    sent = [call.prompt.split()[0] for call in host.calls]
    assert [sent.count(kind) for kind in endings] == [1, 2, 1, 3, 1, 1]  # so no SDK retries by itself


@pytest.mark.parametrize(
    ("provider", "reply", "kind"),
    [
        ("openai", (200, {
            "id": "1", "object": "chat.completion", "created": 1, "model": "m",
            "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "refusal": "No."}}],
        }), "refused"),
        ("openai", (429, {"error": {"message": "Pay up", "type": "insufficient_quota", "code": "insufficient_quota"}}),
         "error"),
        ("openai", (200, "a captive portal"), "invalid"),
        ("anthropic", Said('{"answer": "yes"}', "schema_enforcement_failed"), "invalid"),
        ("anthropic", (529, {"type": "error", "error": {"type": "overloaded_error", "message": "Later"}}), "outage"),
        ("gemini", (200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}), "refused"),
        ("gemini", Said('{"answer": "yes"}', "OTHER"), "invalid"),
        ("openrouter", (200, {"error": {"code": 502, "message": "The host is down"}}), "outage"),
        ("openrouter", (402, {"error": {"code": 402, "message": "Insufficient credits"}}), "error"),
        ("openrouter", Said('{"answer": "yes"}', "error"), "outage"),
    ],
)  # fmt: skip
def test_each_providers_own_bad_endings(hosting, provider, reply, kind):
    (host := hosting(provider)).reply = lambda call: reply
    assert Sat(host.member()).read("good")[0].kind == kind
    assert len(host.calls) == (3 if kind == "outage" else 1)


def test_retry_after_is_honoured_within_the_deadline(host):
    times = []

    def reply(call):
        times.append(time.monotonic())
        wait = "3600" if "poor" in call.prompt else "0.3" if len(times) == 1 else None
        return (*host.error(429), {"Retry-After": wait}) if wait else usual(call)

    host.reply, sat = reply, Sat(host.member())
    assert sat.read("good")[0].probabilities == [1, 0] and times[1] - times[0] >= 0.3
    assert sat.read("poor")[0].kind == "outage" and len(times) == 3


def test_a_truncation_doubles_the_room(host):
    host.reply = lambda call: Said("{", "length", (9, 297)) if call.max_tokens == 300 else Said('{"confidence": 1}')
    assert Sat(host.member(max_tokens=300)).fill() == Note(confidence=1)
    assert [call.max_tokens for call in host.calls] == [300, 600]


@KEYED
def test_a_missing_or_wrong_key_is_a_set_up_error(host, monkeypatch):
    monkeypatch.setenv(KEY_NAMES[host.provider], "sk-wrong-key")
    with pytest.raises(SetupError, match="key is missing, wrong or expired") as raised:
        Sat(host.member()).read("good")
    assert "sk-wrong" not in str(raised.value)
    monkeypatch.delenv(KEY_NAMES[host.provider])
    with pytest.raises(SetupError, match=KEY_NAMES[host.provider]):
        Sat(host.member()).read("good")
    assert host.calls == []


def test_a_wrong_model_is_named_before_any_spend(host):
    with pytest.raises(SetupError, match="no such model"):
        Sat(host.member(id=f"{host.member()['id']}x")).read("good")
    assert host.calls == []


@only("anthropic")
def test_a_retired_model_is_named(host):
    host.listed = {"lifecycle": "retired"}
    with pytest.raises(SetupError, match="retired"):
        Sat(host.member()).read("good")


@KEYED
def test_a_key_may_be_in_a_file_and_reaches_no_log(host, monkeypatch, caplog):
    monkeypatch.delenv(KEY_NAMES[host.provider])
    keys.FILE.write_bytes(f'\ufeffexport {KEY_NAMES[host.provider]}="{KEY}"  # mine\r\n'.encode())
    with caplog.at_level(logging.DEBUG):
        assert Sat(host.member()).read("good")[0].probabilities == [1, 0]
    assert caplog.text and KEY not in caplog.text


@only("openai")
def test_a_key_in_the_wrong_place_or_shape_is_not_shown(host, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"{KEY}\nmore")
    for seat in (host.member(), host.member(api_key_env=KEY)):
        with pytest.raises(SetupError) as raised:
            Sat(seat).read("good")
        assert KEY not in str(raised.value)


@KEYED
def test_egress_comes_before_keys_and_the_extra(host, monkeypatch):
    monkeypatch.setitem(sys.modules, f"venire.seats.hosted.{host.provider}", None)
    with pytest.raises(EgressError, match=r"egress\.allow in council\.yaml to send it data\.$"):
        Sat(host.member(), egress=Egress(on_prem=("127.0.0.1",)))
    with pytest.raises(SetupError, match=r'pip install "\.\[hosted\]"'):
        Sat(host.member())
    assert host.headers == []


def test_no_proxy_redirect_or_sdk_variable_moves_a_seat(host, monkeypatch):
    with Server() as elsewhere:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY", "OLLAMA_HOST", "OLLAMA_BASE_URL"):
            monkeypatch.setenv(name, elsewhere.url.removesuffix("/v1"))
        for name in egress.URL_VARIABLES.values():
            monkeypatch.setenv(name, elsewhere.url)
        host.reply = lambda call: usual(call) if "good" in call.prompt else (307, {}, {"Location": elsewhere.url})
        good, moved = Sat(host.member()).read("good", "poor")
        assert (good.probabilities, moved.kind, elsewhere.requests) == ([1, 0], "error", [])


@only("openai", "anthropic", "gemini")
def test_a_gateway_in_the_sdks_variable_is_used_and_recorded(host, monkeypatch):
    name, seat = egress.URL_VARIABLES[host.provider], host.member(url=None)
    keys.FILE.write_text(f"{name}={host.url}")
    with pytest.raises(SetupError, match=name):
        Sat(seat).read("good")
    monkeypatch.setenv(name, host.url)
    (sat := Sat(seat)).read("good")
    assert sat.account.record()[0]["endpoint"] == host.url


@only("ollama", "openrouter")
def test_nothing_of_openais_account_goes_to_others(host, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_ADMIN_KEY"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway-Key: private")
    Sat(host.member()).read("good")
    assert host.calls and "private" not in repr(host.headers)


def test_no_connection_is_made_but_the_configured_one(host):
    seen, watching = set(), [True]
    events = ("socket.connect", "socket.getaddrinfo")
    sys.addaudithook(lambda event, given: watching and event in events and seen.add(repr(given[event == events[0]])))
    Sat(host.member()).read("good")
    watching.clear()
    assert seen == {repr(host.server_address)}


@only("openai", "ollama")
def test_probabilities_are_read_where_they_settle_the_option(host):
    replies = {
        "clear": Said("Yes", top={"Yes": 0.6, "no": 0.2, "yes": 0.2}),
        "unsettled": Said("1", top={"1": 0.6, "9": 0.4}),
        "thought": Said("no", top={"Yes": 0.9, "no": 0.1}),
        "repeated": Said("Option B", top={"Option": 1.0}),
    }
    host.reply = lambda call: replies[call.prompt.split()[0]]
    reads = (
        "clear",
        read_of("unsettled", ("1", "9", "10")),
        "thought",
        read_of("repeated", ("A", "B"), "Answer: Option"),
    )
    assert [(one.probabilities, one.hard) for one in Sat(host.member()).read(*reads)] == [
        (pytest.approx([0.8, 0.2]), False), ([1, 0, 0], True), ([0, 1], True), ([0, 1], True),
    ]  # fmt: skip


@only("gemini")
def test_a_null_answer_is_no_vote(host):
    host.reply = lambda call: Said('{"answer": null}')
    assert Sat(host.member()).read(read_of("good", ("none", "some")))[0].kind == "invalid"


@only("openai")
def test_a_model_that_reasons_is_sent_no_setting_that_it_refuses(host):
    host.reply = lambda call: (
        host.error(400, "'temperature' is unsupported") if "temperature" in call.body else usual(call)
    )
    for host.model, calls in (("gpt-6.1-sol", 1), ("newer-than-the-library", 2)):
        host.calls.clear()
        assert Sat(host.member()).read("good")[0].probabilities == [1, 0] and len(host.calls) == calls


@only("anthropic")
def test_the_seats_of_a_provider_share_its_limit(host):
    host.reply = lambda call: time.sleep(0.1) or usual(call)
    sat = Sat(host.member(concurrency=3), host.member(lens="Be strict."))
    sat.run(lambda: asyncio.gather(*(juror.read([read_of("good")] * 4) for juror in sat.jurors)))
    assert (len(host.calls), host.busiest) == (8, 3)


@only("openrouter")
def test_openrouters_prices_are_fetched_and_bind_its_hosts(host):
    (sat := Sat(host.member(), budget=1)).read("good")
    assert sat.account.cost == pytest.approx(100 * 2e-6 + 10 * 1e-5)
    body = host.calls[0].body
    assert body["provider"] == {"require_parameters": True, "max_price": {"prompt": 2, "completion": 10}}
    assert body["transforms"] == [] and "top_p" not in body
    host.listed = {"pricing": {"prompt": "-1", "completion": "-1"}}
    with pytest.raises(SetupError, match="no price"):
        Sat(host.member(), budget=1).read("good")


def test_a_proxy_serves_only_a_providers_own_address():
    seats = "openai:m", "openai:m@https://gateway.example/v1", "ollama:m", "compat:m@https://api.example/v1"
    assert [egress.may_use_proxy(SeatConfig.model_validate(seat)) for seat in seats] == [True, False, False, False]


@only("ollama")
def test_ollama_cuts_no_evidence(host):
    fits, long = Sat(host.member(), egress=Egress()).read("good " * 1000, "good " * 5000)
    assert (fits.probabilities, long.kind, len(host.calls)) == ([1, 0], "too_long", 1)


@only("ollama")
def test_ollamas_cloud_is_outside_under_any_name(host):
    host.listed = {"remote_host": "https://cloud.example"}
    with pytest.raises(EgressError):
        Sat(host.member(), egress=Egress()).read("good")
    host.model, host.reply = "big-cloud", lambda call: Said('{"confidence": 1}')
    with pytest.raises(EgressError):
        Sat(host.member(), egress=Egress())
    assert host.calls == [] and Sat(host.member()).fill() == Note(confidence=1)
    assert host.calls[0].schema is None and "JSON Schema" in host.calls[0].prompt  # its cloud ignores a schema


@pytest.mark.parametrize("part", [{}, {"type": "object"}, {"type": "array"}, {"enum": [[1]]}])
def test_a_schema_that_no_provider_takes_is_left_for_the_prompt(part):
    assert dialects.translate({"type": "object", "properties": {"value": part}}, dialects.BOUNDS) is None
