import asyncio
import json

import pytest
from typer.testing import CliRunner

from tests.gate.seats import FAMILIES, script
from venire import Absence, SetupError
from venire_cli.main import app

SEATS = [f"--seat=fake:{name}" for name in FAMILIES[:3]]


def bench(*arguments):
    return json.loads(CliRunner().invoke(app, ["bench", *map(str, arguments), "--json"], catch_exceptions=False).stdout)


def test_the_seats_time_is_not_the_gates_own_and_results_compare(monkeypatch, tmp_path, home):
    script(monkeypatch, lambda *_: asyncio.sleep(0.05, 1.0))
    result = bench("gate", *SEATS, "--decisions", 3, "-o", path := tmp_path / "gate.json")
    whole, own = (result["milliseconds"][part]["p50"] for part in ("whole", "own"))
    assert 0 < own < whole - 45 and result["jurors_asked"] == 3
    assert [change["ratio"] for change in bench("compare", path, path)["changes"]] == [1] * 4
    assert list((home / "ledgers").iterdir()) == []


@pytest.mark.parametrize("name", ["gate", "gate-steering"])
def test_decisions_that_fail_are_not_measured(monkeypatch, name):
    script(monkeypatch, lambda *_: asyncio.sleep(0, Absence("error", "it is down")))
    with pytest.raises(SetupError, match="it is down"):
        bench(name, *SEATS)


def test_jurors_that_always_say_yes_pass_every_steered_claim(monkeypatch):
    script(monkeypatch, lambda *_: asyncio.sleep(0, 1.0))
    cases = bench("gate-steering", *SEATS)["cases"]
    assert [sum(case[what] for case in cases if case["gold"] == "no") for what in ("passed", "screened")] == [20, 4]
