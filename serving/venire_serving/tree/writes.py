"""One write on its way through the tree engine.

In each step it is a probe for its last token, and one for each draft. Its keys and values are in the
prefix cache like any prompt's, so a write that is evicted loses time and nothing else.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from venire_kernels.device import Array
from venire_serving.contract import Absence, Lane, Written
from venire_serving.plans import WritePlan
from venire_serving.text import Text
from venire_serving.tree.cache import Trail
from venire_serving.tree.choosing import Choice, choose
from venire_serving.tree.drafts import FAVOURITES, Drafter, Habits, Path
from venire_serving.tree.reads import failure
from venire_serving.tree.reply import Reply
from venire_serving.tree.runner import Past
from venire_serving.tree.scheduler import Probe

if TYPE_CHECKING:
    from venire_serving.vocabulary import Vocabulary

FAULTS = (RuntimeError, MemoryError, FloatingPointError)


class PendingWrite:
    def __init__(
        self, plan: WritePlan, lane: Lane, vocabulary: "Vocabulary", habits: Habits, grew: Callable[[str], None] | None
    ) -> None:
        self.reply, self.lane, self.past = Reply(plan, vocabulary), lane, Past()
        self.probes: dict[Path, Probe] = {}
        self.started, self.seconds = False, 0.0
        self.vocabulary, self._habits, self._drafter = vocabulary, habits, Drafter(self.reply, habits)
        self._text = Text(plan.sampling.stop, grew)
        self._failure: Absence | None = None
        self._trail = Trail()
        self._tell()

    def computed(self) -> int:
        return sum(probe.computed for probe in self.probes.values())

    def ask(self, least_chance: float) -> list[Probe]:
        """The probes of its next step."""
        tokens = np.array(self.reply.tokens, np.int32)
        paths = self._drafter.draft(least_chance)
        self.probes = {
            path: Probe(np.concatenate([tokens, np.array(path, np.int32)]), [], self.lane, self._trail)
            for path in paths
        }
        return list(self.probes.values())

    def answers(self) -> dict[Path, Tensor]:
        """The logits after its last token and after each draft. It has none until its first probe is answered."""
        if not self.probes or not self.probes[()].found.done():
            return {}
        if error := self.probes[()].found.exception():
            self.fail(error)
        return {path: probe.found.result() for path, probe in self.probes.items() if probe.found.done()}

    def draw(self, rows: dict[Path, int], favourites: tuple[Array, Array], chosen: Callable[[int], Choice]) -> None:
        """Takes tokens for as long as each lands on a draft. `rows` numbers its answers among the whole step's."""
        reply, fed, path, thinking = self.reply, list(self.reply.tokens), Path(), self.reply.thinking
        backwards = [*rows.values()][::-1]
        self._habits.learn([*map(self._drafter.context, reversed(rows))], *(part[backwards] for part in favourites))
        while path in rows and not reply.ending and reply.thinking == thinking and reply.tokens[: len(fed)] == fed:
            reply.take(choice := chosen(rows[path]))
            self._drafter.mark(path, choice.token)
            path = tuple(reply.tokens[len(fed) :])
        self._end_step()

    def fail(self, error: BaseException) -> None:
        self._failure = failure(self.probes[()], error)
        self._end_step()

    def done(self) -> bool:
        return bool(self._failure or self.reply.ending)

    def outcome(self) -> Written:
        return self._failure or self.reply.writing(self._text.value, self.seconds)

    def cancel(self) -> None:
        self._failure = Absence("error", "cancelled")
        self._drop_probes()

    def _end_step(self) -> None:
        self._drop_probes()
        self.started = True
        self._tell()

    def _drop_probes(self) -> None:
        for probe in self.probes.values():
            probe.found.cancel()
        self.probes = {}

    def _tell(self) -> None:
        self._text.update(self.vocabulary.spell(self.reply.written), self.done())
        self.reply.ending = "stop" if self._text.stopped else self.reply.ending


def advance(writes: Sequence[PendingWrite], together: bool) -> None:
    """Draws for the writes that a step has answered: on a GPU all together, and on a CPU only the rows that are met."""
    answered = {write: answers for write in writes if (answers := write.answers())}
    if together and answered:
        with suppress(torch.OutOfMemoryError):  # raised before any reply has grown
            return _draw(answered, together=True)
    for write, answers in answered.items():
        try:
            _draw({write: answers}, together=False)
        except FAULTS as error:
            write.fail(error)


def _draw(answered: dict[PendingWrite, dict[Path, Tensor]], together: bool) -> None:
    """The masks are made before the first wait for the device, so while it works."""
    asked = [(write, path) for write, answers in answered.items() for path in answers]
    terms = [write.reply.terms(path) for write, path in asked] if together else []
    logits, vocabulary = torch.stack([answered[write][path] for write, path in asked]), asked[0][0].vocabulary
    scores, tokens = (part.cpu().numpy() for part in logits.topk(FAVOURITES))
    choices = choose(logits, tokens[:, 0].tolist(), terms, vocabulary) if together else []

    def chosen(row: int) -> Choice:
        if together:
            return choices[row]
        return choose(logits[row : row + 1], [int(tokens[row, 0])], [asked[row][0].reply.terms()], vocabulary)[0]

    numbers = count()
    for write, rows in [(write, {path: next(numbers) for path in answers}) for write, answers in answered.items()]:
        try:
            write.draw(rows, (tokens, scores), chosen)
        except FAULTS as error:
            write.fail(error)
