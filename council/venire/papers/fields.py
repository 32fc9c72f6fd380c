"""The kinds of field that papers are made of. Each states its grammar and its check side by side.

Sizes bind the grammar only: a seat with no grammar is not thrown out for a long sentence.
"""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints, WithJsonSchema

from venire_serving.contract import Schema

CUT = "(cut at its length limit)"
LONGEST_TEXT = 20_000  # characters

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TEXT)]
Note = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=LONGEST_TEXT), BeforeValidator(lambda v: v or "")
]


def sentences(most: int, tokens: int, openings: Sequence[str] = ()) -> WithJsonSchema:
    return WithJsonSchema({"type": "string", "x-sentences": most, "x-opens": list(openings), "x-tokens": tokens})


def asking_for(least: int, most: int) -> Any:
    """The length of a list, for the grammar."""
    return Field(json_schema_extra={"minItems": least, "maxItems": most})


def _fraction(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a number is needed")
    percent = re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", value) if isinstance(value, str) else None
    return float(percent[1]) / 100 if percent else value


Sentence = Annotated[Text, sentences(1, 80)]
Confidence = Annotated[float, Field(ge=0, le=1), BeforeValidator(_fraction)]
Listed = BeforeValidator(lambda given: [given] if isinstance(given, str) else given)


def one_of(values: Sequence[str | int], noun: str = "") -> Any:
    """One of these values. "claim 2", "2" and 2 are the same, if the noun is "claim"."""

    def key(value: object) -> str:
        return str(value).strip().casefold().removeprefix(noun).strip()

    known = {key(value): value for value in values}

    def check(value: object) -> str | int:
        if key(value) not in known:
            raise ValueError(f"{str(value)[:80]!r} is not one of {', '.join(map(str, values))}")
        return known[key(value)]

    kind = "integer" if all(isinstance(value, int) for value in values) else "string"
    return Annotated[Any, AfterValidator(check), WithJsonSchema({"type": kind, "enum": list(values)})]


def list_of(item: Any, *rules: Any) -> Any:
    return Annotated[list[item], Field(), *rules]


def none_or_some(item: Any, items: Schema, most: int) -> Any:
    """None is null to the grammar. A model that meant to open its list on a new line would be left with "[]"."""
    some = {"type": "array", "items": items, "minItems": 1, "maxItems": most}
    none = BeforeValidator(lambda given: [] if given is None else given)
    return list_of(item, none, WithJsonSchema({"anyOf": [some, {"type": "null"}]}))


def permutation(labels: Sequence[str], noun: str = "") -> Any:
    """A ranking: every label, once."""

    def check(ranking: list[str]) -> list[str]:
        if sorted(ranking) != sorted(labels):
            raise ValueError(f"a ranking names each of {', '.join(labels)} exactly once")
        return ranking

    exactly = {"minItems": len(labels), "maxItems": len(labels), "uniqueItems": True}
    return list_of(one_of(labels, noun), AfterValidator(check), Field(json_schema_extra=dict(exactly)))
