"""The docs' examples, page by page, with fake seats in the default council.

One that needs a server, downloads, times, waits for a person or names a real seat is only parsed.
"""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import typer.main
import yaml
from typer.testing import CliRunner

import venire
from tests.test_docs import PAGES, ROOT
from venire.config import parse
from venire_cli.main import app
from venire_clusters.fleet import Fleet

NOT_RUN = re.compile(r"venire (serve|node|pull|plan|bench|label|mcp)|local:|http://")
FAKES = {"members": ["fake:a", "fake:b", "fake:c"], "chairman": "fake:d"}
ROWS = [("I want my money back", "yes"), ("Thank you for the parcel", "no")] * 40
QUESTIONS = ["Should we hire?", "Should we move?"]


def blocks(page):
    return re.findall(r"^```(sh|python|yaml)\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """It holds the files that the examples speak of, and is a repository."""
    table = "text,gold\n" + "".join(f"{text} {at},{gold}\n" for at, (text, gold) in enumerate(ROWS))
    cases = "".join(f"Is it {at}?,Build {at} passed.,It is green.,{gold}\n" for at, (_, gold) in enumerate(ROWS[:4]))
    files = {
        "council.yaml": yaml.safe_dump(FAKES), "tickets.csv": table, "more.csv": table, "usage.md": "Few use it.",
        "cases.csv": f"question,claim,state,gold\n{cases}", "roles/union.md": "You speak for the staff.",
        "questions.csv": "\n".join(["question", *QUESTIONS]), "questions.txt": "\n".join(QUESTIONS),
        "questions.jsonl": "\n".join(json.dumps({"question": one, "gold": "yes"}) for one in QUESTIONS),
    }  # fmt: skip
    monkeypatch.chdir(tmp_path)
    for name, text in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    shutil.copytree(ROOT / "examples", "examples")
    git = "git -c user.name=Venire -c user.email=venire@example.com"
    history = f"git init -b main; {git} commit --allow-empty -m a; git switch -c b; git add usage.md; {git} commit -m b"
    subprocess.run(history, shell=True, check=True, capture_output=True)
    monkeypatch.setattr("venire.config.DEFAULT_COUNCIL", tmp_path / "council.yaml")


def run_command(line):
    words = shlex.split(re.sub(r"[\[\]]|\.\.\.", "", line), comments=True)[1:]
    if NOT_RUN.search(line):
        command = typer.main.get_command(app)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context("venire", words)
        return
    words = [venire.Council().ask(QUESTIONS[0]).id if word in ("ID", "ID_OR_FILE") else word for word in words]
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code in (0, 1), result.output


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: str(page.relative_to(ROOT)))
def test_a_pages_examples_run(page, folder):
    names = {"venire": venire}
    for kind, text in blocks(page):
        if kind == "yaml":
            given = yaml.safe_load(text)
            assert parse(Fleet if "models" in given else venire.CouncilConfig, given, page.name)
        elif kind == "python":
            code = compile(text, page.name, "exec")
            if not NOT_RUN.search(text):
                exec(code, names)
        else:
            for line in re.findall(r"^venire .*", text.replace("\\\n", ""), re.M):
                run_command(line)
