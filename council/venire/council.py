"""`venire.Council`."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypedDict, Unpack

from venire import blocking
from venire.config import CouncilConfig, SeatLike, listed
from venire.dispatch import seated
from venire.docket import Docket, DocketSummary
from venire.errors import InputError
from venire.ledger.deliberation import Deliberation
from venire.ledger.writing import Watcher
from venire.protocols.catalogue import choose
from venire.protocols.hearing import Hearing
from venire.protocols.matters import Context, Matter, matter
from venire.protocols.panel import Panel
from venire.protocols.protocol import Protocol
from venire.seats import in_bulk
from venire_serving.contract import Precision, Schema


class Options(TypedDict, total=False):
    protocol: str | Protocol | None
    context: Context  # documents: paths, texts, or texts by name
    schema: Schema | None  # of the answer
    seed: int | None
    watch: Watcher | None  # is given each event of the ledger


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
    ) -> None:
        council = config if isinstance(config, CouncilConfig) else CouncilConfig.load(config)
        changes = {"skeptic": skeptic or council.skeptic, "shield": "strict" if strict else council.shield}
        changes |= {"reader": None} if seats or chair else {}  # it was chosen from other seats
        members = council.seats(listed(seats)) or council.members
        chairs = council.seats([chair] if chair else []) or filter(None, [council.chairman])
        self.panel = Panel.of(
            council.model_copy(update=changes),
            [seat.at(precision) for seat in members],
            next((seat.at(precision) for seat in chairs), None),
        )
        self._turn = threading.Lock()  # open seats belong to one event loop, and each blocking call has its own

    async def aask(self, question: str, **options: Unpack[Options]) -> Deliberation:
        return (await self.aask_many([question], **options))[0]

    async def aask_many(self, questions: Iterable[str], **options: Unpack[Options]) -> list[Deliberation]:
        """One deliberation for each question, in order. Their calls are batched round by round."""
        if isinstance(questions, str | Mapping | Path):
            raise InputError("ask_many takes a list of questions; for one use ask, and for a file, ask_file.")
        hearing, shared = self.hearing(**options)
        matters = [shared.asking(question) for question in questions]
        async with seated(hearing.panel.everyone if matters else []):
            return [run async for run in hearing.hear(matters)]

    async def aask_file(
        self, path: Path | str, output: Path | str | None = None, *, fresh: bool = False, **options: Unpack[Options]
    ) -> DocketSummary:
        """Deliberates on each row of a file, and writes its report. It resumes a run that was cut short."""
        hearing, shared = self.hearing(**options)
        with in_bulk():
            return await Docket(Path(path), Path(output) if output else None, shared).run(hearing, fresh)

    def ask(self, question: str, **options: Unpack[Options]) -> Deliberation:
        return self.ask_many([question], **options)[0]

    def ask_many(self, questions: Iterable[str], **options: Unpack[Options]) -> list[Deliberation]:
        with self._turn:
            return blocking.wait(self.aask_many(questions, **options))

    def ask_file(
        self, path: Path | str, output: Path | str | None = None, *, fresh: bool = False, **options: Unpack[Options]
    ) -> DocketSummary:
        with self._turn:
            return blocking.wait(self.aask_file(path, output, fresh=fresh, **options))

    def hearing(
        self, *, protocol: str | Protocol | None = None, context: Context = (), schema: Schema | None = None,
        seed: int | None = None, watch: Watcher | None = None,
    ) -> tuple[Hearing, Matter]:  # fmt: skip
        """Checks the options. Returns how questions will be heard, and what they all share."""
        chosen = choose(protocol)
        return Hearing(self.panel.sitting(chosen), chosen, seed, watch), matter("?", context, schema)
