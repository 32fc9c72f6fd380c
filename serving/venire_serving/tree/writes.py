"""One write on its way through the tree engine.

In each step it is a probe for its last token, and one for each draft. Its keys and values are in the
prefix cache like any prompt's, so a write that is evicted loses time and nothing else.
"""

import codecs
from collections.abc import Callable

import numpy as np
import torch

from venire_serving.chat import Chat
from venire_serving.contract import Absence, Write, Written
from venire_serving.schema import SchemaError
from venire_serving.tree.drafts import Drafter, Habits, Path
from venire_serving.tree.reads import failure, too_long
from venire_serving.tree.reply import Reply
from venire_serving.tree.runner import Past
from venire_serving.tree.scheduler import Probe
from venire_serving.vocabulary import Vocabulary


class PendingWrite:
    def __init__(
        self, reply: Reply, vocabulary: Vocabulary, habits: Habits, grew: Callable[[str], None] | None
    ) -> None:
        self.reply, self.past, self.seconds = reply, Past(), 0.0
        self.probes: dict[Path, Probe] = {}
        self.started = False
        self._vocabulary, self._habits, self._drafter = vocabulary, habits, Drafter(reply, habits)
        self._grew, self._told, self._decoder = grew, 0, codecs.getincrementaldecoder("utf-8")("replace")
        self._failure: Absence | None = None
        reply.begin()
        self._tell()

    def ask(self, least_chance: float) -> list[Probe]:
        """The probes of its next step."""
        tokens = np.array(self.reply.tokens, np.int32)
        paths = self._drafter.draft(least_chance)
        self.probes = {path: Probe(np.concatenate([tokens, np.array(path, np.int32)]), []) for path in paths}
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
        return self._failure or self.reply.writing(self.seconds)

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
        if self._grew:
            whole = self._vocabulary.spell(self.reply.written)
            text, self._told = self._decoder.decode(whole[self._told :], self.done()), len(whole)
            if text:
                self._grew(text)


def begin(write: Write, chat: Chat, vocabulary: Vocabulary, context: int) -> Reply | Absence:
    """The reply is served first from what the context has left, and thinking from the rest."""
    sampling = write.sampling
    thinking = chat.thinking(write.messages) if sampling.thinking_tokens else None
    prompt, closing = thinking or (chat.tokens(write.messages), "")
    if (room := context - len(prompt) - len(chat.encode(closing))) <= 0:
        return too_long(len(prompt), context)
    thoughts = max(min(sampling.thinking_tokens, max(room - sampling.max_tokens, room // 4)), 1) if thinking else 0
    sampling = sampling._replace(max_tokens=min(sampling.max_tokens, room - thoughts), thinking_tokens=thoughts)
    try:
        matcher = None if write.schema is None else vocabulary.matcher(write.schema, sampling.max_tokens)
    except SchemaError as error:
        return Absence("refused", f"in the schema, {error}")
    reply = Reply(prompt, sampling, vocabulary, matcher)
    if thinking:
        reply.think(chat.encode(closing.strip()), chat.encode(closing))
    return reply
