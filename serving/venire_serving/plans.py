"""Turns a read or a write into tokens that fit a model's context, or into the reason why they cannot."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from jinja2 import TemplateError

from venire_serving.chat import Chat
from venire_serving.contract import Absence, Message, Outcome, Read, Reading, Sampling, Write
from venire_serving.hub import first_line
from venire_serving.options import OptionTree

if TYPE_CHECKING:
    from venire_serving.vocabulary import Vocabulary

LONGEST_TOKEN = 128  # characters; a prompt that could not fit even so is not tokenised
Plan = TypeVar("Plan")


class ReadPlan(NamedTuple):
    prompt: list[int]
    options: OptionTree

    def probes(self) -> list[tuple[list[int], list[int]]]:
        """For each place where the options part: the tokens before it, and those whose probabilities are needed."""
        return [([*self.prompt, *path], wanted) for path, wanted in self.options.forks.items()]

    def outcome(self, found: Sequence[Sequence[float]]) -> Outcome:
        outcome = Reading.of(self.options.masses(dict(zip(self.options.forks, found, strict=True))))
        return outcome._replace(tokens_in=len(self.prompt)) if isinstance(outcome, Reading) else outcome


class WritePlan(NamedTuple):
    prompt: list[int]
    sampling: Sampling  # with the budgets that the context leaves
    grammar: str | None
    marker: list[int]  # with which the model ends its thinking; empty if it is not to think
    closing: list[int]  # the same, with the line breaks round it


def plan_read(read: Read, chat: Chat, context: int) -> ReadPlan | Absence:
    def plan() -> ReadPlan | Absence:
        prompt, options = chat.tokens(read.messages), chat.options(read)
        if not options.distinct:
            return Absence("invalid", "the model's tokenizer cannot tell the options apart")
        length = len(prompt) + max(map(len, options.forks))
        return _too_long(length, context) if length > context else ReadPlan(prompt, options)

    return _guarded(plan, read.messages, context)


def plan_write(write: Write, chat: Chat, vocabulary: "Vocabulary", context: int) -> WritePlan | Absence:
    """The reply is served first from what the context has left, and thinking from the rest."""
    from venire_serving.schema import SchemaError  # reads need no schema library

    def plan() -> WritePlan | Absence:
        asked = write.sampling
        thinking = chat.thinking(write.messages) if asked.thinking_tokens else None
        prompt, closing = thinking or (chat.tokens(write.messages), "")
        if (room := context - len(prompt) - len(chat.encode(closing))) <= bool(thinking):
            return _too_long(len(prompt), context)
        thoughts = min(asked.thinking_tokens, max(room - asked.max_tokens, room // 4, 1)) if thinking else 0
        sampling = asked._replace(max_tokens=min(asked.max_tokens, room - thoughts), thinking_tokens=thoughts)
        try:
            grammar = None if write.schema is None else vocabulary.grammar(write.schema, sampling.max_tokens)
        except SchemaError as error:
            return Absence("refused", f"in the schema, {error}")
        return WritePlan(prompt, sampling, grammar, chat.encode(closing.strip()), chat.encode(closing))

    return _guarded(plan, write.messages, context)


def _guarded(plan: Callable[[], Plan | Absence], messages: Sequence[Message], context: int) -> Plan | Absence:
    if (characters := sum(len(message["content"]) for message in messages)) > context * LONGEST_TOKEN:
        return Absence("too_long", f"the prompt has {characters} characters and the context holds {context} tokens")
    try:
        planned = plan()
    except (TemplateError, ValueError, TypeError) as error:
        return Absence("refused", f"the chat template refused the prompt: {first_line(error)}")
    return planned if getattr(planned, "prompt", True) else Absence("refused", "the prompt is empty")


def _too_long(length: int, context: int) -> Absence:
    return Absence("too_long", f"the prompt has {length} tokens and the context holds {context}")
