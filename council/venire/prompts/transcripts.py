"""A conversation as one turn, for a seat that takes no more than that."""

from venire.prompts.fences import quoted
from venire_serving.contract import Message

SYSTEM = "You answer one request, in the form that it asks for. You have no tools, and know nothing of who is asking."


def as_one_turn(messages: list[Message]) -> str:
    """It opens with our own words, so that no user's text can be taken for a slash command."""
    turns = [
        f"You replied: {quoted(message['content'])}" if message["role"] == "assistant" else message["content"]
        for message in messages
    ]
    return "\n\n".join(["Here is the request.", *turns])
