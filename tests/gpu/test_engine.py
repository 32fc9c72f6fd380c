import asyncio
import json
import logging
from functools import cache
from itertools import count

import pytest
import torch
from torch.cuda import is_current_stream_capturing as capturing

from tests import tiny
from venire_benchmarks.card import bare
from venire_kernels import sampling
from venire_kernels.device import INTERPRETED
from venire_kernels.gpu import sampling as sampling_kernel
from venire_kernels.gpu import tree_attention as attention_kernel
from venire_kernels.gpu import trial
from venire_serving.chat import Chat
from venire_serving.contract import Read, Sampling, Write
from venire_serving.tree import attention
from venire_serving.tree.batch import Batch
from venire_serving.tree.engine import TreeEngine
from venire_serving.tree.runner import Runner

TRUNK = list(range(10, 40))
PROMPTS = [[*TRUNK, 5, 6, 7], TRUNK + [5, 8] * 4, TRUNK[:9], [9] * 12, [*TRUNK, 5, 6, 7]]
OPTIONS = [3, 4, 200]


@cache
def loaded(family, device, dtype=torch.float32):
    return Runner(tiny.model(family).to(device, dtype))


def batch_of(runner, budget=64):
    """Its pool starts full of NaN, as a card's memory may."""
    batch = Batch(runner, budget, cache_bytes=0)
    with torch.inference_mode():
        for layer in runner._pool.layers.values():
            layer.fill_(torch.nan)
    return batch


plain_model = cache(tiny.model)


def plain(family, prompt):
    return plain_model(family)(torch.tensor([prompt]), use_cache=False).logits[0, -1]


def assert_reads_right(batch, family="llama", tolerance=1e-4):
    for prompt, found in zip(PROMPTS, bare.read(batch, PROMPTS, OPTIONS), strict=True):
        assert found == pytest.approx(plain(family, prompt)[OPTIONS].softmax(-1).tolist(), abs=tolerance)


def assert_writes_right(batch, family="llama", prompts=PROMPTS[:3], length=5):
    writes = bare.start_writes(batch, 272, prompts, Sampling(length))
    bare.finish(batch, writes)
    for prompt, write in zip(prompts, writes, strict=True):
        tokens = list(prompt)
        for _ in range(length):
            tokens.append(int(plain(family, tokens).argmax()))
        assert write.reply.tokens == tokens


@pytest.mark.parametrize("family", ["llama", "gemma2", "mixtral", "recurrent hybrid"])
def test_reads_and_greedy_writes_equal_plain_transformers(device, family):
    batch = batch_of(loaded(family, device), budget=24)
    assert_reads_right(batch, family)
    assert_writes_right(batch, family)


def test_reads_in_bfloat16_are_close(device):
    assert_reads_right(batch_of(loaded("llama", device, torch.bfloat16)), tolerance=0.08)


def test_decoding_is_replayed_from_buffers_that_stay_put(device, monkeypatch):
    """Under the interpreter a tape stands in for the graph, so the launches are compared too."""
    runner, launches, attend = loaded("llama", device), {}, attention_kernel.attend

    def watched(output, query, keys, values, tile, tiling, numbers):
        if tile.queries <= 4:
            launch = [part.data_ptr() for part in (values, *tiling)]
            assert launches.setdefault((tile, keys.data_ptr()), launch) == launch
        attend(output, query, keys, values, tile, tiling, numbers)

    batch, passes = batch_of(runner), []
    runner.tapes.clear()
    monkeypatch.setattr(attention_kernel, "attend", watched)
    hook = runner._model.register_forward_hook(lambda *_: passes.append(INTERPRETED or not capturing()))
    assert_writes_right(batch, prompts=[list(range(20, 80))], length=14)  # it grows into a second block of keys
    hook.remove()
    assert launches
    assert sum(passes) < batch.steps - 3


def test_a_pass_that_waits_on_the_host_is_never_made_a_graph(device):
    assert [loaded(family, device).tapes.usable for family in ("llama", "gemma2", "mixtral")] == [True, True, False]


def test_the_pool_is_allocated_once(device):
    runner = loaded("llama", device)
    batch = Batch(runner, cache_bytes=600 * runner.bytes_per_token)
    before = [(layer.data_ptr(), layer.shape[2]) for layer in runner._pool.layers.values()]
    assert_writes_right(batch, length=2)
    batch.rest()
    assert [(layer.data_ptr(), 601) for layer in runner._pool.layers.values()] == before


def test_a_prompt_longer_than_the_pool_is_absent_alone(device, monkeypatch):
    monkeypatch.setattr(runner := loaded("llama", device), "context", 10_000)
    engine = TreeEngine(runner, Chat(tiny.tokenizer()), cache_bytes=0)
    reads = [Read([{"role": "user", "content": "a" * length}], ("1", "2")) for length in (600, 1)]
    long, short = asyncio.run(engine.read(reads))
    assert (long.kind, sum(short.probabilities)) == ("too_long", pytest.approx(1))


def test_replies_are_drawn_one_by_one_when_there_is_no_room_for_all(device, monkeypatch):
    batch, draw = batch_of(loaded("llama", device)), sampling_kernel.draw

    def limited(logits, *more):
        if len(logits) > 1:
            raise torch.OutOfMemoryError("no room")
        return draw(logits, *more)

    monkeypatch.setattr(sampling_kernel, "draw", limited)
    assert_writes_right(batch, length=2)


def test_a_step_of_reads_is_launched_before_the_last_one_lands(device):
    batch = batch_of(loaded("llama", device), budget=12)
    reads = [bare.PendingRead(bare.ReadPlan([n] * 12, bare.OptionTree([[(3,)], [(4,)]])), bare.ALONE) for n in (7, 8)]
    batch.add(reads)
    seen = []
    for _ in range(3):
        batch.step(bulk=False)
        seen.append((batch.computed_tokens, [read.done() for read in reads]))
    assert seen == [(12, [False, False]), (24, [True, False]), (24, [True, True])]


@pytest.mark.skipif(INTERPRETED, reason="only CUDA can tell")
def test_launching_reads_never_waits_for_the_card(device):
    batch = batch_of(loaded("llama", device), budget=24)
    assert_reads_right(batch)
    batch.scheduler.forget()
    torch.cuda.set_sync_debug_mode("error")  # which lets a wait for one event pass
    try:
        assert_reads_right(batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_all_replies_are_drawn_by_one_call_a_step(device, monkeypatch):
    batch, calls, draw = batch_of(loaded("llama", device), budget=200), count(), sampling_kernel.draw
    monkeypatch.setattr(sampling_kernel, "draw", lambda *arguments: (next(calls), draw(*arguments))[1])
    assert_writes_right(batch, prompts=PROMPTS, length=3)
    assert next(calls) == batch.steps


def starved(monkeypatch, most):
    """Memory runs out in the last layer, when the first has already written its keys."""
    write = attention.Pool.write

    def limited(pool, layer, slots, key, value):
        if layer.layer_idx and len(slots) > most:
            raise torch.OutOfMemoryError("no room")
        return write(pool, layer, slots, key, value)

    monkeypatch.setattr(attention.Pool, "write", limited)


@pytest.mark.parametrize("check", [assert_reads_right, assert_writes_right])
def test_a_step_that_runs_out_of_memory_is_split(device, monkeypatch, check):
    batch = batch_of(loaded("llama", device))
    starved(monkeypatch, 11)
    check(batch)
    assert batch.splits >= 3
    assert batch.scheduler.budget <= 11
    batch.rest()
    assert batch.scheduler.budget == 64


def test_with_no_room_for_one_token_the_caller_is_told(device, monkeypatch):
    engine = TreeEngine(loaded("llama", device), Chat(tiny.tokenizer()), cache_bytes=0)
    read = Read([{"role": "user", "content": "a"}], ("1", "2"))
    with monkeypatch.context() as patch, pytest.raises(torch.OutOfMemoryError):
        starved(patch, 0)
        asyncio.run(engine.read([read]))
    (reading,) = asyncio.run(engine.read([read]))
    tokens = engine.chat.tokens(read.messages)
    expected = plain("llama", tokens)[engine.chat.encode("12")].softmax(-1)
    assert reading.probabilities == pytest.approx(expected.tolist(), abs=1e-4)


@pytest.mark.parametrize(
    ("module", "name", "broken", "given_up"),
    [
        (attention_kernel, "attend", lambda output, *_: output.fill_(0.01), "tree attention"),
        (attention_kernel, "attend", lambda output, *_: output.fill_(torch.nan), "tree attention"),
        (attention_kernel, "attend", lambda *_: 1 / 0, "tree attention"),
        (sampling_kernel, "draw", lambda logits, *_: logits.argmax(-1).int(), "sampling"),
    ],
)
def test_a_kernel_that_fails_at_start_is_replaced_loudly(device, monkeypatch, caplog, module, name, broken, given_up):
    monkeypatch.setattr(module, name, broken)
    batch = batch_of(Runner(tiny.model("llama").to(device)))
    ours = [record for record in caplog.records if record.name == "venire"]
    assert [(record.levelno, given_up in record.message) for record in ours] == [(logging.WARNING, True)]
    assert_reads_right(batch)
    assert_writes_right(batch, length=2)
    del trial.failures[given_up]


def test_drafts_masked_in_advance_give_the_reply_of_one_token_at_a_time(device, monkeypatch):
    pytest.importorskip("xgrammar")
    schema = {"items": {"enum": ["ab", "ac", "bc"]}, "minItems": 4, "maxItems": 4}
    asked = Sampling(40, 1, 0.9, echo_penalty=2)
    writes = [
        Write([{"role": "user", "content": '["ab", "ac"]'}], schema, asked._replace(seed=seed, logprobs=logprobs))
        for seed, logprobs in enumerate([None, 2])
    ]
    engine = TreeEngine(loaded("llama", device), Chat(tiny.tokenizer()), cache_bytes=0)
    together = asyncio.run(engine.write(writes))
    steps = engine.batch.steps
    monkeypatch.setattr(engine.runner, "on_gpu", False)
    monkeypatch.setattr(sampling, "_on_gpu", sampling.reference)
    singly = asyncio.run(engine.write(writes))
    assert [one.text for one in together] == [one.text for one in singly]
    assert all(len(json.loads(one.text)) == 4 for one in together)
    assert steps < together[1].tokens_out == len(together[1].logprobs)
    assert [piece for (piece, _), *_ in together[1].logprobs] == [[byte] for byte in together[1].text.encode()]
