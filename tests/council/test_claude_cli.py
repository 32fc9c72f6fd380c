"""The `claude-cli` seat, against a stand-in under another name. See `sealed`."""

import json
import os
import sys

import psutil
import pytest

from tests.council.sittings import Note, Sat
from venire import EgressError, SetupError, dispatch
from venire.config import Egress
from venire.seats import claude_cli

SEAT = "claude-cli:haiku"
STAND_IN = """
import json, os, pathlib, sys, time
folder = pathlib.Path(__file__).parent
if sys.argv[1:] == ["auth", "status"]:
    sys.exit((folder / "logged-out").exists())
seen = {"argv": sys.argv[1:], "prompt": sys.stdin.read(), "env": dict(os.environ), "files": os.listdir()}
with open(folder / "calls", "a") as calls:
    print(json.dumps({**seen, "pid": os.getpid()}), file=calls)
replies = json.loads((folder / "replies").read_text())
reply = replies[min(len((folder / "calls").read_text().splitlines()), len(replies)) - 1]
if isinstance(reply, str):
    sys.exit(reply)
time.sleep(reply.get("sleep", 0))
usage = {"input_tokens": 3, "cache_creation_input_tokens": 20, "cache_read_input_tokens": 100, "output_tokens": 7}
print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "usage": usage, **reply}))
sys.exit(reply.get("is_error", 0))
"""


class StandIn:
    def __init__(self, folder):
        self.folder = folder
        (command := folder / claude_cli.COMMAND).write_text(f"#!{sys.executable} -IS\n{STAND_IN}")
        command.chmod(0o700)

    def replies(self, *replies):
        (self.folder / "replies").write_text(json.dumps(replies))

    @property
    def calls(self):
        return list(map(json.loads, (self.folder / "calls").read_text().splitlines()))


@pytest.fixture
def claude(sealed, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", ())
    return StandIn(tmp_path)


def test_it_runs_with_no_tools_settings_files_or_keys(claude, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_USE_BEDROCK", "OTEL_LOG_USER_PROMPTS"):
        monkeypatch.setenv(name, "the user's")
    claude.replies({"result": "Yes."})
    (vote,) = Sat(SEAT).read("/clear --tools Bash $(id) @notes.txt")
    assert (vote.probabilities, vote.hard, vote.tokens_in, vote.tokens_out) == ([1, 0], True, 123, 7)
    (call,) = claude.calls
    argv, after = call["argv"], dict(zip(call["argv"], call["argv"][1:], strict=False))
    assert after["--tools"] == after["--setting-sources"] == "" and "Bash" not in repr(argv)
    assert {"--strict-mcp-config", "--no-session-persistence", "--model=haiku"} <= set(argv)
    assert "$(id) @notes.txt" in call["prompt"] and not call["prompt"].startswith("/") and call["files"] == []
    assert call["env"]["CLAUDE_CODE_DISABLE_ATTACHMENTS"] == "1" and "the user's" not in repr(call["env"])


def test_a_paper_is_asked_for_in_the_prompt_and_repaired(claude):
    claude.replies({"result": '{"confidence": 3}'}, {"result": '```json\n{"confidence": 0.3}\n```'})
    assert Sat({"id": SEAT, "max_tokens": 900}).fill() == Note(confidence=0.3)
    first, second = claude.calls
    assert "JSON Schema" in first["prompt"] and '{"confidence": 3}' in second["prompt"]
    assert first["env"]["CLAUDE_CODE_MAX_OUTPUT_TOKENS"] == "900"


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ({"result": "yes", "stop_reason": "refusal"}, "refused"),
        ({"result": "yes", "stop_reason": "max_tokens"}, "truncated"),
        ({"result": "yes", "is_error": True, "api_error_status": 529}, "outage"),
        ({"result": "Prompt is too long", "is_error": True, "api_error_status": 400}, "too_long"),
        ({"result": "yes", "subtype": "error_max_turns", "is_error": True}, "error"),
        ({"result": "Hard to say."}, "invalid"),
        ("unknown option", "error"),
    ],
)
def test_a_bad_ending_is_no_vote(claude, reply, kind):
    claude.replies(reply)
    assert Sat(SEAT).read("good")[0].kind == kind


def test_a_command_that_hangs_is_ended(claude):
    claude.replies({"sleep": 60})
    assert Sat({"id": SEAT, "timeout_s": 1}).read("good")[0].kind == "timeout"
    assert not psutil.pid_exists(claude.calls[0]["pid"])


def test_set_up_errors_come_in_order(claude, monkeypatch):
    with pytest.raises(EgressError):
        Sat(SEAT, egress=Egress())
    (claude.folder / "logged-out").touch()
    with pytest.raises(SetupError, match="needs a login"):
        Sat(SEAT).read("good")
    monkeypatch.setenv("PATH", os.devnull)
    with pytest.raises(SetupError, match="not on the PATH"):
        Sat(SEAT).read("good")
