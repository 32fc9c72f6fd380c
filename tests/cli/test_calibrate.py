import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from tests.cli.test_commands import FAKES
from venire import InputError
from venire_cli.main import app


def venire(*arguments, keys=None):
    return CliRunner().invoke(app, arguments, input=keys, catch_exceptions=False)


@pytest.fixture(autouse=True)
def votes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("text\n" + "".join(f"row {n} \x1b[2J\n" for n in range(60)))
    shown = venire("vote", "rows.csv", "-q", "Good?", "-o", "votes.csv", *FAKES).stdout
    assert shown.startswith("Sent to this process: fake:a (60 rows)")


def test_label_calibrate_recount_and_vote():
    labelled = venire("label", "votes.csv", "-n", "40", "--json", keys="yn" * 15 + "\nyus q y")
    assert json.loads(labelled.stdout) == {"labelled": 30, "skipped": 1, "left": 9, "labels": "votes.csv.labels.json"}
    assert "\\x1b[2J" in labelled.stderr and "fake:" not in labelled.stderr
    few = venire("calibrate", "votes.csv", "-o", "cal.json", "--risk", "0.05", "--json")
    assert (few.exit_code, json.loads(few.stdout)["labels_needed"] > 80) == (1, True)
    shown = venire("calibrate", "votes.csv", "-o", "cal.json").stdout
    assert all(words in shown for words in ("FAKE", "Effective votes", "earns its place", "cal.report.html"))
    assert "Error against coverage" in Path("cal.report.html").read_text()
    voted = venire("vote", "rows.csv", "-q", "Good?", "-o", "new.csv", "--calibration", "cal.json", "--json", *FAKES)
    again = venire("recount", "new.csv", "-o", "again.csv", "--calibration", "cal.json", "--json")
    assert (json.loads(again.stdout)["decided"], json.loads(again.stdout)["reads"]) == (60, 0)
    assert json.loads(again.stdout)["questions"] == json.loads(voted.stdout)["questions"]


def test_a_wrong_key_in_a_pipe_stops_the_labelling():
    assert venire("label", "votes.csv", keys="yxn").exit_code == 2
    assert len(json.loads(Path("votes.csv.labels.json").read_text())["labels"]) == 1


@pytest.mark.parametrize(
    "arguments",
    [
        ("calibrate", "votes.csv.manifest.json"),
        ("recount", "votes.csv"),
        ("recount", "rows.csv"),
        ("recount", "votes.csv.manifest.json"),
    ],
)
def test_no_output_replaces_a_file_that_the_votes_need(arguments):
    command, output = arguments
    before = Path(output).read_bytes()
    with pytest.raises(InputError, match="choose another"):
        venire(command, "votes.csv", "-o", output)
    assert Path(output).read_bytes() == before
