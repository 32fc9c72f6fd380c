import asyncio
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.serving.test_engine import engine_of, read
from venire_serving import wire
from venire_serving.contract import Lane, Read
from venire_serving.turns import Turns

BULK = Lane(bulk=True)


def test_tenants_share_no_cached_prefix():
    async def together(engine):
        return await asyncio.gather(*(engine.read([read("x" * 50)], Lane(name)) for name in "cd"))

    engine, counts = engine_of(), []
    for tenant in "aab":
        (reading,) = asyncio.run(engine.read([read("x" * 50)], Lane(tenant)))
        counts.append(engine.batch.computed_tokens)
    for (other,) in asyncio.run(together(engine)):
        assert other.probabilities == pytest.approx(reading.probabilities, abs=1e-4)
    assert [*counts, engine.batch.computed_tokens] == [50, 51, 101, 201]


def test_a_caller_who_waits_goes_before_bulk_work():
    async def race(engine):
        job = asyncio.ensure_future(engine.read([read(f"{number:03} " * 25) for number in range(200)], BULK))
        while not engine.batch.steps:
            await asyncio.sleep(0.001)
        await engine.read([read("now")])
        return engine.batch.steps, len(await job), engine.batch.steps

    waited, done, steps = asyncio.run(race(engine_of(budget=64)))
    assert (done, waited < steps / 3) == (200, True)


def test_bulk_work_gives_way_to_another_engines_caller(tmp_path):
    async def race(engine):
        hurry = Turns(tmp_path).hurry()
        job = asyncio.ensure_future(engine.read([read("later")], BULK))
        await engine.read([read("now")])
        await asyncio.sleep(0.1)
        waiting = not job.done()
        os.close(hurry)
        return waiting, len(await job)

    engine = engine_of()
    engine.turns = Turns(tmp_path)
    assert asyncio.run(race(engine)) == (True, 1)


@given(st.lists(st.lists(st.text("abé", max_size=6), min_size=1, max_size=3), min_size=1))
def test_reads_cross_the_wire_whole(prompts):
    reads = [Read([{"role": "user", "content": text} for text in texts], ("a", "b")) for texts in prompts]
    batch = json.loads(json.dumps(wire.pack_reads(reads)))
    wire.check_reads(batch)
    assert wire.unpack_reads(batch) == reads


def test_shared_text_is_sent_once():
    assert json.dumps(wire.pack_reads([read(f"A document. Claim {n}") for n in range(50)])).count("document") == 1
