"""What a seat with no grammar is told about the form of its reply."""

import json

from venire.prompts.fences import plain
from venire_serving import schema
from venire_serving.contract import Message, Schema


def with_schema(messages: list[Message], wanted: Schema) -> list[Message]:
    *earlier, last = messages
    return [*earlier, Message(role=last["role"], content=f"{last['content']}\n\n{_demand(wanted)}")]


def again(messages: list[Message], reply: str, problem: str, wanted: Schema) -> list[Message]:
    request = f"That reply cannot be used: {plain(problem)}. Write it again. {_demand(wanted)}"
    return [*messages, Message(role="assistant", content=plain(reply)), Message(role="user", content=request)]


def _demand(wanted: Schema) -> str:
    shown = json.dumps(schema.portable(schema.reduce(wanted)), ensure_ascii=False)
    return f"Reply with one JSON object and nothing else. It must meet this JSON Schema:\n{plain(shown)}"
