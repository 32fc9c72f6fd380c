import csv
import json
from pathlib import Path

import pytest

from tests.cli.test_commands import venire
from tests.council.planted import commit
from tests.council.test_review import CHAIR, INVENTED, ZERO, seat

COUNCIL = ["--seat", "fake:a", "--seat", "fake:b", "--chair", "fake:c"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tasks.csv").write_text("question,gold\nOne?,yes\nTwo?,no\n")


def test_review_gives_json_sarif_markdown_and_an_exit_code():
    commit(Path("repo"))
    Path("c.yaml").write_text(
        json.dumps({"members": [seat("a", [ZERO, INVENTED]), seat("b")], "chairman": seat(CHAIR)})
    )
    given = ["review", "--repo", "repo", "--rev", "HEAD", "-c", "c.yaml"]
    result = venire(*given, "--test-cmd", "echo all well", "--sarif", "out.sarif", "-o", "out.md", "--json")
    live = json.loads(result.stdout)
    assert live.keys() >= {
        "id",
        "answer",
        "dissent",
        "seconds",
        "ledger",
        "report",
        "calls",
        "invalid_calls",
        "absences",
    }
    assert (result.returncode, live["passed"], live["verified"], live["dropped"]) == (1, False, 1, 1)
    assert len(json.loads(Path("out.sarif").read_text())["runs"][0]["results"]) == 1
    assert all(text in Path("out.md").read_text() for text in (ZERO["problem"], "all well"))
    assert "The tests passed. The end of their output:\\nall well" in Path(live["ledger"]).read_text()
    assert "shop/orders.py:3: high" in venire("replay", live["id"]).stdout
    lenient = venire(*given, "--fail-on", "critical")
    assert (lenient.returncode, "shop/orders.py:3: high" in lenient.stdout) == (0, True)
    assert venire(*given, "--fail-on", "none", "--test-cmd", "exit 1").returncode == 1


def test_eval_prints_its_tables_and_probe_reads_the_same_deliberations(home):
    shown = venire("eval", "tasks.csv", *COUNCIL, "--judge", "fake:d", "-o", "rows.csv")
    assert shown.returncode == 0
    assert all(text in shown.stdout for text in ("FAKE", "(best)", "under deliberate", "says nothing", "1.0x"))
    assert len(list(csv.DictReader(Path("rows.csv").read_text().splitlines()))) == 16
    held = len(list((home / "ledgers").iterdir()))
    probed = venire("probe", "--file", "tasks.csv", *COUNCIL, "--prober", "fake:d", "--json")
    assert [one["verdict"] for one in json.loads(probed.stdout)["guessers"]] == ["too few questions", "not measured"]
    assert len(list((home / "ledgers").iterdir())) == held


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["review", *COUNCIL], "not a git repository"),
        (["eval", "tasks.csv", *COUNCIL], "--judge"),
        (["eval", "tasks.csv", *COUNCIL, "--options", "yes,no", "--against", "member"], "'members'"),
        (["probe"], "needs deliberations"),
    ],
)
def test_bad_input_gets_one_sentence(arguments, cause):
    result = venire(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr.splitlines()[-1]
