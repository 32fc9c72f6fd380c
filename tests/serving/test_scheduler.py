import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from venire_serving.tree.cache import Trail
from venire_serving.tree.scheduler import Probe, Scheduler

prompts = st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=14), min_size=1, max_size=12)


def sometimes_halved(step):
    return step.halves() if len(step.tokens) % 3 == 2 else [step]


@settings(max_examples=300)
@given(batches=st.lists(prompts, min_size=1, max_size=4), budget=st.integers(1, 20), capacity=st.integers(1, 40))
def test_every_query_sees_exactly_its_own_prompt(batches, budget, capacity):
    """A stand-in pool holds, in each slot, the prefix that its key was computed from."""
    scheduler, pool = Scheduler(budget, capacity), {}
    trails = [None, Trail(), Trail()] * 4  # which outlive the slots that they lead to
    for batch in batches:
        probes, answered = [Probe(np.array(p, np.int32), [], trail=t) for p, t in zip(batch, trails, strict=False)], []
        scheduler.add(probes)
        for step in (part for whole in iter(scheduler.next_step, None) for part in sometimes_halved(whole)):
            assert len(step.tokens) <= budget
            assert len(set(step.slots)) == len(step.slots)
            prefixes = []
            for query, (token, slot) in enumerate(zip(step.tokens, step.slots, strict=True)):
                seen = sorted((at, key) for key, at, first, end in step.layout.keys if first <= query < end)
                assert [at for at, _ in seen] == list(range(step.layout.positions[query] + 1))
                assert seen[-1][1] == slot
                pool[slot] = (*(pool[seen[-2][1]] if len(seen) > 1 else ()), token)
                assert [pool[key] for _, key in seen] == [pool[slot][: at + 1] for at, _ in seen]
                prefixes.append(pool[slot])
            assert [prefixes[row] for row in step.rows] == [tuple(probe.tokens) for probe in step.probes]
            answered += step.probes
        assert sorted(map(id, answered)) == sorted(map(id, probes))
