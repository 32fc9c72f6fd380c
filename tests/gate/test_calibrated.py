import random
import re

import pytest

from tests.gate.seats import FAMILIES, last_turn, script
from venire import Absence, Gate, InputError, SetupError

SEATS = [f"fake:{name}" for name in FAMILIES[:3]]
SETTINGS = {"lenses": ["Look."], "explain": False}


def cases(start, count):
    return [
        {"claim": "Fine.", "state": f"case {n}", "gold": "yes" if n % 2 else "no"} for n in range(start, start + count)
    ]


@pytest.fixture
def down(monkeypatch):
    """Simulated jurors that all favour a third of the false claims, though less than the true ones."""

    async def answer(config, read):
        if config.model in seats:
            return Absence("error", "down")
        number = int(re.search(r"case (\d+)", last_turn(read.messages))[1])
        return (0.95 if number % 2 else 0.1 if number % 3 else 0.8) + random.Random(
            f"{config.model}{number}"
        ).random() / 25

    seats = set()
    script(monkeypatch, answer)
    return seats


def test_a_calibration_holds_false_passes_to_its_bound(down, tmp_path):
    plain = Gate(SEATS, **SETTINGS)
    plain.calibrate(cases(0, 200), risk=0.1).save(tmp_path / "gate.json")
    gate = Gate(SEATS, calibration=tmp_path / "gate.json", **SETTINGS)

    def passed(gate):
        return [case["gold"] for case in cases(1000, 30) if gate.decide(claim="Fine.", state=case["state"])]

    assert passed(plain).count("no") == 5
    assert passed(gate).count("no") == 0 and len(passed(gate)) >= 13
    decision = gate.check(claim="Fine.", state="case 1001")
    assert "at most 10% of the verdicts of 'yes'" in decision.certificate
    assert len({vote.family for vote in decision.votes if vote.vote == "yes"}) > 1
    down.add(decision.votes[0].family)
    assert not gate.decide(claim="Fine.", state="case 1001")
    with pytest.raises(InputError, match="bound to another manifest"):
        Gate(SEATS, calibration=tmp_path / "gate.json", reason=True, **SETTINGS)
    other = Gate(SEATS, calibration=tmp_path / "gate.json", lenses=["Peer."])
    assert "the lens of" in other.decide(claim="Fine.", state="case 1001").reason


def test_too_few_distinct_cases_certify_nothing(down):
    calibration = Gate(SEATS, **SETTINGS).calibrate(cases(0, 24) * 20)
    with pytest.raises(SetupError, match=r"would block every action.*there are 24"):
        Gate(SEATS, calibration=calibration, **SETTINGS)


@pytest.mark.parametrize(
    ("row", "fault"), [("Fine.;b;", "It needs"), ("Fine.;;no", "It needs"), ("Fine.;a;no", "It repeats an earlier")]
)
def test_a_case_with_no_label_no_evidence_or_two_labels_is_named(tmp_path, row, fault):
    (tmp_path / "cases.csv").write_text(f"Claim;State;Gold\nFine.;a;TRUE\n{row}\n")
    with pytest.raises(InputError, match=f"case 2: {fault}"):
        Gate(SEATS).calibrate(tmp_path / "cases.csv")


def test_a_file_with_no_cases_is_named(tmp_path):
    (tmp_path / "cases.csv").write_text("claim,state,gold\n")
    with pytest.raises(InputError, match="has no cases"):
        Gate(SEATS).calibrate(tmp_path / "cases.csv")
