"""Holds deliberations once: each that is finished is found again, by another arm or by a later run."""

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

from venire import home, storage
from venire.budget import dollars
from venire.errors import BudgetError, InputError
from venire.ledger.deliberation import Deliberation
from venire.ledger.events import digest
from venire.ledger.replay import replay
from venire.protocols.hearing import Hearing
from venire.protocols.matters import Matter
from venire_serving.contract import PASSING

FORMAT = 1
AT_ONCE = 12  # and so the most that a kill can lose


class Trials:
    def __init__(self, fresh: bool) -> None:
        self._fresh = fresh
        self._made: set[Path] = set()
        self.reused: set[str] = set()  # the ids of deliberations from earlier runs

    async def hold(self, hearing: Hearing, matters: Sequence[Matter]) -> AsyncIterator[Deliberation]:
        """One deliberation for each matter, in order. The seats must be open."""
        for start in range(0, len(matters), AT_ONCE):
            notes = [(_note(hearing, one), one) for one in matters[start : start + AT_ONCE]]
            runs = {note: run for note, _ in notes if (run := self._finished(note))}
            todo = {note: one for note, one in notes if note not in runs}
            runs |= await self._hear(hearing, todo)
            for note, _ in notes:
                yield runs[note]

    async def _hear(self, hearing: Hearing, todo: dict[Path, Matter]) -> dict[Path, Deliberation]:
        runs = {}
        try:
            async with aclosing(hearing.hear(todo.values())) as heard:
                for note in todo:
                    runs[note] = await anext(heard)
                    self._remember(note, runs[note])
        except BudgetError as error:
            if not (spent := hearing.purse.spent):
                raise
            raise BudgetError(
                f"The budget ran out at {dollars(spent)}; what is finished is kept, and the same command goes on."
            ) from error
        return runs

    def _finished(self, note: Path) -> Deliberation | None:
        with suppress(OSError, ValueError, InputError):  # it was never held, or its record is gone
            run = replay(home.folder("ledgers") / f"{note.read_text()}.jsonl")
            if note in self._made:
                return run
            if not self._fresh and stands(run):
                self.reused.add(run.id)
                return run
        return None

    def _remember(self, note: Path, run: Deliberation) -> None:
        with storage.saving(note):
            note.write_text(run.id)
        self._made.add(note)


def stands(run: Deliberation) -> bool:
    """One with no answer stands too, if the seats alone are to blame: asking until there is one would flatter them."""
    lasting = bool(run.absences) and not any(one.reason in PASSING for one in run.absences)
    return not run.mendable or (run.complete and lasting)


@cache
def _version() -> str:
    return version("venire")


def _note(hearing: Hearing, matter: Matter) -> Path:
    return home.folder("jobs") / f"{digest(repr((_version(), hearing.identity, matter)))[:32]}.trial.v{FORMAT}"
