"""Keeps text from being taken for a model's control tokens."""

import re

ZERO_WIDTH_SPACE = "\u200b"

# For a model whose tokenizer is out of reach, and for templates that mark turns with ordinary text.
KNOWN_CONTROLS = re.compile(
    r"(?=<[|\uff5c][^<>\n]{1,64}>|<[\w]{1,32}\|>|</?(?:s|think|tool_call|tool_response)>|<(?:bos|eos)>|<</?SYS>>"
    r"|<(?:start|end)_of_\w{1,16}>|\[/?(?:INST|SYSTEM_PROMPT|THINK|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS)\])"
)


def defuse(text: str, controls: re.Pattern[str] = KNOWN_CONTROLS) -> str:
    """Puts a zero-width space after the first character of each match. Nothing is taken out."""
    cuts = [match.start() + 1 for match in controls.finditer(text)]
    return ZERO_WIDTH_SPACE.join(text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
