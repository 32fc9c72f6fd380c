"""Shows users' text to a model so that it cannot pass for the prompt's own frame."""

import re

from venire_serving.markup import defuse

_QUOTES = re.compile('"+')


def plain(text: str) -> str:
    return defuse(text) if "<" in text or "[" in text else text


def quoted(text: str) -> str:
    """The text, between more quotation marks than it has in a row, so that it cannot close them."""
    text = plain(text)
    if '"' not in text:
        return f'"{text}"'
    fence = '"' * max(3, 1 + max(map(len, _QUOTES.findall(text))))
    return f"{fence}\n{text}\n{fence}"


def fenced(text: str, marker: str) -> str:
    """The text, between two lines that hold a marker which its author could not know."""
    return f"[start {marker}]\n{text}\n[end {marker}]"
