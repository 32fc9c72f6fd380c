"""`venire.Council`."""

import secrets
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from venire import blocking
from venire.config import CouncilConfig, SeatLike, listed
from venire.dispatch import seated
from venire.docket import Docket, DocketSummary
from venire.errors import InputError
from venire.ledger.deliberation import Deliberation
from venire.ledger.writing import Watcher
from venire.protocols import hearing
from venire.protocols.matters import Context, matter
from venire.protocols.panel import Panel
from venire.seats import in_bulk
from venire_serving.contract import Precision, Schema


class Council:
    """Members that answer a question, criticise each other blind and revise, and a chair that gives the answer.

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

    async def aask(
        self, question: str, *, context: Context = (), schema: Schema | None = None, seed: int | None = None,
        watch: Watcher | None = None,
    ) -> Deliberation:  # fmt: skip
        """`context` holds documents: paths, texts, or texts by name. `watch` is given each event of the ledger."""
        return (await self.aask_many([question], context=context, schema=schema, seed=seed, watch=watch))[0]

    async def aask_many(
        self, questions: Iterable[str], *, context: Context = (), schema: Schema | None = None,
        seed: int | None = None, watch: Watcher | None = None,
    ) -> list[Deliberation]:  # fmt: skip
        """One deliberation for each question, in order. Their calls are batched round by round."""
        if isinstance(questions, str | Mapping | Path):
            raise InputError("ask_many takes a list of questions; for one use ask, and for a file, ask_file.")
        shared = matter("?", context, schema)
        matters = [shared._replace(question=matter(question).question) for question in questions]
        async with seated(self.panel.everyone if matters else []):
            return [run async for run in hearing.hear(self.panel, matters, _seed(seed), watch)]

    async def aask_file(
        self, path: Path | str, output: Path | str | None = None, *, context: Context = (),
        schema: Schema | None = None, seed: int | None = None, watch: Watcher | None = None, fresh: bool = False,
    ) -> DocketSummary:  # fmt: skip
        """Deliberates on each row of a file, and writes its report. It resumes a run that was cut short."""
        docket = Docket(Path(path), Path(output) if output else None, matter("?", context, schema))
        with in_bulk():
            return await docket.run(self.panel, seed, _seed(seed), watch, fresh)

    def ask(
        self, question: str, *, context: Context = (), schema: Schema | None = None, seed: int | None = None,
        watch: Watcher | None = None,
    ) -> Deliberation:  # fmt: skip
        return self.ask_many([question], context=context, schema=schema, seed=seed, watch=watch)[0]

    def ask_many(
        self, questions: Iterable[str], *, context: Context = (), schema: Schema | None = None,
        seed: int | None = None, watch: Watcher | None = None,
    ) -> list[Deliberation]:  # fmt: skip
        with self._turn:
            return blocking.wait(self.aask_many(questions, context=context, schema=schema, seed=seed, watch=watch))

    def ask_file(
        self, path: Path | str, output: Path | str | None = None, *, context: Context = (),
        schema: Schema | None = None, seed: int | None = None, watch: Watcher | None = None, fresh: bool = False,
    ) -> DocketSummary:  # fmt: skip
        with self._turn:
            work = self.aask_file(path, output, context=context, schema=schema, seed=seed, watch=watch, fresh=fresh)
            return blocking.wait(work)


def _seed(given: int | None) -> int:
    return secrets.randbits(63) if given is None else given
