import asyncio
import json

import pytest
import torch

from tests import tiny
from tests.serving.test_engine import engine_of, loaded, read
from venire_serving.chat import Chat
from venire_serving.contract import Absence, Sampling, Write
from venire_serving.plans import plan_write
from venire_serving.tree.engine import TreeEngine
from venire_serving.tree.reply import Reply

PAIR = {"properties": {"a long name": {"type": "string", "maxLength": 12}, "n": {"enum": [1, 2]}},
        "required": ["a long name", "n"]}  # fmt: skip
THINKS = "{% for m in messages %}{{ m.content }}{% endfor %}{% if add_generation_prompt %}<think>\n{% endif %}"


def write(text, schema=None, **sampling):
    return Write([{"role": "user", "content": text}], schema, Sampling(**{"max_tokens": 60, "seed": 0, **sampling}))


def run(engine, *writes):
    return asyncio.run(engine.write(writes))


def greedy(family, text, count):
    """By transformers alone, with no cache."""
    model, runner, chat = loaded(family)
    tokens = chat.tokens(write(text).messages)
    start = len(tokens)
    while len(tokens) < start + count:
        token = int(model(torch.tensor([tokens]), use_cache=False).logits[0, -1].argmax())
        if token in runner.stop_tokens:
            break
        tokens.append(token)
    return tokens[start:]


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_greedy_text_equals_plain_transformers(family):
    engine, texts = engine_of(family, budget=16, cache_bytes=0), ["abababababab", "ababac", "c" * 30]
    for text, writing in zip(texts, run(engine, *(write(text, max_tokens=14) for text in texts)), strict=True):
        expected = greedy(family, text, 14)
        assert writing.text == engine.vocabulary.spell(expected).decode(errors="replace")
        assert (writing.tokens_in, writing.tokens_out) == (len(text), len(expected))
        assert writing.ending == ("length" if len(expected) == 14 else "stop")


def test_a_seeded_reply_depends_on_nothing_but_its_request():
    writes = [write(f"question {number % 3}", PAIR, temperature=1, top_p=0.9, seed=number) for number in range(40)]
    together = [writing.text for writing in run(engine_of(budget=32, cache_bytes=0), *writes)]
    warm = engine_of()
    assert [run(warm, one)[0].text for one in writes[:6] * 2] == together[:6] * 2
    assert len(set(together)) > 35
    assert all(json.loads(text).keys() == {"a long name", "n"} for text in together)


def test_forced_and_repeated_text_takes_few_steps():
    engine = engine_of()
    (forced,) = run(engine, write("a", {"const": {"all of this": "is forced"}}))
    assert (json.loads(forced.text), engine.batch.computed_tokens) == ({"all of this": "is forced"}, 0)
    engine = engine_of()
    (repeated,) = run(engine, write("abc" * 5, {"pattern": "^(abc|abd){40}$"}, max_tokens=200))
    assert repeated.tokens_out == 122
    assert engine.batch.steps < 25


def test_no_draft_runs_past_a_strings_cap(capfd):
    """xgrammar would accept it, and print a warning."""
    engine = engine_of()
    reply = Reply(
        plan_write(write("ab", {"type": "string", "x-tokens": 4}), engine.chat, engine.vocabulary, 99),
        engine.vocabulary,
    )
    letter, quote = engine.chat.encode('a"')
    path = [quote] * (not reply.written)
    while letter in reply.allowed(path, [letter, quote]):
        path.append(letter)
    assert (path.count(letter), reply.allowed(path, [letter, quote])) == (4, [quote])
    assert "budget" not in capfd.readouterr().err


def test_reads_and_writes_share_steps_and_one_cache():
    async def both(engine):
        return await asyncio.gather(engine.read([read("x" * 100)]), engine.write([write("x" * 100, max_tokens=1)]))

    engine = engine_of()
    (reading,), _ = asyncio.run(both(engine))
    assert (engine.batch.computed_tokens, engine.batch.steps) == (100, 1)
    assert reading.probabilities == pytest.approx(asyncio.run(engine_of().read([read("x" * 100)]))[0].probabilities)


def test_a_stream_is_the_text_in_whole_characters():
    pieces = {0: [], 1: []}
    writes = [write("a", {"pattern": "^[é東]{9}$"}), write("b", PAIR)]
    writings = asyncio.run(engine_of().write(writes, lambda index, text: pieces[index].append(text)))
    assert ["".join(pieces[index]) for index in pieces] == [writing.text for writing in writings]
    assert len(pieces[0]) > 2
    assert "\ufffd" not in writings[0].text


def test_a_cancelled_write_stops():
    async def cancel(engine):
        call = asyncio.ensure_future(
            engine.write([write("a", {"pattern": "^[a-z]+$"}, max_tokens=500, temperature=9)], lambda *_: call.cancel())
        )
        await asyncio.gather(call, return_exceptions=True)
        await engine.read([read("b")])
        await engine.read([read("c")])
        return call.cancelled(), engine.batch.writes, engine.batch.computed_tokens

    cancelled, writes, computed = asyncio.run(cancel(engine_of()))
    assert (cancelled, writes) == (True, [])
    assert computed < 200


def test_what_does_not_fit_or_cannot_be_enforced_is_an_absence():
    long, refused, cut, fine = run(
        engine_of(), write("a" * 600), write("a", {"not": {}}), write("a" * 505, PAIR), write("a", PAIR)
    )
    assert long == Absence("too_long", "the prompt has 600 tokens and the context holds 512")
    assert refused.kind == "refused"
    assert "'not'" in refused.detail
    assert (cut.ending, cut.tokens_out, fine.ending) == ("length", 7, "stop")


def test_thinking_has_its_own_budget_before_the_grammar_binds():
    engine = TreeEngine(loaded("llama")[1], Chat(tiny.tokenizer(THINKS)))
    thought, plain = run(engine, write("a", PAIR, thinking_tokens=100, temperature=1), write("a", PAIR))
    assert json.loads(thought.text).keys() == json.loads(plain.text).keys() == {"a long name", "n"}
    assert 0 < len(thought.thinking) <= 100
    assert not plain.thinking
    assert thought.tokens_out > len(thought.text) + len("</think>")


def test_logits_that_are_not_numbers_never_become_text(monkeypatch):
    engine = engine_of()
    monkeypatch.setattr(engine.runner._head.product, "forward", lambda x: torch.full((*x.shape[:2], 272), torch.nan))
    monkeypatch.setattr(engine.runner.tapes, "usable", False)
    assert run(engine, write("a", PAIR))[0].kind == "error"


def test_the_echo_penalty_keeps_strings_from_repeating():
    words = {"items": {"enum": [letter * 2 for letter in "abcdefgh"]}, "minItems": 8, "maxItems": 8}
    plain, varied = run(engine_of(), write("a", words), write("a", words, echo_penalty=50))
    assert len(set(json.loads(plain.text))) < len(set(json.loads(varied.text))) == 8
