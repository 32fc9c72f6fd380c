import asyncio
from functools import cache

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import tiny
from venire_kernels import processor
from venire_serving.chat import Chat
from venire_serving.contract import Absence, Read
from venire_serving.tree import fusion
from venire_serving.tree.engine import TreeEngine
from venire_serving.tree.runner import Runner

BARE = "{% for m in messages %}{{ m.content }}{% endfor %}"
UNSHARED = {"gpt-oss", "mamba", "recurrent hybrid"}


@cache
def loaded(family):
    return tiny.model(family), Runner(tiny.model(family)), Chat(tiny.tokenizer(BARE))


def engine_of(family="llama", **limits):
    return TreeEngine(*loaded(family)[1:], **limits)


def read(text, options=("1", "2", "3")):
    return Read([{"role": "user", "content": text}], options)


def plain(family, text, reply):
    """The probability of a reply, by transformers alone."""
    model, _, chat = loaded(family)
    tokens, start = chat.tokens(read(text + reply).messages), len(text.encode())
    steps = model(torch.tensor([tokens]), use_cache=False).logits[0, start - 1 : -1].softmax(-1)
    return steps[range(len(steps)), tokens[start:]].prod().item()


@st.composite
def trees(draw):
    texts = [draw(st.text("ab", min_size=1, max_size=40))]
    for _ in range(draw(st.integers(1, 7))):
        parent = draw(st.sampled_from(texts))
        texts.append(parent[: draw(st.integers(1, len(parent)))] + draw(st.text("abc", max_size=30)))
    return texts


@pytest.mark.parametrize("family", tiny.FAMILIES)
@settings(max_examples=10)
@given(texts=trees(), budget=st.sampled_from([5, 16, 1024]), cache_bytes=st.sampled_from([0, 1 << 20]))
def test_probabilities_equal_plain_transformers(family, texts, budget, cache_bytes):
    engine = engine_of(family, budget=budget, cache_bytes=cache_bytes)
    for batch in (texts[::2], texts):  # the second finds some of its prompts in the cache
        for text, reading in zip(batch, asyncio.run(engine.read([read(text) for text in batch])), strict=True):
            expected = [plain(family, text, option) for option in "123"]
            assert reading.mass == pytest.approx(sum(expected), rel=1e-3)
            assert reading.probabilities == pytest.approx([part / sum(expected) for part in expected], abs=1e-4)


@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_each_distinct_token_is_computed_once(family):
    engine, texts = engine_of(family, budget=4), ["abcdefgh", "xy", "abcdeXYZ", "abcdefghij"]
    asyncio.run(engine.read([read(text) for text in texts]))
    assert engine.batch.computed_tokens == (28 if family in UNSHARED else 15)


@pytest.mark.parametrize("family", ["llama", "phi3", "olmo2", "granite", "qwen3"])
def test_the_common_parts_run_on_our_kernels(family):
    model = tiny.model(family)
    Runner(model)
    kinds = {type(module) for module in model.modules()}
    assert {fusion.Norm, fusion.GatedMLP} <= kinds
    assert torch.nn.Linear not in kinds
    assert "forward" in vars(model.model.layers[0].self_attn)


@pytest.mark.skipif(not processor.has_int16(), reason="the processor has no AVX2")
@pytest.mark.parametrize("family", tiny.FAMILIES)
def test_int16_from_weights_in_bfloat16_computes_as_float32_does(family):
    stored, exact, chat = tiny.model(family), tiny.model(family), loaded(family)[2]
    for narrow, wide in zip(stored.parameters(), exact.parameters(), strict=True):
        narrow.data = narrow.data.bfloat16()
        wide.data = narrow.data.float()
    reads = [read("abc" * 9), read("abcab")]
    runners = Runner(stored, torch.int16), Runner(exact)
    found, expected = (asyncio.run(TreeEngine(runner, chat).read(reads)) for runner in runners)
    assert runners[0].bytes_per_token == runners[1].bytes_per_token
    for one, other in zip(found, expected, strict=True):
        assert one.probabilities == pytest.approx(other.probabilities, abs=2e-3)


def test_a_large_gemma_scale_keeps_its_one_in_bfloat16():
    layer = tiny.model("gemma3").bfloat16().model.layers[0]
    layer.input_layernorm.weight[:8] = 900
    expected = layer.input_layernorm.weight.float() + 1
    fusion.fuse(layer, None)
    assert torch.equal(layer.input_layernorm.weight, expected)


def test_an_unshared_prompt_that_fails_fails_alone(monkeypatch):
    engine = engine_of("recurrent hybrid")
    run = engine.runner.run_alone
    monkeypatch.setattr(engine.runner, "run_alone", lambda p, _: run(p) if len(p.tokens) < 9 else torch.empty(-1))
    failed, fine = asyncio.run(engine.read([read("a" * 9), read("a")]))
    assert (failed.kind, sum(fine.probabilities)) == ("error", pytest.approx(1))


def test_a_hot_prefix_is_kept_between_calls():
    engine = engine_of()
    for ending in "xyz":
        asyncio.run(engine.read([read("a" * 100 + ending)]))
    assert engine.batch.computed_tokens == 103


def test_a_read_is_charged_for_the_tokens_that_it_brought():
    long, short = asyncio.run(engine_of().read([read("a" * 100), read("b" * 4)]))
    assert long.seconds == pytest.approx(25 * short.seconds) != 0


def test_overlapping_options_each_get_their_own_probability():
    (reading,) = asyncio.run(engine_of().read([read("q", ("1", "10", "12", "好", "坏", "妙"))]))
    ten, twelve = plain("llama", "q", "10"), plain("llama", "q", "12")
    masses = [share * reading.mass for share in reading.probabilities]
    assert masses[:3] == pytest.approx([plain("llama", "q", "1") - ten - twelve, ten, twelve], rel=1e-3)
    assert len(set(masses[3:])) == 3
    assert masses[3] >= plain("llama", "q", "好") * 0.999


def test_a_prompt_past_the_context_is_absent_alone_with_both_lengths():
    fits, long, huge = asyncio.run(engine_of().read([read("a" * 512), read("a" * 513), read("a" * 10**6)]))
    assert sum(fits.probabilities) == pytest.approx(1)
    assert long == Absence("too_long", "the prompt has 513 tokens and the context holds 512")
    assert huge.kind == "too_long"


def test_a_cancelled_call_stops_costing_and_spares_the_others():
    engine = engine_of(budget=8)

    async def run():
        doomed = asyncio.create_task(engine.read([read(f"{number}" * 100) for number in range(100, 200)]))
        while not engine.batch.computed_tokens:
            await asyncio.sleep(0.001)
        doomed.cancel()
        return await engine.read([read("abc")])

    (reading,) = asyncio.run(run())
    assert reading.mass == pytest.approx(sum(plain("llama", "abc", option) for option in "123"), rel=1e-3)
    assert engine.batch.computed_tokens < 10_000


def test_a_failed_step_reaches_the_caller_and_poisons_no_later_read(monkeypatch):
    engine = engine_of()
    with monkeypatch.context() as patch:
        patch.setattr(engine.runner, "run", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            asyncio.run(engine.read([read("fresh text")]))
    (reading,) = asyncio.run(engine.read([read("fresh text")]))
    assert reading.mass == pytest.approx(sum(plain("llama", "fresh text", option) for option in "123"), rel=1e-3)
