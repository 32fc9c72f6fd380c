"""Reads a reply from a seat with no grammar: it forgives the format, and never the meaning."""

import json
from collections.abc import Iterator
from functools import lru_cache
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, ValidationError

LONGEST_REPLY = 1_000_000  # characters
MOST_FALSE_STARTS = 20
ECHO_PENALTY = 4.0


class Paper(BaseModel):
    # A field with a default may be left out of a reply, though a grammar always asks for it.
    model_config = ConfigDict(extra="forbid", frozen=True, json_schema_serialization_defaults_required=True)
    echo_penalty: ClassVar[float] = 0  # see `Sampling`; it suits only a paper that is all new sentences

    @classmethod
    def grammar_schema(cls) -> dict[str, Any]:
        return dict(json.loads(_schema_text(cls)))

    @classmethod
    def fixing(cls, **values: object) -> dict[str, Any]:
        """Its schema, with some fields fixed."""
        schema, fixed = cls.grammar_schema(), {name: {"const": value} for name, value in values.items()}
        return {**schema, "properties": schema["properties"] | fixed}

    @classmethod
    def parse(cls, reply: str) -> Self:
        """Raises `ValueError` with a reason that the seat can act on."""
        if len(reply) > LONGEST_REPLY:
            raise ValueError(f"the reply is longer than {LONGEST_REPLY:,} characters")
        first, *others = _objects(reply if reply.lstrip().startswith("{") else reply.rpartition("</think>")[2])
        if any(other != first for other in others):
            raise ValueError("the reply holds more than one JSON object")
        try:
            return cls.model_validate(first)
        except ValidationError as error:
            problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}".lstrip(": ") for e in error.errors()[:3]]
            raise ValueError("; ".join(problems).replace("Value error, ", "")) from None


@lru_cache(maxsize=128)
def _schema_text(paper: type[Paper]) -> str:
    """As text, so that each caller has a copy to change."""
    return json.dumps(paper.model_json_schema(mode="serialization"))


def _objects(text: str) -> Iterator[Any]:
    """The JSON objects in a text, whatever prose or fences stand round them. There is at least one."""
    decoder = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats, parse_constant=_refuse)
    start, found, errors = text.find("{"), False, list[str]()
    while start >= 0 and len(errors) < MOST_FALSE_STARTS:
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            if text[start + 1 : error.pos].strip():  # past its first key: a broken object, and not a brace in prose
                raise ValueError(f"the JSON is broken: {error.msg} at character {error.pos}") from None
            errors.append(error.msg)
            end = start + 1
        except RecursionError:
            raise ValueError("the JSON is nested too deeply") from None
        else:
            found = True
            yield value
        start = text.find("{", end)
    if not found:
        raise ValueError("the reply holds no JSON object")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("an object gives one key twice")
    return found


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is not a number")
