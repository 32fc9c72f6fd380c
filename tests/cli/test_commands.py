import json
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

VENIRE = str(Path(sys.executable).with_name("venire"))
FAKES = ["--seat", "fake:a", "--seat", "fake:b", "--seat", "fake:c"]


@pytest.fixture(autouse=True)
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rows.csv").write_text("id,text,gold\n" + "".join(f"r{n},good {n},yes\n" for n in range(300)))


def venire(*arguments):
    return subprocess.run([VENIRE, *arguments], capture_output=True, text=True)


def vote(*arguments):
    return venire("vote", "rows.csv", "-q", "Good?", *arguments)


def test_help_loads_nothing_heavy():
    code = "import sys, venire_cli.main; sys.exit(bool({'venire', 'numpy', 'pydantic', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
    assert "vote" in venire("--help").stdout


def test_json_is_alone_on_stdout():
    result = vote("-o", "out.json", "--json", *FAKES)
    summary = json.loads(result.stdout)
    assert (result.returncode, summary["items"], summary["decided"] + summary["abstained"]) == (0, 300, 300)
    assert {"failed", "reads", "seconds", "load_seconds", "accuracy"} <= set(summary)
    assert "Evidence: text" in result.stderr
    assert "a second" in result.stderr
    assert [row["id"] for row in json.loads(Path("out.json").read_text())] == [f"r{n}" for n in range(300)]


def test_the_summary_marks_fakes_and_keeps_text_inert():
    shown = vote("-q", "\x1b[2J[red]?", "-o", "out.csv", *FAKES).stdout
    assert all(words in shown for words in ("FAKE", "Accuracy", "agrees with 1", "\\x1b[2J[red]?"))


def test_a_dry_run_prints_the_very_prompts_that_are_sent(server):
    printed = [json.loads(line) for line in vote("--dry-run", "--seat", server.seat).stdout.splitlines()]
    assert server.requests == []
    summary = json.loads(vote("-o", "out.jsonl", "--json", "--all-seats", "--seat", server.seat).stdout)
    sent = [request["messages"] for request in server.requests]
    assert (len(printed), len(sent)) == (summary["reads"], summary["reads"] + summary["lean_reads"])
    assert all(line["messages"] in sent for line in printed)
    assert len(vote("--dry-run", "--seat", "local:./no-such-model").stdout.splitlines()) == 300


def test_a_failed_row_exits_1():
    Path("rows.csv").write_text("id,text\n1,a\n2,\n")
    result = vote("-o", "out.jsonl", *FAKES)
    assert result.returncode == 1
    assert "row 2 has no evidence" in result.stdout


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "-o"),
        (["-o", "o.csv", "--score", "five"], "1..5"),
        (["-o", "o.csv", "--evidence", "txt"], "did you mean 'text'"),
        (["-o", "o.csv", "--instructions", "none.md"], "none.md"),
        (["-o", "o.csv", "-c", "none.yaml"], "none.yaml"),
        (["-o", "o.csv", "--seat", "openai:gpt"], "egress"),
        (["-o", "o.csv", "--optons", "a,b"], "--options"),
    ],
)
def test_bad_input_exits_2_with_one_sentence(arguments, words):
    result = vote(*arguments)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert words in result.stderr


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_same_command_resumes_after_a_kill(server, ending):
    usual, reached, killed = server.reply, threading.Event(), threading.Event()

    def reply(body):
        if len(server.requests) > 200:
            reached.set()
            killed.wait(30)
        return usual(body)

    server.reply = reply
    Path("out.jsonl").write_text("old")
    arguments = ["-o", "out.jsonl", "--json", "--seat", server.seat]
    with subprocess.Popen([VENIRE, "vote", "rows.csv", "-q", "Good?", *arguments], stderr=subprocess.PIPE) as process:
        assert reached.wait(30)
        process.send_signal(ending)
        assert b"Traceback" not in process.communicate(timeout=20)[1]
    killed.set()
    assert Path("out.jsonl").read_text() == "old"
    summary = json.loads(vote(*arguments).stdout)
    assert summary["resumed"] > 0
    assert summary["resumed"] + summary["reads"] == summary["decided"] == 300
    assert [json.loads(line)["id"] for line in Path("out.jsonl").read_text().splitlines()] == [
        f"r{n}" for n in range(300)
    ]


def test_a_pulled_folder_votes():
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"
    folder = json.loads(venire("pull", model, "--to", "models", "--json").stdout)["models"][model]
    Path("rows.csv").write_text("text\nThe soup was lovely.\n")
    assert json.loads(vote("-o", "out.jsonl", "--json", "--seat", f"local:{folder}").stdout)["decided"] == 1
