import asyncio
import json
import sys
from pathlib import Path

import pytest

import venire
from tests.clusters.test_isolation import in_namespace
from venire import InputError, SeatConfig, SetupError
from venire_benchmarks import pages, results
from venire_benchmarks.features import tasks, timing
from venire_benchmarks.features.library import Library
from venire_benchmarks.features.tasks import FEATURES

FAKES = SeatConfig(id="fake:a"), SeatConfig(id="fake:b")


def measure(seats, features, data=None):
    return asyncio.run(timing.measure(timing.Choice(*seats, data, features, ["Python"], 1, None), print))


def test_each_interface_is_timed_on_what_it_offers(tmp_path, home):
    chosen = [
        part for name in ("vote reason", "vote rank", "ask decide", "gate", "report") for part in ("--feature", name)
    ]
    command = ["bench", "features", "--seat", "fake:a", "--chair", "fake:b", "-o", tmp_path / "r.json", *chosen]
    in_namespace(Path(sys.executable).with_name("venire"), *command)
    lines = json.loads((tmp_path / "r.json").read_text())["tasks"]
    assert {line["feature"]: " ".join(line["seconds"]) for line in lines} == {
        "vote rank": "Python CLI HTTP MCP", "vote reason": "Python CLI HTTP", "ask decide": "Python CLI HTTP MCP",
        "gate": "Python HTTP MCP", "report": "Python CLI HTTP",
    }  # fmt: skip
    assert [line["rows"] for line in lines] == [2, 20, 3, 30, 1, 10, 2, 20, 1, 1]
    assert not any(count for line in lines for count in line["failed"].values())
    assert not list(home.rglob("*.jsonl"))
    assert "vote rank, x10" in (tmp_path / "r.html").read_text()


def test_the_floor_is_the_arithmetic_of_the_distinct_tokens(tiny_folders, monkeypatch, tmp_path):
    async def rate(precision):
        return 1e6

    monkeypatch.setattr("venire_benchmarks.floor.matrix_rate", rate)
    (tmp_path / "pairs.jsonl").write_text('{"instruction": "Add 2 and 2.", "response_a": "4", "response_b": "5"}\n')
    seats = [SeatConfig(id=f"local:{folder}") for folder in tiny_folders[:2]]
    small, large = (result := measure(seats, ["vote pairwise"], tmp_path))["tasks"]
    assert small["floor_seconds"] == large["floor_seconds"] > 1  # twenty rows alike are no more work than two
    pages.write(result, tmp_path / "r.json")
    assert ("vote pairwise, x10", "Python") in results.Figures.read(tmp_path / "r.json").rates


def test_the_two_sizes_share_no_row(tmp_path):
    for feature in (one for one in FEATURES if one.source != "ledger"):
        small, large = ({*map(json.dumps, tasks.task(feature, size, 1, None, tmp_path).rows)} for size in tasks.SIZES)
        assert (len(large), small & large) == (10 * len(small), set())


def test_bad_choices_are_named(tmp_path):
    (tmp_path / "pairs.jsonl").write_text('{"text": "A row of another set."}\n')
    with pytest.raises(InputError, match="needs instruction, response_a, response_b"):
        measure(FAKES, ["vote pairwise"], tmp_path)
    with pytest.raises(InputError, match="is not a folder"):
        measure(FAKES, [], tmp_path / "pairs.jsonl")
    with pytest.raises(InputError, match="no feature 'recont'"):
        measure(FAKES, ["recont"])
    with pytest.raises(SetupError, match="both be local, or both fake"):
        measure((FAKES[0], SeatConfig(id="openai:any")), [])


def test_the_protocols_get_other_questions(tmp_path, data):
    asked = [tasks.task(one, size, 1, data, tmp_path).rows for one in FEATURES if one.call == "ask" for size in (1, 10)]
    assert len({row["question"] for rows in asked for row in rows}) == 44


def test_a_gate_that_gets_no_vote_counts_as_failed(tmp_path):
    broken = venire.CouncilConfig(members=[SeatConfig(id="fake:a", script=[{"vote": None}])])
    (gate,) = (one for one in FEATURES if one.call == "gate")
    assert asyncio.run(timing._do(Library(broken), tasks.task(gate, 1, 1, None, tmp_path))) == 2
