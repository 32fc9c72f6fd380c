"""A reply's bytes as text: in whole characters, and ended at the first stop string."""

import codecs
from collections.abc import Callable, Sequence


class Text:
    def __init__(self, stops: Sequence[str], grew: Callable[[str], None] | None) -> None:
        self.value, self.stopped = "", False
        self._stops, self._grew = stops, grew
        self._held = max(map(len, stops), default=1) - 1  # this much of the end could be the start of a stop string
        self._decoder, self._bytes, self._told = codecs.getincrementaldecoder("utf-8")("replace"), 0, 0

    def update(self, whole: bytes, last: bool) -> None:
        """Takes all the reply's bytes so far."""
        if self.stopped:
            return
        self.value += self._decoder.decode(whole[self._bytes :], last)
        self._bytes = len(whole)
        if found := [at for stop in self._stops if (at := self.value.find(stop, self._told)) >= 0]:
            self.value, self.stopped = self.value[: min(found)], True
        end = len(self.value) if last or self.stopped else max(self._told, len(self.value) - self._held)
        if self._grew and end > self._told:
            self._grew(self.value[self._told : end])
        self._told = end
