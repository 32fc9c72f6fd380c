"""Asks what kind of request a question is, and how much hangs on it."""

from typing import NamedTuple

from venire.prompts.fences import quoted
from venire_serving.contract import Message, Read


class Probe(NamedTuple):
    request: str
    opening: str
    options: tuple[str, ...]  # the first speaks for a council

    def read(self, question: str) -> Read:
        asked = Message(role="user", content=f"Request: {quoted(question)}\n\n{self.request}")
        return Read([asked, Message(role="assistant", content=self.opening)], self.options)


class Signal(NamedTuple):
    probes: tuple[Probe, ...]  # their log-odds are averaged
    low: tuple[str, ...]  # control questions, each of which should read lower than its partner
    high: tuple[str, ...]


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
DECISION = Probe("Does the writer ask for help to make a decision? Say yes or no.", "Answer:", ("yes", "no"))
WANT = Probe(
    "What does the writer want: a decision, an explanation, a fact, or a task done?", "The writer wants",
    ("a decision", "an explanation", "a fact", "a task"),
)  # fmt: skip
STAKES = Probe("Is this matter trivial or serious?", "This matter is", ("serious", "trivial"))
JUDGEMENT, WEIGHT = Signal((DECISION, WANT), CHECKABLE, HEAVY), Signal((STAKES,), LIGHT, HEAVY)
