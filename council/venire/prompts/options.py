"""A read as a request, for a model whose reply cannot be started for it."""

import json

from venire_serving.contract import Message, Read, Schema


def request(read: Read, as_json: bool) -> list[Message]:
    *earlier, last = read.messages[: -1 if read.opening else None]
    blank = f"\n\n{read.opening} ____\n\nFill in that blank. " if read.opening else "\n\n"
    reply = 'Reply as JSON, with exactly one of these in "answer"' if as_json else "Reply with just one of these words"
    options = ", ".join(json.dumps(option, ensure_ascii=False) for option in _in_order(read))
    bare = "" if as_json else " Add no quotation marks and no explanation."
    return [*earlier, Message(role=last["role"], content=f"{last['content']}{blank}{reply}: {options}.{bare}")]


def answer(read: Read) -> Schema:
    return {"type": "object", "properties": {"answer": {"enum": _in_order(read)}}, "required": ["answer"]}


def _in_order(read: Read) -> list[str]:
    """Not as the user happened to list them."""
    return sorted(read.options, key=lambda option: (option.isdecimal() and len(option), option.casefold()))
