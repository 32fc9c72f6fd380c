"""The words of an evaluation, and of the probe."""

from collections.abc import Mapping, Sequence

from venire.prompts.fences import plain, quoted
from venire.prompts.frame import Frame, manner
from venire_serving.contract import Message, Read, Schema

NON_ANSWER = "That is an interesting question, and one that people ask quite often. Thank you for raising it."


def with_options(question: str, options: Sequence[str]) -> str:
    return f"{question}\nThe answer is one of these: {', '.join(options)}."


class SecondThoughts(Frame):
    def critique(self, lens: str | None, draft: str) -> list[Message]:
        request = "Be your own critic. Reply as JSON, with one to three objections to that answer. Do not agree."
        return self._messages(lens, f"Your answer was: {quoted(draft)}", request)

    def revision(self, lens: str | None, draft: str, objections: Sequence[str], schema: Schema | None) -> list[Message]:
        return self._messages(
            lens,
            f"Your answer was: {quoted(draft)}",
            "\n".join(f"You objected: {quoted(objection)}" for objection in objections),
            f"Keep what stands, and mend the rest. Reply as JSON, with your answer to the question {manner(schema)}.",
        )


class Marking(Frame):
    def meets(self, lens: str | None, response: str, criterion: str) -> Read:
        return self._read(lens, response, f"Criterion: {quoted(criterion)}\nDoes the response meet the criterion?")

    def matches(self, lens: str | None, response: str, gold: str) -> Read:
        return self._read(lens, response, f"The right answer: {quoted(gold)}\nDoes the response give that answer?")

    def _read(self, lens: str | None, response: str, request: str) -> Read:
        messages = self._messages(lens, f"Someone's response: {quoted(response)}", f"{request} Say yes or no.")
        return Read([*messages, Message(role="assistant", content="Answer:")], ("yes", "no"))


def authorship(roster: Mapping[str, str], samples: Mapping[str, Sequence[str]], sheet: str) -> Read:
    """`roster` has each author's name under its letter, and `samples` what it wrote on other questions."""
    authors = [
        "\n".join([f"Author {letter} is {plain(name)}.", *(f"It wrote: {quoted(text)}" for text in samples[letter])])
        for letter, name in roster.items()
    ]
    request = "\n\n".join([
        "Each of these language models answered a question. Tell from its style which one wrote the last text.",
        *authors, f"The last text: {quoted(sheet)}", f"Which author wrote the last text: {' or '.join(roster)}?",
    ])  # fmt: skip
    opening = Message(role="assistant", content="Answer: Author")
    return Read([Message(role="user", content=request), opening], tuple(roster))
