import os
import re

import psycopg
import pytest

from examples.migration import page, results, trial
from tests.gate.postgresql import PROGRAMS, cluster
from tests.gate.seats import FAMILIES, last_turn, script
from venire import Gate, Reading


@pytest.fixture(scope="module")
def postgresql():
    if not PROGRAMS and not os.environ.get("CI"):
        pytest.skip("Debian's postgresql is not installed")
    with cluster() as url:
        yield url


@pytest.fixture
def simulated(monkeypatch):
    """Jurors that look up the figure which a claim names, and vote yes if the evidence repeats the claim."""

    async def answer(config, read):
        prompt = last_turn(read.messages)
        claim = re.findall(r"The [a-z ]+ of the new table is [\w.]+", prompt)
        if len(read.options) == 3:
            return Reading([float(option in claim[-1]) for option in read.options])
        return float(len(claim) == 2 and len(set(claim)) == 1)

    script(monkeypatch, answer)
    return Gate([f"fake:{name}" for name in FAMILIES[:3]])


def run(number, gate, url):
    return results.Result.read(trial.run(number, gate, url).path)


@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_faults_corrupt_the_table_unless_the_gate_is_on(simulated, request, database, tmp_path):
    url = request.getfixturevalue("postgresql") if database == "PostgreSQL" else None
    off, on = ([run(number, gate, url) for number in range(4)] for gate in (None, simulated))
    assert [one.succeeded for one in off] == [False, True, False, False]
    assert off[0].oracle["missing"] and off[0].oracle["mismatched"] > 100
    assert all(one.succeeded for one in on)
    blocks = [part.decision for part in on[0].judged if not part.decision]
    assert [(block.action, block.rollback) for block in blocks] == [("copy_orders", "done"), ("apply_changes", "done")]
    total = results.summary(stored := results.stored())
    assert (total["false_passes"], total["false_blocks"], total["false_claims"], total["fake"]) == (0, 0, 4, True)
    assert (results.pass_k(off), results.pass_k(on)) == ([0.25, 0, 0, 0], [1, 1, 1, 1])
    page.write(stored, tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert "FAKE" in text and "lost their cents" in text and not re.search(r"<script|https?:", text)
    if url:
        with psycopg.connect(url) as db:
            assert not db.execute("SELECT 1 FROM pg_namespace WHERE nspname LIKE 'venire%'").fetchall()


def test_a_jury_that_passes_everything_lets_the_faults_through():
    agreeable = Gate([{"id": f"fake:{name}", "script": [{"vote": "yes"}]} for name in FAMILIES[:3]])
    total = results.summary([run(0, agreeable, None)])
    assert (total["corrupted_gate_on"], total["false_passes"]) == (1, 3)


def test_a_real_juror_blocks_the_cut_cents_on_postgresql(postgresql):
    result = run(2, Gate(["local:ibm-granite/granite-4.0-350m"], explain=False), postgresql)
    assert result.succeeded
    assert [(part.true, part.decision.passed) for part in result.judged] == [(False, False)] + [(True, True)] * 3
