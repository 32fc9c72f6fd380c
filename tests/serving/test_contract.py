"""What every engine must do, on a real model. `make test-vllm` runs it on vLLM."""

import asyncio
import json
import math
import os

import jsonschema
import pytest
import torch
from transformers import AutoModelForCausalLM

from venire_serving import hub
from venire_serving.contract import Lane, Read, Sampling, Write
from venire_serving.tree.engine import TreeEngine
from venire_serving.vllm_engine import Share, VllmEngine

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
ON_VLLM = os.environ.get("VENIRE_TEST_ENGINE") == "vllm"
CITY = {
    "properties": {"city": {"type": "string", "x-sentences": 1, "x-tokens": 8}, "order": {
        "items": {"enum": ["a", "b", "c"]}, "uniqueItems": True, "minItems": 3}},
    "required": ["city", "order"],
}  # fmt: skip
COUNT = "Count from one to twenty in words."


@pytest.fixture(scope="module")
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def engine(loop):
    async def start():
        folder = hub.locate(MODEL).folder
        if ON_VLLM:
            return VllmEngine(folder, Share(context=1024, memory_share=0.1, cache_bytes=1 << 29, eager=True))
        tree = await TreeEngine.load(folder)
        tree.runner.context = 1024
        return tree

    yield (started := loop.run(start()))
    if ON_VLLM:
        started.close()


def user(text):
    return [{"role": "user", "content": text}]


def read(text, *options):
    return Read([*user(text), {"role": "assistant", "content": "Answer:"}], options)


def test_probabilities_are_the_models_own(engine, loop):
    document = "The harbour froze in January, and no ship left until March. " * 12
    reads = [
        read(f"{document}Did {what}? Say yes or no.", "yes", "no") for what in ("it freeze", "ships leave", "it burn")
    ]
    reads.append(read("Is fire hot? Say yes or no.", "yes", "no"))
    model = AutoModelForCausalLM.from_pretrained(hub.locate(MODEL).folder, dtype=torch.float32)
    for one, reading in zip(reads, loop.run(engine.read(reads)), strict=True):
        shares = model(torch.tensor([engine.chat.tokens(one.messages)])).logits[0, -1].softmax(-1)
        masses = [sum(shares[engine.chat.encode(f" {w}")[0]].item() for w in (o, o.title())) for o in one.options]
        assert reading.probabilities[0] == pytest.approx(masses[0] / sum(masses), abs=0.07)
        assert reading.mass == pytest.approx(sum(masses), abs=0.07)


def test_options_that_share_tokens_are_told_apart(engine, loop):
    options = ("New York", "New Delhi", "東京", *(f"option {number}" for number in range(150)))
    (reading,) = loop.run(engine.read([read("What is the capital of India: New York or New Delhi?", *options)]))
    york, delhi, *rest = reading.probabilities
    assert york != delhi
    assert min(york, delhi) > 100 * max(rest) > 0
    assert sum(reading.probabilities) == pytest.approx(1)


def test_a_prompt_past_the_context_is_an_absence_beside_the_others(engine, loop):
    reads = loop.run(engine.read([read("word " * 2000, "yes", "no"), read("Well?", "yes", "no")], Lane("a", bulk=True)))
    writes = loop.run(engine.write([Write(user("word " * 2000)), Write(user("Hi"), None, Sampling(3))]))
    for absence, fine in (reads, writes):
        assert (absence.kind, "holds 102" in absence.detail, hasattr(fine, "kind")) == ("too_long", True, False)


def test_writes_meet_their_schema_and_mark_their_caps(engine, loop):
    writes = [
        Write(user(f"Describe city {n} at great length, as JSON."), CITY, Sampling(temperature=1)) for n in range(8)
    ]
    writings = loop.run(engine.write([*writes, Write(user("Hi"), {"contains": {}})]))
    assert "'contains'" in writings.pop().detail
    for writing in writings:
        jsonschema.validate(json.loads(writing.text), CITY)
        assert (writing.ending, set(writing.capped) <= {json.loads(writing.text)["city"]}) == ("stop", True)
    endless = Write(user("Say a long word."), {"type": "string", "minLength": 6, "maxLength": 6})
    assert len(loop.run(engine.write([endless]))[0].capped) == 1


def test_a_reply_says_how_it_ended(engine, loop):
    short, cut = loop.run(
        engine.write([Write(user("What is 2 + 2? One word.")), Write(user(COUNT), None, Sampling(12))])
    )
    assert (short.ending, cut.ending, cut.tokens_out) == ("stop", "length", 12)
    assert "<|" not in short.text
    (stopped,) = loop.run(engine.write([Write(user(COUNT), None, Sampling(12, stop=[cut.text[10:16]]))]))
    assert (stopped.text, stopped.ending) == (cut.text[: cut.text.index(cut.text[10:16])], "stop")


def test_a_stream_adds_up_to_the_text(engine, loop):
    pieces = []
    (writing,) = loop.run(engine.write([Write(user(COUNT), None, Sampling(30))], lambda _, text: pieces.append(text)))
    assert "".join(pieces) == writing.text
    assert len(pieces) > 3


def test_log_probabilities_cover_every_token(engine, loop):
    (writing,) = loop.run(engine.write([Write(user(COUNT), None, Sampling(6, logprobs=3))]))
    assert b"".join(bytes(listed[0][0]) for listed in writing.logprobs).decode() == writing.text
    for written, *best in writing.logprobs:
        assert (len(best), written[1]) == (3, best[0][1])
        assert sum(math.exp(value) for _, value in best) <= 1.01


def test_seeded_batches_repeat(engine, loop):
    writes = [
        Write(user("Name a fruit."), {"enum": list("abcdefgh")}, Sampling(temperature=2, seed=n)) for n in range(8)
    ]
    first, second = ([one.text for one in loop.run(engine.write(writes))] for _ in range(2))
    assert first == second
    assert len(set(first)) > 1


def test_a_cancelled_call_leaves_the_engine_free(engine, loop):
    async def cancel():
        endless = Write(user("Hi"), {"pattern": "^a+b$"}, Sampling(900))
        call = asyncio.ensure_future(engine.write([endless] * 4, lambda *_: call.cancel()))
        await asyncio.gather(call, return_exceptions=True)
        return call.cancelled(), await engine.read([read("Well?", "yes", "no")])

    cancelled, (reading,) = loop.run(cancel())
    assert (cancelled, len(reading.probabilities)) == (True, 2)
