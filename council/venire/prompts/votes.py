"""The prompt of a vote.

What all rows share comes first, then the evidence, then what differs between the reads of one row
(lens and question). So each part is computed once.
"""

from collections.abc import Sequence

from venire.jury.questions import Form
from venire.prompts.fences import plain, quoted
from venire_serving.contract import Message, Read

LONG = 200  # characters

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


def reading_order(texts: Sequence[str]) -> Sequence[int]:
    """The columns' own order, but a text that dwarfs the rest goes first: it is the likeliest to be shared."""
    if len(texts) > 1:
        lengths = list(map(len, texts))
        longest = lengths.index(max(lengths))
        if longest and lengths[longest] >= max(LONG, 2 * (sum(lengths) - lengths[longest])):
            return [longest, *range(longest), *range(longest + 1, len(texts))]
    return range(len(texts))


class VotePrompt:
    def __init__(self, form: Form, columns: Sequence[str], instructions: str | None = None) -> None:
        self._form = form
        self._names = [_words(str(column)).capitalize() for column in columns]
        self._labels = ("A", "B") if form.compares else tuple(map(_words, form.options))
        rule, opening = _rule_and_opening(form, self._labels)
        self._head = (f"{plain(instructions.strip())}\n\n" if instructions else "") + f"{rule}\n\n"
        self._opening = Message(role="assistant", content=opening)

    def bodies(self, texts: Sequence[str]) -> list[str]:
        """One for each read of a vote: the prompt up to the end of the evidence."""
        shared, compared = texts[: len(self._names)], texts[len(self._names) :]
        body = self._head + "".join([f"{self._names[at]}: {quoted(shared[at])}\n" for at in reading_order(shared)])
        if not compared:
            return [body]
        return [
            f"{body}Option A: {quoted(compared[a])}\nOption B: {quoted(compared[b])}\n" for a, b in self._form.pairs
        ]

    def read(self, body: str, question: str, lens: str | None) -> Read:
        ending = plain(f"{lens.strip()}\n{question}" if lens else question)
        return Read([{"role": "user", "content": f"{body}\n{ending}"}, self._opening], self._labels)

    def neutral_bodies(self) -> list[list[str]]:
        """Three groups of bodies that favour no answer; the last has each option once as the evidence."""
        groups = (BLANKS, EVERYDAY, self._labels)
        return [[self.bodies([text] * len(self._names))[0] for text in group] for group in groups]


def _words(name: str) -> str:
    return plain(" ".join(name.replace("_", " ").split()))


def _rule_and_opening(form: Form, labels: tuple[str, ...]) -> tuple[str, str]:
    if form.compares:
        return "Answer the question with one of these options: Option A, Option B.", "Answer: Option"
    if form.kind == "score":
        return f"Answer the question with a whole number from {labels[0]} to {labels[-1]}.", "Answer:"
    # A fixed order, so that the verdict does not depend on how the user happened to list the options.
    listed = sorted(labels, key=str.casefold, reverse=len(labels) == 2)
    return f"Answer the question with one of these options: {', '.join(listed)}.", "Answer:"
