"""A model behind the `claude` command, billed to whoever is logged in there."""

import asyncio
import json
import os
import re
import shutil
import signal
import tempfile
import time
from contextlib import suppress
from typing import Any

from venire.config import SeatConfig
from venire.errors import KeyRefusedError, SetupError, UnavailableError
from venire.prompts import options, repairs, transcripts
from venire.seats import Failure, SeatFacts
from venire.seats.connection import CONNECT_SECONDS, AbsentError, rejected
from venire.seats.single import ANSWER_TOKENS, SingleSeat, vote_in
from venire_serving.contract import Outcome, Read, Sampling, Write, Writing

COMMAND = "claude"
OVERHEAD_TOKENS = 40_000  # the command adds to a prompt, and does not say how much beforehand
BARE = (
    "--print", "--output-format", "json", "--tools", "", "--setting-sources", "", "--strict-mcp-config",
    "--disable-slash-commands", "--no-session-persistence", "--max-turns", "1",
)  # fmt: skip
# With attachments on, "@/etc/passwd" in a row would bring that file into the prompt.
OFF = ("ATTACHMENTS", "CLAUDE_MDS", "AUTO_MEMORY", "NONESSENTIAL_TRAFFIC", "REFUSAL_FALLBACK", "NONSTREAMING_FALLBACK")
ONCE = {"CLAUDE_CODE_MAX_RETRIES": "0", "DISABLE_COMPACT": "1"}  # dispatch retries, and evidence is never summarised
# Other variables can send prompts to another host or to a log collector, or put a key in place of the login.
PASSED_ON = re.compile(
    r"PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|(?i:(HTTPS?|ALL|NO)_PROXY)|SSL_CERT_(FILE|DIR)"
    r"|NODE_EXTRA_CA_CERTS|CLAUDE_CONFIG_DIR|CLAUDE_CODE_OAUTH_TOKEN"
)
TOKENS_IN = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


class ClaudeSeat(SingleSeat):
    def __init__(self, config: SeatConfig) -> None:
        self._config = config

    async def open(self) -> SeatFacts:
        seat = f"The seat {self._config.id}"
        if not (found := shutil.which(COMMAND)):
            raise SetupError(f"{seat} needs Claude Code's {COMMAND} command, which is not on the PATH.")
        self._command = os.path.abspath(found)  # noqa: PTH100
        try:
            status, *_ = await asyncio.wait_for(self._run(["auth", "status"], "", {}), CONNECT_SECONDS)
        except OSError as error:
            raise UnavailableError(f"{seat} cannot run {found} ({type(error).__name__}).") from error
        if status:
            raise KeyRefusedError(f"{seat} needs a login: run {COMMAND} auth login.")
        room = ANSWER_TOKENS + self._config.thinking_tokens
        return SeatFacts(batched=False, read_tokens=room, overhead_tokens=OVERHEAD_TOKENS, leans=False, grammar="none")

    async def close(self) -> None:
        """Each call has a process of its own."""

    async def _read(self, read: Read) -> Outcome:
        return vote_in(await self._write(Write(options.request(read, False), None, Sampling(read.max_tokens))), read)

    async def _write(self, write: Write) -> Writing:
        """The prompt goes by stdin, as every user of the machine can see a command's arguments."""
        messages = repairs.with_schema(write.messages, write.schema) if write.schema else write.messages
        arguments = [*BARE, f"--model={self._config.model}", "--system-prompt", transcripts.SYSTEM]
        limit, started = {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(write.sampling.max_tokens)}, time.perf_counter()
        status, output, errors = await self._run(arguments, transcripts.as_one_turn(messages), limit)
        if status and not output.startswith("{"):
            detail = f"{COMMAND} ended with status {status}: {(errors or output)[-300:]}"
            raise AbsentError(Failure("error", detail, used=None, lasting=True))
        return _writing(json.loads(output))._replace(seconds=time.perf_counter() - started)

    async def _run(self, arguments: list[str], prompt: str, settings: dict[str, str]) -> tuple[int | None, str, str]:
        kept = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
        off = {f"CLAUDE_CODE_DISABLE_{name}": "1" for name in OFF}
        environment, pipe = {**kept, **off, **ONCE, **settings}, asyncio.subprocess.PIPE
        with tempfile.TemporaryDirectory(prefix="venire-") as empty:
            process = await asyncio.create_subprocess_exec(
                self._command, *arguments, stdin=pipe, stdout=pipe, stderr=pipe, cwd=empty, env=environment,
                start_new_session=True,
            )  # fmt: skip
            try:
                output, errors = await process.communicate(prompt.encode(errors="replace"))
            except asyncio.CancelledError:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
                raise
        return process.returncode, output.decode(errors="replace").strip(), errors.decode(errors="replace").strip()


def _writing(result: dict[str, Any]) -> Writing:
    usage, text, ending = result.get("usage") or {}, str(result.get("result") or ""), result.get("stop_reason")
    used = sum(usage.get(name) or 0 for name in TOKENS_IN), usage.get("output_tokens") or 0
    writing = Writing(text, "length" if ending == "max_tokens" else "stop", *used)
    if ending == "refusal":
        raise AbsentError(Failure.after(writing, "refused", text or "refusal"))
    if ending == "max_tokens":
        return writing
    if status := result.get("api_error_status"):
        raise AbsentError(rejected(status, text, {}))
    if result["is_error"] or result["subtype"] != "success":
        raise AbsentError(Failure.after(writing, "error", f"{result['subtype']}: {text or result.get('errors')}"))
    return writing
