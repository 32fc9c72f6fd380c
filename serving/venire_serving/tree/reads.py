"""One read on its way through the tree engine: a probe for each place where its options part."""

import numpy as np

from venire_serving.chat import Chat
from venire_serving.contract import Absence, Outcome, Read, Reading
from venire_serving.hub import first_line
from venire_serving.options import OptionTree
from venire_serving.tree.scheduler import Probe


class PendingRead:
    def __init__(self, prompt: list[int], options: OptionTree) -> None:
        self._options, self._length = options, len(prompt)
        self.probes = [Probe(np.array([*prompt, *path], np.int32), wanted) for path, wanted in options.forks.items()]

    def done(self) -> bool:
        return all(probe.found.done() for probe in self.probes)

    def outcome(self) -> Outcome:
        for probe in self.probes:
            if error := probe.found.exception():
                return failure(probe, error)
        found = {path: probe.found.result() for path, probe in zip(self._options.forks, self.probes, strict=True)}
        outcome = Reading.of(self._options.masses(found))
        return outcome._replace(tokens_in=self._length) if isinstance(outcome, Reading) else outcome

    def cancel(self) -> None:
        for probe in self.probes:
            probe.found.cancel()


def plan(read: Read, chat: Chat, context: int) -> PendingRead | Absence:
    prompt, options = chat.tokens(read.messages), chat.options(read)
    if not options.distinct:
        return Absence("invalid", "the model's tokenizer cannot tell the options apart")
    if (length := len(prompt) + max(map(len, options.forks))) > context:
        return too_long(length, context)
    return PendingRead(prompt, options)


def too_long(length: int, context: int) -> Absence:
    return Absence("too_long", f"the prompt has {length} tokens and the context holds {context}")


def failure(probe: Probe, error: BaseException) -> Absence:
    return Absence("error", f"a prompt of {len(probe.tokens)} tokens failed: {first_line(error)}")
