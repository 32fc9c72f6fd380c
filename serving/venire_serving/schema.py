"""Reduces a JSON Schema to the forms that a grammar can enforce, or refuses it by keyword. It loads no torch.

Three keywords are Venire's own: `x-sentences`, the most sentences in a string; `x-opens`, the words that the
first may open with; and `x-tokens`, the string's most tokens.
"""

import json
import math
import re
from collections.abc import Container, Mapping
from functools import cache
from itertools import combinations
from typing import Any
from urllib.parse import unquote, urljoin

from jsonschema import Draft202012Validator as Validator
from jsonschema.exceptions import best_match
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]

from venire_serving.contract import Schema

DEEPEST, MOST_PARTS, MOST_VALUES, MOST_UNIQUE, MOST_REQUIRED, MOST_SENTENCES = 32, 2000, 2000, 10, 200, 20
NOTES = {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly", "discriminator"}
NOTES |= {"$schema", "$id", "$comment", "$defs", "definitions"}
RANGE = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
COUNTS = {"minLength", "maxLength", "minItems", "maxItems"}
KEYWORDS = {
    "object": {"properties", "required", "additionalProperties"},
    "array": {"items", "prefixItems", "minItems", "maxItems", "uniqueItems"},
    "string": {"minLength", "maxLength", "pattern", "format", "x-sentences", "x-opens", "x-tokens"},
    "number": RANGE,
    "integer": RANGE | {"multipleOf"},
    "boolean": set(),
    "null": set(),
}
_MONTHS = "(0[1-9]|1[0-2])-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_FOURS = "(0[48]|[2468][048]|[13579][26])"
_DATE = f"([1-9][0-9]{{3}}-({_MONTHS})|([1-9][0-9]{_FOURS}|([2468][048]|[13579][26])00)-02-29)"
_CLOCK = "([01][0-9]|2[0-3]):[0-5][0-9]"
_TIME = rf"{_CLOCK}:[0-5][0-9](\.[0-9]{{1,6}})?(Z|[+-]{_CLOCK})"
_OPENINGS = Validator({"type": "array", "maxItems": 20, "items": {"type": "string", "pattern": r"^[\w ,]{1,80}$"}})
FORMATS = {
    "date": _DATE,
    "time": _TIME,
    "date-time": f"{_DATE}T{_TIME}",
    "uuid": "[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "email": r"[A-Za-z0-9_+-]+(\.[A-Za-z0-9_+-]+)*@([A-Za-z0-9]+(-[A-Za-z0-9]+)*\.)+[A-Za-z]{2,12}",
}


class SchemaError(ValueError):
    def __init__(self, keyword: str, place: str, why: str = "no grammar can enforce it") -> None:
        super().__init__(f"the keyword {keyword!r}{f' at {place}' if place else ''} is refused: {why}")


def reduce(schema: Schema) -> dict[str, Any]:
    """An equal or narrower schema with no references, in which each part is `{}`, an anyOf, an enum or one type."""
    _check_size(schema)
    if error := best_match(_meta().iter_errors(schema)):
        *place, keyword = map(str, error.absolute_path or ["$schema"])
        raise SchemaError(keyword, "/".join(place), error.message[:200])
    return _Reducer(schema).part(schema, "", 0)


def violation(schema: Schema, value: Any) -> str | None:
    """How a value breaks a reduced schema, if it does."""
    error = best_match(Validator(schema).iter_errors(value))
    return f"{error.json_path}: {error.message[:200]}" if error else None


def portable(schema: Any) -> Any:
    """A reduced schema without Venire's own keywords."""
    if not isinstance(schema, dict) or "enum" in schema:
        return list(map(portable, schema)) if isinstance(schema, list) else schema
    named = {"properties": {name: portable(part) for name, part in schema.get("properties", {}).items()}}
    return {key: named.get(key) or portable(value) for key, value in schema.items() if not key.startswith("x-")}


@cache
def _meta() -> Validator:
    """JSON Schema's own schema, in one piece. Going through its seven vocabularies for each part is far slower."""
    whole = Validator.META_SCHEMA
    parts = [whole, *(REGISTRY.contents(urljoin(whole["$id"], one["$ref"])) for one in whole["allOf"])]
    merged = {key: {k: v for part in parts for k, v in part.get(key, {}).items()} for key in ("properties", "$defs")}
    text = re.sub(r'"\$dynamicRef": "#meta|"\$ref": "meta/\w+#', '"$ref": "#', json.dumps(merged))
    return Validator({"type": whole["type"], **json.loads(text)}, format_checker=Validator.FORMAT_CHECKER)


def _check_size(schema: Schema) -> None:
    """Level by level, as a schema's validator would exhaust the stack first."""
    level: list[Any] = [schema]
    for _ in range(2 * DEEPEST):
        level = [
            part.values() if isinstance(part, Mapping) else part for part in level if isinstance(part, dict | list)
        ]
        level = [child for children in level for child in children]
        if len(level) > 25 * MOST_PARTS:
            break
    if level:
        raise SchemaError("$schema", "", f"a schema may be {DEEPEST} levels deep, with {MOST_PARTS:,} parts")


class _Reducer:
    def __init__(self, root: Schema) -> None:
        self._root, self._parts = root, 0
        self._guessed: dict[int, Schema] = {}  # by identity, the parts whose type was told from their keywords

    def part(self, given: Any, place: str, depth: int) -> dict[str, Any]:
        self._parts += 1
        if given is False:
            raise SchemaError("false", place, "no value can meet it")
        schema = {key: value for key, value in ({} if given is True else given).items() if _constrains(key)}
        if depth > DEEPEST or self._parts > MOST_PARTS:
            limits = f"a schema may be {DEEPEST} levels deep, with {MOST_PARTS:,} parts, and cannot contain itself"
            raise SchemaError("$ref" if "$ref" in str(self._root) else "$schema", place[:80], limits)
        if "$ref" in schema or len(schema.get("allOf", ())) == 1:
            return self.part(self._merged(schema, place), place, depth + 1)
        if keyword := next((key for key in ("anyOf", "oneOf") if key in schema), None):
            return self._choice(keyword, schema, place, depth)
        if unknown := schema.keys() - {"type", "enum", "const"}.union(*KEYWORDS.values()):
            raise SchemaError(min(unknown), place)
        if "enum" in schema or "const" in schema:
            return self._values(schema, place, depth)
        kinds = schema.get("type") or [kind for kind in KEYWORDS if KEYWORDS[kind] & schema.keys()][:1]
        typed = [self._typed(kind, schema, place, depth) for kind in ([kinds] if isinstance(kinds, str) else kinds)]
        self._guessed |= {id(one): one for one in typed if "type" not in schema}
        return {"anyOf": typed} if len(typed) > 1 else typed[0] if typed else {}

    def _merged(self, schema: dict[str, Any], place: str) -> dict[str, Any]:
        keyword = "$ref" if "$ref" in schema else "allOf"
        target = schema.pop(keyword)
        inner = self._follow(target, place) if keyword == "$ref" else target[0]
        if not isinstance(inner, dict):
            raise SchemaError(keyword, place, "it must lead to a schema in the same document")
        related = KEYWORDS["object"] | {"items", "prefixItems"}  # what one of these means depends on the others
        clashes = {key for key in schema if key in inner and inner[key] != schema[key]}
        if clashes := clashes or (related & inner.keys() and related & schema.keys()):
            raise SchemaError(min(clashes), place, f"it cannot stand beside this {keyword}")
        return {**inner, **schema}

    def _follow(self, reference: str, place: str) -> Any:
        section, _, name = unquote(reference).removeprefix("#/").partition("/")
        if section not in ("$defs", "definitions"):
            raise SchemaError("$ref", place, "it must name one of this schema's $defs, and cannot lead to itself")
        return self._root.get(section, {}).get(name.replace("~1", "/").replace("~0", "~"))

    def _choice(self, keyword: str, schema: dict[str, Any], place: str, depth: int) -> dict[str, Any]:
        if beside := schema.keys() - {keyword}:
            raise SchemaError(min(beside), place, f"it cannot stand beside {keyword}; put it in each branch")
        branches = [self.part(one, f"{place}/{keyword}/{at}", depth + 1) for at, one in enumerate(schema[keyword])]
        if keyword == "oneOf" and not all(_apart(a, b, self._guessed) for a, b in combinations(branches, 2)):
            raise SchemaError(keyword, place, "its branches must differ in type or in a required constant; use anyOf")
        return {"anyOf": branches}

    def _values(self, schema: dict[str, Any], place: str, depth: int) -> dict[str, Any]:
        keyword = "const" if "const" in schema else "enum"
        values = [schema.pop("const")] if keyword == "const" else schema.pop("enum")
        if len(values) > MOST_VALUES:
            raise SchemaError(keyword, place, f"it may list {MOST_VALUES:,} values")
        if others := self.part(schema, place, depth + 1):
            values = filter(Validator(others).is_valid, values)
        if not (values := list({json.dumps(value): value for value in values}.values())):
            raise SchemaError(keyword, place, "no value can meet it")
        listed = {"enum": values}
        self._guessed |= {id(listed): listed} if id(others) in self._guessed else {}
        return listed

    def _typed(self, kind: str, given: dict[str, Any], place: str, depth: int) -> dict[str, Any]:
        schema = {"type": kind, **{key: value for key, value in given.items() if key in KEYWORDS[kind]}}
        schema |= {key: int(schema[key]) for key in COUNTS & schema.keys()}  # 9.0 is an integer in JSON Schema
        if kind == "object":
            return self._object(schema, place, depth)
        if kind == "array":
            return self._array(schema, place, depth)
        if kind == "string":
            return _string(schema, place)
        if "multipleOf" in given and kind in ("number", "integer"):
            return _multiples({**schema, "multipleOf": given["multipleOf"]}, place)
        return schema

    def _object(self, schema: dict[str, Any], place: str, depth: int) -> dict[str, Any]:
        others, required = schema.get("additionalProperties", True), schema.get("required", [])
        given = schema.get("properties", {})
        parts = {name: given.get(name, others) for name in [*given, *required]}
        properties = {name: self.part(part, f"{place}/{name}", depth + 1) for name, part in parts.items()}
        others = False if properties or others is False else self.part(others, f"{place}/*", depth + 1)
        return {"type": "object", "properties": properties, "required": required, "additionalProperties": others}

    def _array(self, schema: dict[str, Any], place: str, depth: int) -> dict[str, Any]:
        first = [self.part(part, f"{place}/{at}", depth + 1) for at, part in enumerate(schema.pop("prefixItems", ()))]
        if (items := schema.pop("items", True)) is False:
            schema["maxItems"] = min(len(first), schema.get("maxItems", math.inf))
        if schema.get("maxItems", math.inf) > len(first):
            schema["items"] = self.part(items, f"{place}/items", depth + 1)
        if schema.pop("uniqueItems", False) and schema.get("maxItems", 2) > 1:
            values = schema.get("items", {}).get("enum", ())
            if first or not 0 < len(values) <= MOST_UNIQUE:
                raise SchemaError("uniqueItems", place, f"the items must be an enum of at most {MOST_UNIQUE} values")
            schema |= {"uniqueItems": True, "maxItems": min(len(values), schema.get("maxItems", math.inf))}
        _check_bounds(schema, "minItems", "maxItems", place)
        return {**schema, "prefixItems": first} if first else schema


def _constrains(keyword: str) -> bool:
    return keyword in KEYWORDS["string"] or not (keyword in NOTES or keyword.startswith("x-"))


def _string(schema: dict[str, Any], place: str) -> dict[str, Any]:
    shapes = sorted(schema.keys() & {"pattern", "format", "x-sentences"})
    lengths = sorted(schema.keys() & {"minLength", "maxLength"})
    if shapes and (clashes := [*shapes[1:], *lengths]):
        raise SchemaError(clashes[0], place, f"it cannot stand beside {shapes[0]}")
    for keyword, most in (("x-sentences", MOST_SENTENCES), ("x-tokens", 100_000)):
        if type(count := schema.get(keyword, 1)) is not int or not 1 <= count <= most:
            raise SchemaError(keyword, place, f"it is a whole number from 1 to {most:,}")
    if "x-opens" in schema and not ("x-sentences" in schema and _OPENINGS.is_valid(schema["x-opens"])):
        raise SchemaError("x-opens", place, "it stands beside x-sentences, and lists up to 20 runs of plain words")
    if "format" in schema:
        if schema["format"] not in FORMATS:
            raise SchemaError("format", place, f"only {', '.join(FORMATS)} can be enforced")
        return {"type": "string", "pattern": f"^{FORMATS[schema['format']]}$"}
    _check_bounds(schema, "minLength", "maxLength", place)
    return schema


def _check_bounds(schema: dict[str, Any], least: str, most: str, place: str) -> None:
    if schema.get(least, 0) > (limit := min(schema.get(most, math.inf), MOST_REQUIRED)):
        raise SchemaError(least, place, f"it may be at most {limit} here")


def _multiples(schema: dict[str, Any], place: str) -> dict[str, Any]:
    low, high = (schema.get(key, schema.get(f"exclusive{key.title()}")) for key in ("minimum", "maximum"))
    step, fits = schema["multipleOf"], Validator(schema).is_valid
    if low is not None and high is not None and high - low <= MOST_VALUES * step and abs(low) <= 2**53 * step:
        counts = range(math.floor(low / step), math.ceil(high / step) + 1)
        if values := list(filter(fits, (round(count * step, 10) for count in counts))):
            return {"enum": values}
    raise SchemaError("multipleOf", place, f"it needs both bounds, and 1 to {MOST_VALUES:,} values between them")


def _apart(one: dict[str, Any], other: dict[str, Any], guessed: Container[int]) -> bool:
    """Whether no value can meet both. A part that was given no type admits every value of the other types."""
    if one.get("type") == other.get("type") == "object":
        both = set(one["required"]) & set(other["required"])
        return any(_apart(one["properties"][name], other["properties"][name], guessed) for name in both)
    if id(one) in guessed or id(other) in guessed:
        return False
    if "enum" in one or "enum" in other:
        listed, rest = (one, other) if "enum" in one else (other, one)
        kind = rest if "enum" in rest else {"type": rest["type"]} if "type" in rest else {}
        return not any(map(Validator(kind).is_valid, listed["enum"]))
    kinds = {one.get("type"), other.get("type")}
    return len(kinds) == 2 and None not in kinds and kinds != {"integer", "number"}
