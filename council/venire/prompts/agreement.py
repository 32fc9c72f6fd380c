"""Asks whether two answers agree."""

from venire.prompts.fences import plain, quoted
from venire_serving.contract import Message, Read

# A question, an answer, that answer in other words, and its opposite.
CONTROLS = (
    ("Should the town close its old pool?", "I think the town should close the pool.",
     "I think it is time to shut the pool down.", "I think the town should keep the pool open."),
    ("Do we accept the offer?", "I think we should not accept the offer.",
     "I think we should turn it down.", "I think we should accept the offer."),
    ("Which way should we travel?", "I think we should go by train.",
     "I think the train is the best way.", "I think we should go by car."),
)  # fmt: skip


def read(question: str, first: str, second: str) -> Read:
    request = (
        f"Question: {plain(question)}\n\nFirst answer: {quoted(first)}\nSecond answer: {quoted(second)}\n\n"
        "Do the two answers agree with each other? Say yes or no."
    )
    return Read([Message(role="user", content=request), Message(role="assistant", content="Answer:")], ("yes", "no"))
