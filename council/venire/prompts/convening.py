"""Asks what kind of request a question is, and how much hangs on it."""

from typing import NamedTuple

from venire.prompts.fences import quoted
from venire_serving.contract import Message, Read


class Signal(NamedTuple):
    request: str
    opening: str
    options: tuple[str, ...]  # the first speaks for a council
    controls: tuple[tuple[str, str], ...]  # a question that should read low, and one that should read high

    def read(self, question: str) -> Read:
        asked = Message(role="user", content=f"Request: {quoted(question)}\n\n{self.request}")
        return Read([asked, Message(role="assistant", content=self.opening)], self.options)


HEAVY = (
    "Our factory is losing money. Do we close it, or borrow to modernise it?",
    "Should the council sell the town's water company to pay off its debts?",
    "A rival has offered to buy us. Should we sell, or stay independent?",
)
CHECKABLE = (
    "Work out how much money our factory lost last year from these accounts.",
    "Explain how a town's water is cleaned.",
    "Translate our rival's letter into French.",
)
LIGHT = (
    "Our kitchen is out of biscuits. Do we get plain ones, or chocolate?",
    "Should I wear the grey socks today?",
    "A friend has sent me a joke. Should I reply now, or after lunch?",
)
JUDGEMENT = Signal(
    "Does the writer ask for help to make a decision? Say yes or no.", "Answer:", ("yes", "no"),
    tuple(zip(CHECKABLE, HEAVY, strict=True)),
)  # fmt: skip
WEIGHT = Signal(
    "Is this a major decision with serious consequences? Say yes or no.", "Answer:", ("yes", "no"),
    tuple(zip(LIGHT, HEAVY, strict=True)),
)  # fmt: skip
