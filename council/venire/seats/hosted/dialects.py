"""Rewrites a schema in the keywords that a provider takes. The rest is said in words, and checked on the result."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from venire_serving import schema
from venire_serving.contract import Schema

SHAPE = {"type", "enum", "anyOf", "properties", "required", "additionalProperties", "items"}
BOUNDS = frozenset({"minimum", "maximum", "minItems", "maxItems"})
LONGEST_ENUM = 4000  # characters; providers limit the values, and their length
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
IN_WORDS = {"x-sentences": "most sentences", "x-opens": None, "x-tokens": None}


class InexpressibleError(Exception):
    """Every provider wants closed objects and typed values."""


def translate(given: Schema, kept: Collection[str]) -> dict[str, Any] | None:
    """A schema that admits all that the given one does, or None if it can only go in the prompt."""
    try:
        translated = _part(schema.reduce(given), kept)
    except InexpressibleError:
        return None
    return translated if translated.get("type") == "object" else None


def _part(part: Schema, kept: Collection[str]) -> dict[str, Any]:
    if "anyOf" in part:
        union = _union(part["anyOf"])
        return {"anyOf": [_part(one, kept) for one in union["anyOf"]]} if "anyOf" in union else _part(union, kept)
    if "enum" in part:
        return _values(part["enum"])
    if "type" not in part or part.get("additionalProperties", False) is not False:
        raise InexpressibleError
    out = {key: value for key, value in part.items() if key in SHAPE or key in kept}
    if part["type"] == "object":
        out["properties"] = {name: _part(inner, kept) for name, inner in part["properties"].items()}
    if part["type"] == "array":
        items = [*part.get("prefixItems", ()), *([part["items"]] if "items" in part else [])]
        out["items"] = _part({"anyOf": items} if items else {}, kept)
    left = {IN_WORDS.get(key, key): value for key, value in part.items() if key not in out and key != "prefixItems"}
    words = ", ".join(f"{key}: {json.dumps(value)}" for key, value in left.items() if key)
    return {**out, "description": words} if words else out


def _union(parts: Sequence[Schema]) -> Schema:
    """Objects with the same fields become one, as providers allow few unions and no tuples."""
    parts = list({json.dumps(part): part for part in parts}.values())
    if len(parts) == 1 and "anyOf" not in parts[0]:
        return parts[0]
    if all("enum" in part for part in parts):
        return {"enum": list({json.dumps(value): value for part in parts for value in part["enum"]}.values())}
    first = parts[0]
    if first.get("properties") and all(list(one.get("properties", ())) == list(first["properties"]) for one in parts):
        fields = {name: {"anyOf": [part["properties"][name] for part in parts]} for name in first["properties"]}
        required = [name for name in fields if all(name in part["required"] for part in parts)]
        return {**first, "properties": fields, "required": required}
    return {"anyOf": parts}


def _values(values: list[Any]) -> dict[str, Any]:
    if any(type(value) not in TYPES for value in values):
        raise InexpressibleError
    kinds = {TYPES[type(value)]: [one for one in values if type(one) is type(value)] for value in values}
    typed = [{"type": kind, "enum": some} if _is_listable(some) else {"type": kind} for kind, some in kinds.items()]
    return typed[0] if len(typed) == 1 else {"anyOf": typed}


def _is_listable(values: list[Any]) -> bool:
    """OpenAI refuses a value that needs an escape."""
    written = json.dumps(values, ensure_ascii=False)
    return len(written) <= LONGEST_ENUM and "\\" not in written and values != [None]
