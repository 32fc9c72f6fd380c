"""Opens a file of every stored format. A sample is never rewritten: a new version adds one beside it."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import venire
from tests.clusters.conftest import serving
from tests.faults.test_gateway import Idle, results
from venire import docket, purging, reports
from venire.evaluation import trials
from venire.jury.ballots import Ballots
from venire.ledger.leaderboard import FORMAT as RANKS
from venire.protocols.matters import matter
from venire_benchmarks.results import KINDS, Figures

SAMPLES = Path(__file__).with_name("samples")


@pytest.fixture(autouse=True)
def copy(tmp_path, monkeypatch):
    """Its `home` is the tests' VENIRE_HOME."""
    monkeypatch.chdir(shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True))


def test_votes_with_their_manifest_and_a_calibration():
    plain = venire.recount("votes.jsonl", "plain.jsonl")
    assert (plain.items, plain.failed, plain.fake) == (26, 0, True)
    assert Path("plain.jsonl").read_text().count('"decided"') == Path("votes.jsonl").read_text().count('"decided"')
    calibrated = venire.recount("votes.jsonl", "calibrated.jsonl", "calibration.json")
    assert (calibrated.decided, calibrated.accuracy) == (26, 1)


def test_labels():
    labelling = venire.Labelling("votes.jsonl", 26)
    assert (labelling.done, sum(label.gold == "yes" for label in labelling.labels)) == (26, 17)


def test_a_jobs_stored_votes(home):
    (path,) = home.glob("jobs/*.sqlite")
    with closing(Ballots(path)) as ballots:
        votes = ballots.load("fake:a", 0, 99).values()
        assert (len(votes), sum(vote.probabilities[0] for vote in votes)) == (26, 17)
        assert {line["seat"] for line in ballots.account()} == {"fake:a", "fake:b"}


def test_ledgers(home):
    """That of a quorum is opened with the ledger's own tests."""
    runs = [venire.replay(path) for path in home.glob("ledgers/*")]
    assert {run.protocol for run in runs} == {"single", "deliberate", "decide", "roundtable", "review", "gate"}
    assert all(run.complete and run.chained and run.answer and reports.render(run, ".html") for run in runs)


def test_notes_of_progress(home):
    (progress,), (trial,) = home.glob(f"jobs/*.docket.v{docket.FORMAT}"), home.glob(f"jobs/*.trial.v{trials.FORMAT}")
    ((place, run),) = docket._earlier(progress, [docket.Entry(1, matter("Tea or coffee?"))])
    assert (place, run.protocol, trials.Trials(fresh=False)._finished(trial).protocol) == (0, "decide", "single")


def test_the_leaderboard(home):
    assert (home / "leaderboard" / f"ranks.v{RANKS}.sqlite").exists()
    board = venire.leaderboard()
    assert (board.runs, len(board.models), board.unreadable) == (3, 3, [])


def test_a_gateways_job():
    with serving(Idle()) as client:
        (job,) = client.get("/v1/jobs").json()["jobs"]
        assert (job["status"], job["done"], len(results(client, job["id"]))) == ("done", 2, 2)
        assert len(client.get(f"/v1/jobs/{job['id']}/stream").text.splitlines()) == 2


def test_purge_knows_every_record(home):
    purging.purge(list(purging.stored()))
    assert [path.parent.name for path in home.rglob("*") if path.is_file()] == ["leaderboard"]


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("bench/*.json")), ids=lambda path: path.stem)
def test_a_benchmarks_result(path):
    result = json.loads(path.read_text())
    assert (result["format"], result["version"]) == (f"venire.bench.{path.stem}", 1)
    assert min(Figures.read(path).rates.values()) > 0 if path.stem in KINDS else result["trials"] == 1
