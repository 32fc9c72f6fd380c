"""What a juror writes before its vote is read: a quote from the evidence, and a reason."""

import re
from collections.abc import Sequence
from textwrap import wrap
from typing import Annotated, Any

from pydantic import WithJsonSchema, create_model

from venire.papers.fields import Sentence, Text
from venire.papers.parsing import Paper
from venire_serving.markup import ZERO_WIDTH_SPACE
from venire_serving.schema import MOST_VALUES

LONGEST_PASSAGE = 240  # characters
_BREAKS = re.compile(r"(?<=[.!?])\s+|(?<=[\u3002\uff01\uff1f])|\n")


class Reason(Paper):
    quote: Sentence
    reason: Sentence


def reason(evidence: Sequence[str]) -> type[Reason]:
    """Under a grammar, the quote can only be one of the evidence's own sentences."""
    if not 0 < len(passages := _passages(evidence)) <= MOST_VALUES:
        return Reason
    quote: Any = Annotated[Text, WithJsonSchema({"type": "string", "enum": passages})]
    return create_model("Reason", __base__=Reason, quote=quote)


def is_quote(quote: str, evidence: Sequence[str]) -> bool:
    """Case, spacing, the shape of quotation marks and what surrounds the quote are forgiven, and no word is."""
    inner = _folded(quote).strip("\"' .\u2026")
    bounded = re.compile(rf"(?<![a-z0-9]){re.escape(inner)}(?![a-z0-9])")
    return bool(inner and any(bounded.search(_folded(text)) for text in evidence)) or quote in _passages(evidence)


def _passages(evidence: Sequence[str]) -> list[str]:
    """There are none for more text than a grammar can list."""
    if sum(map(len, evidence)) > MOST_VALUES * LONGEST_PASSAGE:
        return []
    sentences = (sentence for text in evidence for sentence in _BREAKS.split(text))
    return list(dict.fromkeys(filter(None, (piece.strip() for sentence in sentences for piece in _pieces(sentence)))))


def _pieces(sentence: str) -> list[str]:
    return (
        [sentence] if len(sentence) <= LONGEST_PASSAGE and sentence.isprintable() else wrap(sentence, LONGEST_PASSAGE)
    )


def _folded(text: str) -> str:
    straight = text.translate({0x2018: "'", 0x2019: "'", 0x201C: '"', 0x201D: '"', ord(ZERO_WIDTH_SPACE): None})
    return " ".join(straight.casefold().split())
