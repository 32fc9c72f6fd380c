"""A jury's run over a file: checked first, resumable, and written whole."""

import sqlite3
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from venire import home
from venire.errors import SetupError
from venire.jury import manifest
from venire.jury.ballots import Ballots
from venire.jury.sitting import Sitting
from venire.jury.spool import Spool
from venire.jury.tally import Summary, Tally
from venire.jury.verdict import Verdict
from venire.jury.waves import Waves
from venire.seats import in_bulk
from venire.tables import writing


class Progress(NamedTuple):
    stage: str
    done: int = 0
    total: int | None = None
    judged: Sequence[tuple[int, Verdict]] = ()  # the newest verdicts, each with its row's number


Watcher = Callable[[Progress], None]


class Job:
    def __init__(self, sitting: Sitting, source: Path, output: Path, folder: Path | None = None) -> None:
        """`folder` is where its votes are stored, if not with all other jobs'."""
        writing.check_destination(output, source)
        self._sitting, self._source, self._output, self._folder = sitting, source, output, folder

    async def run(self, fresh: bool = False, watch: Watcher | None = None) -> Summary:
        self._watch = watch or (lambda progress: None)
        try:
            with closing(Spool()) as spool, in_bulk():
                return await self._run(spool, fresh)
        except (OSError, sqlite3.Error) as error:
            raise SetupError(f"Saving failed ({error}); put that right, and the same command resumes.") from error

    async def _run(self, spool: Spool, fresh: bool) -> Summary:
        started, sitting, jobs = time.perf_counter(), self._sitting, self._folder or home.folder("jobs")
        self._watch(Progress("Reading"))
        digest, total = manifest.digest(self._source), spool.add_items(sitting.items()) * len(sitting.charge.questions)
        self._watch(Progress("Loading"))
        loading = time.perf_counter()
        async with sitting.seated() as waves:
            load_seconds = time.perf_counter() - loading
            account = manifest.describe(sitting, self._source, digest)
            with closing(Ballots(jobs / f"{manifest.job_id(account)}.sqlite")) as waves.ballots:
                jurors = sitting.charge.jurors
                waves.ballots.drop([juror.name for juror in jurors if fresh])
                summary = await self._vote(waves, spool, total)
                self._write(spool, account)
                if not summary.mendable:
                    # The job is over, and by the next one another model may stand behind such a seat's name.
                    waves.ballots.drop([juror.name for juror in jurors if juror.facts.revision is None])
        counts = sum((voter.counts for voter in sitting.voters), Counter[str]())
        return replace(
            summary, reads=counts["reads"], lean_reads=counts["lean_reads"], writes=counts["writes"],
            resumed=counts["resumed"],
            seconds=time.perf_counter() - started - load_seconds, load_seconds=load_seconds,
            output=str(self._output), manifest=str(manifest.path_beside(self._output)),
        )  # fmt: skip

    async def _vote(self, waves: Waves, spool: Spool, total: int) -> Summary:
        tally, done = Tally(self._sitting.charge.form), 0
        self._watch(Progress("Voting", done, total))
        async with aclosing(waves.judge(spool.grouped_items())) as batches:
            async for judged in batches:
                spool.add_results([(number, orjson.dumps(verdict.row())) for number, verdict in judged])
                for _, verdict in judged:
                    tally.add(verdict)
                done += len(judged)
                self._watch(Progress("Voting", done, total, judged))
        return tally.summary(self._sitting.charge.questions, [voter.juror.name for voter in waves.voters])

    def _write(self, spool: Spool, account: dict[str, Any]) -> None:
        charge = self._sitting.charge
        columns = ["id", "question", "status", "verdict", "reason", *(["gold"] if self._sitting.columns.gold else [])]
        columns += [*(f"probabilities.{option}" for option in charge.form.options), "votes", "absences", "hard"]
        columns += ["reasons"] if charge.reasoned else []
        columns += ["fake"] if any(juror.fake for juror in charge.jurors) else []
        with writing.replacing(manifest.path_beside(self._output)) as beside:
            with writing.replacing(self._output) as file:
                writing.write_rows(file, self._output.suffix.lower(), spool.ordered_results(), columns)
            account = {**account, "output": {"sha256": manifest.digest(self._output)}}
            beside.write(orjson.dumps(account, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
