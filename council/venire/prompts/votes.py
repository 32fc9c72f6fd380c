"""The prompt of a vote.

What all rows share comes first, then the evidence, then what differs between the reads of one row
(lens and question). So each part is computed once.
"""

import re
from collections.abc import Sequence

from venire.jury.questions import Form
from venire.prompts.fences import plain, quoted
from venire_serving.contract import Message, Read

LONG = 200  # characters
ASK_REASON = (
    "First reply as JSON. In quote, copy the one sentence above that matters most to the question. "
    "In reason, say in one sentence what it shows."
)

# Stand-ins for evidence. What a seat answers on these is its lean, not its judgement.
BLANKS = ("N/A", "", "...", "Something.")
EVERYDAY = (
    "Here is a short note.",
    "can you help me with this",
    "It happened last week.",
    "what do you think",
    "The river rises every spring.",
    "how tall is a giraffe",
    "She plays the violin on Sundays.",
    "remind me to water the plants",
)


def _reading_order(texts: Sequence[str]) -> Sequence[int]:
    """The columns' own order, but a text that dwarfs the rest goes first: it is the likeliest to be shared."""
    first = dwarfing(texts) if len(texts) > 1 else None
    return [first, *range(first), *range(first + 1, len(texts))] if first else range(len(texts))


def dwarfing(texts: Sequence[str]) -> int | None:
    lengths = list(map(len, texts))
    longest = lengths.index(max(lengths))
    return longest if lengths[longest] >= max(LONG, 2 * (sum(lengths) - lengths[longest])) else None


class VotePrompt:
    def __init__(self, form: Form, columns: Sequence[str], instructions: str | None = None) -> None:
        self._form = form
        self._names = [_words(str(column)).capitalize() for column in columns]
        self._labels = ("A", "B") if form.compares else tuple(map(_words, form.options))
        self.head = (f"{plain(instructions.strip())}\n\n" if instructions else "") + f"{self._rule()}\n\n"
        answers = {"yes", "no"} <= set(map(str.casefold, self._labels))
        self._categories = form.kind == "options" and len(self._labels) > 2 and not answers
        parts = _parts(self._labels)
        self.replies = (*self._labels, *parts)
        self.owners = [*range(len(self._labels)), *parts.values()]  # for each reply, the option that it stands for

    def in_order(self, texts: Sequence[str]) -> Sequence[str]:
        """A row's texts as its first prompt shows them."""
        if len(self._names) < 2 or not texts:
            return texts
        return [*(texts[at] for at in _reading_order(texts[: len(self._names)])), *texts[len(self._names) :]]

    def bodies(self, texts: Sequence[str]) -> list[str]:
        """One for each read of a vote: the prompt up to the end of the evidence."""
        if len(texts) == 1:
            return [f"{self.head}{self._names[0]}: {quoted(texts[0])}"]
        shared, compared = texts[: len(self._names)], list(map(quoted, texts[len(self._names) :]))
        body = self.head + "\n".join([f"{self._names[at]}: {quoted(shared[at])}" for at in _reading_order(shared)])
        if not compared:
            return [body]
        body += "\n" if shared else ""
        return [f"{body}Option A: {compared[a]}\nOption B: {compared[b]}" for a, b in self._form.pairs]

    def quotable(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        """For each of those bodies, the texts to quote from. A claim beside a document is no evidence for itself."""
        shared, compared = texts[: len(self._names)], texts[len(self._names) :]
        if compared:
            return [(*shared, compared[a], compared[b]) for a, b in self._form.pairs]
        return [tuple(shared) if (document := dwarfing(shared)) is None else (shared[document],)]

    def read(self, body: str, question: str, lens: str | None) -> Read:
        request = f"{body}\n\n{plain(lens.strip())}" if lens else body
        if self._categories:
            # Asked for an "answer" here, small models reply to the text, or name the first option.
            opening = f"Question: {plain(question)}\nCategory:"
        else:
            request, opening = f"{request}\n\n{plain(question)}", "Answer: Option" if self._form.compares else "Answer:"
        return Read([{"role": "user", "content": request}, {"role": "assistant", "content": opening}], self.replies)

    def for_reason(self, body: str, question: str, lens: str | None) -> list[Message]:
        parts = [body, plain(lens.strip()) if lens else "", plain(question), ASK_REASON]
        return [{"role": "user", "content": "\n\n".join(filter(None, parts))}]

    def after_reason(self, read: Read, quote: str, reason: str) -> Read:
        """The seat's reply now opens with its reason, on one line, so that it cannot answer for itself."""
        opening = f"The text says {quoted(quote)} {' '.join(plain(reason).split())}\n{read.opening}"
        return Read([*read.messages[:-1], {"role": "assistant", "content": opening}], read.options)

    def neutral_evidence(self) -> list[list[list[str]]]:
        """Three groups of rows that favour no answer; the last has each option once as the evidence."""
        return [[[text] * len(self._names) for text in group] for group in (BLANKS, EVERYDAY, self._labels)]

    def _rule(self) -> str:
        if self._form.kind == "score":
            return f"Answer the question with a whole number from {self._labels[0]} to {self._labels[-1]}."
        # A fixed order, so that the verdict does not depend on how the user happened to list the options.
        listed = sorted(self._labels, key=str.casefold, reverse=len(self._labels) == 2)
        names = "Option A, Option B" if self._form.compares else ", ".join(listed)
        return f"Answer the question with one of these options: {names}."


def _words(name: str) -> str:
    return plain(" ".join(name.replace("_", " ").split()))


def _parts(labels: Sequence[str]) -> dict[str, int]:
    """A model that replies "refunds" means "billing and refunds", unless another option has that word."""
    found = [(part, at) for at, label in enumerate(labels) for part in re.split(" (?:and|or|&) ", label)[1:]]
    return {part: at for part, at in found if " ".join(labels).casefold().count(part.casefold()) == 1}
