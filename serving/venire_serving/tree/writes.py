"""One write on its way through the tree engine.

In each step it is a probe for its last token, and one for each draft. Its keys and values are in the
prefix cache like any prompt's, so a write that is evicted loses time and nothing else.
"""

from collections.abc import Callable

import numpy as np
import torch

from venire_serving.contract import Absence, Lane, Written
from venire_serving.plans import WritePlan
from venire_serving.text import Text
from venire_serving.tree.drafts import Drafter, Habits, Path
from venire_serving.tree.reads import failure
from venire_serving.tree.reply import Reply
from venire_serving.tree.runner import Past
from venire_serving.tree.scheduler import Probe
from venire_serving.vocabulary import Vocabulary


class PendingWrite:
    def __init__(
        self, plan: WritePlan, lane: Lane, vocabulary: Vocabulary, habits: Habits, grew: Callable[[str], None] | None
    ) -> None:
        self.reply, self.lane, self.past = Reply(plan, vocabulary), lane, Past()
        self.probes: dict[Path, Probe] = {}
        self.started, self.seconds = False, 0.0
        self._vocabulary, self._habits, self._drafter = vocabulary, habits, Drafter(self.reply, habits)
        self._text = Text(plan.sampling.stop, grew)
        self._failure: Absence | None = None
        self._tell()

    def computed(self) -> int:
        return sum(probe.computed for probe in self.probes.values())

    def ask(self, least_chance: float) -> list[Probe]:
        """The probes of its next step."""
        tokens = np.array(self.reply.tokens, np.int32)
        paths = self._drafter.draft(least_chance)
        self.probes = {path: Probe(np.concatenate([tokens, np.array(path, np.int32)]), [], self.lane) for path in paths}
        return list(self.probes.values())

    def advance(self) -> None:
        """Draws tokens for as long as each lands on a draft. It does nothing until its first probe is answered."""
        if not self.probes or not self.probes[()].found.done():
            return
        try:
            self._draw({path: probe.found.result() for path, probe in self.probes.items() if probe.found.done()})
        except (RuntimeError, MemoryError, FloatingPointError) as error:
            self._failure = failure(self.probes[()], error)
        self._drop_probes()
        self.started = True
        self._tell()

    def done(self) -> bool:
        return bool(self._failure or self.reply.ending)

    def outcome(self) -> Written:
        return self._failure or self.reply.writing(self._text.value, self.seconds)

    def cancel(self) -> None:
        self._failure = Absence("error", "cancelled")
        self._drop_probes()

    def _draw(self, logits: dict[Path, torch.Tensor]) -> None:
        reply, fed, path = self.reply, list(self.reply.tokens), Path()
        self._habits.learn(
            [self._drafter.context(one) for one in reversed(logits)], torch.stack([*logits.values()][::-1])
        )
        while path in logits and not reply.ending and reply.tokens[: len(fed)] == fed:
            token = reply.choose(logits[path])
            self._drafter.mark(path, token)
            reply.add(token)
            path = tuple(reply.tokens[len(fed) :])

    def _drop_probes(self) -> None:
        for probe in self.probes.values():
            probe.found.cancel()
        self.probes = {}

    def _tell(self) -> None:
        self._text.update(self._vocabulary.spell(self.reply.written), self.done())
        self.reply.ending = "stop" if self._text.stopped else self.reply.ending
