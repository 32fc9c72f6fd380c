"""A jury's run over a file: checked first, resumable, and written whole."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import aclosing, closing
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from venire import home
from venire.calibration.cascade import certificates
from venire.jury import manifest
from venire.jury.ballots import Ballots
from venire.jury.output import check_destination, write_votes
from venire.jury.poll import is_paid, is_remote
from venire.jury.sitting import Sitting
from venire.jury.spool import Spool
from venire.jury.tally import Summary, Tally, cost_of
from venire.jury.verdict import Verdict
from venire.jury.waves import Waves
from venire.seats import in_bulk


class Progress(NamedTuple):
    stage: str
    done: int = 0
    total: int | None = None
    judged: Sequence[tuple[int, Verdict]] = ()  # the newest verdicts, each with its row's number
    notice: str = ""  # what the user should be told before the work goes on


Watcher = Callable[[Progress], None]


class Job:
    def __init__(self, sitting: Sitting, source: Path, output: Path, folder: Path | None = None) -> None:
        """`folder` is where its votes are stored, if not with all other jobs'."""
        check_destination(output, source)
        self._sitting, self._source, self._output, self._folder = sitting, source, output, folder

    async def run(self, fresh: bool = False, watch: Watcher | None = None) -> Summary:
        self._watch = watch or (lambda progress: None)
        with closing(Spool()) as spool, in_bulk():
            return await self._run(spool, fresh)

    async def _run(self, spool: Spool, fresh: bool) -> Summary:
        started, sitting = time.perf_counter(), self._sitting
        self._watch(Progress("Reading"))
        source = {"path": str(self._source.resolve()), "sha256": manifest.digest(self._source)}
        total = spool.add_items(sitting.items(), sitting.sharing_key) * len(sitting.charge.questions)
        self._watch(Progress("Loading"))
        loading = time.perf_counter()
        async with sitting.seated() as waves:
            load_seconds = time.perf_counter() - loading
            summary = await self._resume(waves, spool, sitting.describe() | {"input": source}, total, fresh)
        counts = sum((voter.counts for voter in sitting.voters), Counter[str]())
        return replace(
            summary, reads=counts["reads"], lean_reads=counts["lean_reads"], writes=counts["writes"],
            resumed=counts["resumed"], seconds=time.perf_counter() - started - load_seconds, load_seconds=load_seconds,
            output=str(self._output), manifest=str(manifest.path_beside(self._output)),
        )  # fmt: skip

    async def _resume(self, waves: Waves, spool: Spool, made: dict[str, Any], total: int, fresh: bool) -> Summary:
        jurors, jobs = self._sitting.charge.jurors, self._folder or home.folder("jobs")
        with closing(Ballots(jobs / f"{manifest.job_id(made)}.sqlite")) as ballots:
            ballots.drop([juror.name for juror in jurors if fresh])
            waves.poll.resume(ballots)
            self._sitting.check_budget(waves)
            summary = await self._vote(waves, spool, total)
            made |= {"egress": summary.egress, "costs": waves.poll.costs()}
            write_votes(self._output, spool.ordered_results(), made, self._extra_columns())
            if not summary.mendable:
                # The job is over, and by the next one another model may stand behind such a seat's name.
                # Votes that were paid for are bought again only with `fresh`.
                ballots.drop([juror.name for juror in jurors if juror.facts.revision is None and not is_paid(juror)])
        return summary

    async def _vote(self, waves: Waves, spool: Spool, total: int) -> Summary:
        tally, done = Tally(self._sitting.charge.form, list(waves.poll.voters)), 0
        self._watch(Progress("Voting", done, total))
        async with aclosing(waves.judge(spool.grouped_items())) as batches:
            async for judged in batches:
                spool.add_results(judged)
                tally.add([verdict for _, verdict in judged])
                done += len(judged)
                self._watch(Progress("Voting", done, total, judged))
        summary = tally.summary(self._sitting.charge.questions, waves.poll.record())
        stated = certificates(waves.rules.values(), summary.mendable)
        return replace(summary, cost=cost_of(summary.egress), certificates=stated)

    def _extra_columns(self) -> list[str]:
        charge, columns = self._sitting.charge, self._sitting.columns
        wanted = {
            "gold": columns.gold, "reasons": charge.reasoned, "fake": any(juror.fake for juror in charge.jurors),
            "local_only": columns.local_only, "sent_to": any(map(is_remote, charge.jurors)),
        }  # fmt: skip
        return [name for name, there in wanted.items() if there]
