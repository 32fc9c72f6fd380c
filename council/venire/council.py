"""`venire.Council`."""

import threading
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from venire import blocking
from venire.budget import Purse
from venire.config import CouncilConfig, SeatLike, listed
from venire.dispatch import keep_inside, seated
from venire.docket import Docket, DocketSummary
from venire.errors import InputError, nearest
from venire.ledger.deliberation import Deliberation
from venire.ledger.parts import Convening
from venire.ledger.writing import Ledger, Watcher
from venire.lenses import Lens, assign
from venire.protocols.catalogue import choose, configured
from venire.protocols.clerk import Clerk
from venire.protocols.convening import Triage
from venire.protocols.hearing import Hearing
from venire.protocols.matters import Context, Matter, matter
from venire.protocols.panel import Panel
from venire.protocols.protocol import Protocol
from venire.protocols.roundtable import Roundtable
from venire.protocols.single import Single
from venire.reruns import Original
from venire.seats import in_bulk
from venire_serving.contract import Precision, Schema


class Options(TypedDict, total=False):
    protocol: str | Protocol | None
    context: Context  # documents: paths, texts, or texts by name
    schema: Schema | None  # of the answer
    seed: int | None
    watch: Watcher | None  # is given each event of the ledger
    budget: float | None  # in US dollars, for all the questions of this call, in place of the council's
    if_worthwhile: bool  # one seat answers a question that is not worth a council
    task_type: str | None  # these two are taken as given by `if_worthwhile`
    complexity: float | None


class Council:
    """Members that answer a question and judge each other blind, and a chair that gives the answer.

    With no `seats`, `chair` and `config`, the default local council sits. Models load at the first question.
    """

    def __init__(
        self,
        seats: Sequence[SeatLike] = (),
        chair: SeatLike | None = None,
        *,
        config: CouncilConfig | Path | str | None = None,
        precision: Precision | None = None,
        skeptic: str | None = None,
        strict: bool = False,
        lenses: Sequence[Lens] = (),
        rubric: Sequence[str] = (),
    ) -> None:
        council = config if isinstance(config, CouncilConfig) else CouncilConfig.load(config)
        members = assign(council.seats(listed(seats)) or council.members, listed(lenses), council.lens_dir)
        chairman = council.seats([chair])[0] if chair else council.chairman
        changes = {
            "members": tuple(seat.at(precision) for seat in members), "chairman": chairman and chairman.at(precision),
            "skeptic": skeptic or council.skeptic, "shield": "strict" if strict else council.shield,
            "reader": None if seats or chair else council.reader,  # it was chosen from other seats
            "rubric": tuple(listed(rubric)) or council.rubric,
        }  # fmt: skip
        self.config, self.protocol = council.model_copy(update=changes), configured(council)
        self.panel = Panel.of(self.config)
        self._turn = threading.Lock()  # open seats belong to one event loop, and each blocking call has its own

    async def aask(self, question: str, **options: Unpack[Options]) -> Deliberation:
        return (await self.aask_many([question], **options))[0]

    async def aask_many(self, questions: Iterable[str], **options: Unpack[Options]) -> list[Deliberation]:
        """One deliberation for each question, in order. Their calls are batched round by round."""
        if isinstance(questions, str | Mapping | Path):
            raise InputError("ask_many takes a list of questions; for one use ask, and for a file, ask_file.")
        hearing, shared = self.hearing(**options)
        matters = [shared.asking(question) for question in questions]
        return [run async for run in hearing.hear(matters)]

    async def aask_file(
        self, path: Path | str, output: Path | str | None = None, *, fresh: bool = False, **options: Unpack[Options]
    ) -> DocketSummary:
        """Deliberates on each row of a file, and writes its report. It resumes a run that was cut short."""
        hearing, shared = self.hearing(**options)
        inside = not any(juror.outside for juror in hearing.panel.everyone)
        with in_bulk():
            return await Docket(Path(path), Path(output) if output else None, shared, inside).run(hearing, fresh)

    async def arerun(self, ledger: Path | str, **options: Unpack[Options]) -> Deliberation:
        """Puts a recorded question to this council. What neither it nor the options set is as it was recorded."""
        original = Original.of(ledger)
        given: Any = original.options | {name: value for name, value in options.items() if value not in (None, ())}
        filled = original.fill(self.config)
        panel = self.panel if filled.members == self.config.members else Panel.of(filled)
        hearing, shared = self._hearing(replace(panel, rubric=filled.rubric), given)
        again = shared.asking(original.posed.payload["task"])._replace(rerun_of=original.posed)
        if original.posed.payload.get("local_only"):
            keep_inside(f"The deliberation {original.posed.session_id}", hearing.panel.everyone)
            again = again._replace(local_only=True)
        (run,) = [run async for run in hearing.hear([again])]
        return run

    async def ashould_convene(
        self, question: str, task_type: str | None = None, complexity: float | None = None
    ) -> Convening:
        """What `if_worthwhile` would decide, and why. Nothing is recorded."""
        triage, asked = Triage(task_type, complexity), matter(question).question
        reader, purse = triage.reader(self.panel), Purse(self.config.budget.max_usd)
        async with seated([reader.juror] if reader else [], purse):
            return await triage.decide(asked, Clerk(Ledger(), purse), reader)

    def ask(self, question: str, **options: Unpack[Options]) -> Deliberation:
        return self.ask_many([question], **options)[0]

    def ask_many(self, questions: Iterable[str], **options: Unpack[Options]) -> list[Deliberation]:
        return self._wait(self.aask_many(questions, **options))

    def ask_file(
        self, path: Path | str, output: Path | str | None = None, *, fresh: bool = False, **options: Unpack[Options]
    ) -> DocketSummary:
        return self._wait(self.aask_file(path, output, fresh=fresh, **options))

    def rerun(self, ledger: Path | str, **options: Unpack[Options]) -> Deliberation:
        return self._wait(self.arerun(ledger, **options))

    def should_convene(self, question: str, task_type: str | None = None, complexity: float | None = None) -> Convening:
        return self._wait(self.ashould_convene(question, task_type, complexity))

    def hearing(self, **options: Unpack[Options]) -> tuple[Hearing, Matter]:
        """Checks the options. Returns how questions will be heard, and what they all share."""
        return self._hearing(self.panel, options)

    def _wait(self, work: Coroutine[Any, Any, blocking.Result]) -> blocking.Result:
        with self._turn:
            return blocking.wait(work)

    def _hearing(self, panel: Panel, options: Options) -> tuple[Hearing, Matter]:
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            raise InputError(f"There is no option {unknown[0]!r}; {nearest(unknown[0], Options.__annotations__)}")
        protocol = choose(options.get("protocol") or self.protocol)
        if isinstance(protocol, Single) or (isinstance(protocol, Roundtable) and len(panel.students) == 1):
            protocol, panel = Single(), panel.alone()
        budget = options.get("budget")
        purse = Purse(self.config.budget.max_usd if budget is None else budget)
        hearing = Hearing(
            panel.sitting(protocol), protocol, options.get("seed"), options.get("watch"), purse, _triage(options)
        )
        return hearing, matter("?", options.get("context", ()), options.get("schema"))


def _triage(options: Options) -> Triage | None:
    triage = Triage(options.get("task_type"), options.get("complexity"))
    if not options.get("if_worthwhile") and triage != Triage():
        raise InputError("A task type and a complexity serve only if-worthwhile; ask for that too, or leave them out.")
    return triage if options.get("if_worthwhile") else None
