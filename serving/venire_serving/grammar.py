"""The grammar of a reduced schema, in xgrammar's EBNF. Every engine compiles this one.

xgrammar's own translation leaves whitespace unbounded, breaks escapes under `maxLength`, and passes
over `uniqueItems`. Here whitespace is fixed, and strings are bounded by the matcher's own counters.
"""

import json
import math
import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import xgrammar

from venire_serving.contract import Schema
from venire_serving.schema import RANGE, SchemaError

SHARES = (0.75, 0.5, 0.3, 0.15, 0.05, 0)  # of the way from each string's least tokens to its most
SLACK = 4  # tokens past a string's cap that finishing a character or an escape may take

# Split where UTF-8's first bytes change their rules; across those, xgrammar admits overlong forms.
_WIDE = "\u00a0-\u07ff\u0800-\u0fff\u1000-\u3001\u3003-\ud7ff\ue000-\uff00\uff02-\uff1e\uff20-\uffff"
_WIDE += "\U00010000-\U0003ffff\U00040000-\U000fffff"
_STOPS = ".!?\u3002\uff01\uff1f"
_INSIDE = rf'[ #-\-/->@-\[\]-~{_WIDE}]|\\["\\/t]'
_CHARACTER = rf"(?:{_INSIDE}|[{_STOPS}]|\\[bfnr]|\\u[0-9a-cA-Ce-fE-F][0-9a-fA-F]{{3}})"
_LETTER = "[$A-Za-z\u00c0-\u07ff\u0800-\u0fff\u1000-\u167f\u1e00-\u1fff\u3041-\ud7ff]"
_START = rf"(?:{_LETTER}|[0-9]+(?:[ %,]|{_LETTER})|[0-9]{{2,}}\.[0-9]|0\.[0-9])"  # "1." would be a whole sentence
_AFTER_OPENING = (
    rf"(?:[$0-9A-Za-z][!#-\[\]-~]{{0,16}} [!#-\[\]-~]|[{_WIDE}])"  # two words: "I think that" is no position
)
_NOT_AN_END = r"\.[a-z0-9]|[ (](?:e\.g|i\.e|vs|etc|Dr|Mr|Mrs|Ms|St)\.|[ (][A-Z]\.(?:[A-Z]\.?)*"
_END = rf"[{_STOPS}](?:\\\"|[)\u201d])?"
_BETWEEN = rf"{_END}(?: |\\n)|[{_STOPS[3:]}]"
_ANY_VALUE = {"anyOf": [{"type": kind} for kind in ("object", "array", "string", "number", "boolean", "null")]}


class Rule(NamedTuple):
    text: str
    tokens: float  # the most that it can take, at one byte a token outside strings


class Grammar(NamedTuple):
    ebnf: str
    tokens: float


def build(schema: Schema, budget: float = math.inf) -> Grammar:
    """Tightens the strings' caps until the longest reply fits the budget. If none would, a `maxLength` stays whole."""
    whole = _Builder(1, 1).grammar(schema)
    if whole.tokens <= budget or whole.tokens == math.inf:
        return whole
    if _Builder(0, 0).grammar(schema).tokens > budget:
        return _Builder(0, 1).grammar(schema)
    return next(fit for share in SHARES if (fit := _Builder(share, share).grammar(schema)).tokens <= budget)


def caps(capture: str) -> tuple[float, float]:
    """The most tokens and characters of the string that a matcher captured under this name."""
    tokens, characters = map(float, capture.split())
    return tokens, characters


class _Builder:
    def __init__(self, tokens_share: float, length_share: float) -> None:
        self._shares = tokens_share, length_share
        self._names: dict[str, str] = {}  # by definition
        self._borrowed: dict[str, str] = {}
        self._recurs = False

    def grammar(self, schema: Schema) -> Grammar:
        root = self._value(schema)
        lines = [f"root ::= {root.text}", *([f"any ::= {self._value(_ANY_VALUE).text}"] if self._recurs else [])]
        lines += [*(name + definition for definition, name in self._names.items()), *self._borrowed.values()]
        return Grammar("\n".join(lines), root.tokens)

    def _named(self, rule: Rule, options: str = "") -> Rule:
        return Rule(self._names.setdefault(f"{options} ::= {rule.text}", f"r{len(self._names)}"), rule.tokens)

    def _either(self, *rules: Rule) -> Rule:
        return self._named(Rule(" | ".join(rule.text for rule in rules), max(rule.tokens for rule in rules)))

    def _value(self, schema: Schema) -> Rule:
        if "anyOf" in schema:
            return self._either(*map(self._value, schema["anyOf"]))
        if "enum" in schema:
            return self._either(*map(_json, schema["enum"]))
        if "type" not in schema:
            self._recurs = True
            return Rule("any", math.inf)
        kinds: dict[str, Callable[[Schema], Rule]] = {
            "object": self._object,
            "array": self._array,
            "string": self._string,
            "number": self._number,
            "integer": self._number,
            "boolean": lambda _: self._either(_json(True), _json(False)),
            "null": lambda _: _json(None),
        }
        return self._named(kinds[schema["type"]](schema))

    def _object(self, schema: Schema) -> Rule:
        if (others := schema.get("additionalProperties", {})) is not False:
            entry = _then(self._value({"type": "string"}), ": ", self._value(others))
            return _then("{", self._either(_then(), _then(entry, _many(_then(", ", entry)))), "}")
        first = later = _then()  # the properties from here on: with none before them, and with some
        for name, part in reversed(schema["properties"].items()):
            entry = _then(_json(name), ": ", self._value(part), later)
            optional = name not in schema["required"]
            first, later = (
                self._either(entry, *[first] * optional),
                self._either(_then(", ", entry), *[later] * optional),
            )
        return _then("{", first, "}")

    def _array(self, schema: Schema) -> Rule:
        least, most = int(schema.get("minItems", 0)), schema.get("maxItems", math.inf)
        if schema.get("uniqueItems"):
            return _then("[", self._distinct(schema["items"]["enum"], least, most), "]")
        listed = [self._value(part) for part in schema.get("prefixItems", ())]
        item = self._value(schema.get("items", {})) if most > len(listed) else _then()
        count = int(min(max(len(listed), least, 1), most))
        rest = _many(_then(", ", item), most - count)
        for at, rule in reversed(list(enumerate([*listed, *[item] * count][:count]))):
            rest = self._either(_then(", " * (at > 0), rule, rest), *[_then()] * (at >= least))
        return _then("[", rest, "]")

    def _distinct(self, values: Sequence[Any], least: int, most: int) -> Rule:
        """A rule for each set of values that are used up. With least and most at their number, a permutation."""

        @cache
        def after(used: frozenset[int]) -> Rule:
            free = [at for at in range(len(values)) if at not in used]
            more = [_then(", " * bool(used), _json(values[at]), after(used | {at})) for at in free if len(used) < most]
            return self._either(*more, *[_then()] * (len(used) >= least))

        return after(frozenset())

    def _string(self, schema: Schema) -> Rule:
        if "pattern" in schema:
            return _then('"', Rule(_pattern(schema["pattern"]), math.inf), '"')
        least, characters = int(schema.get("minLength", 0)), schema.get("maxLength", math.inf)
        body = (
            _sentences(schema["x-sentences"], schema.get("x-opens", ()))
            if "x-sentences" in schema
            else f"{_CHARACTER}{{{least},}}"
        )
        tokens = self._tokens(schema.get("x-tokens"), characters) + 6 * least
        limits = [
            f"max_{unit}={most:.0f}" for unit, most in (("tokens", tokens), ("chars", characters)) if most < 2**31
        ]
        options = f'[{", ".join(limits)}, capture="{tokens} {characters}"]' if limits else ""
        return _then('"', self._named(Rule(f"Regex({_literal(body)})", tokens + SLACK), options), '"')

    def _tokens(self, given: int | None, characters: float) -> float:
        if not given and characters == math.inf:
            return math.inf
        least, most = (given / 2, given) if given else (characters / 4, 4 * characters)
        return max(1, math.ceil(least + self._shares[0 if given else 1] * (most - least)))

    def _number(self, schema: Schema) -> Rule:
        """xgrammar's own rules for a range, under names that are not yet taken."""
        key = json.dumps(schema)
        prefix = f"n{list(self._borrowed).index(key) if key in self._borrowed else len(self._borrowed)}_"
        self._borrowed[key] = re.sub(r"\b(?=root|basic_)", prefix, _range(key))
        bounds = [abs(schema[name]) for name in RANGE & schema.keys()]
        closed = {name.lower()[-7:] for name in RANGE & schema.keys()} == {"minimum", "maximum"}
        return Rule(f"{prefix}root", len(f"-{max(bounds):.6f}") if closed else math.inf)


def _sentences(most: int, openings: Sequence[str]) -> str:
    listing = r"|\\n|(?:\\n| )[0-9]\." if most > 1 else ""
    words = f"(?:{_INSIDE}|{_NOT_AN_END}{listing})"
    start = f"(?:{'|'.join(openings)}){_AFTER_OPENING}" if openings else _START
    return f"{start}{words}*(?:(?:{_BETWEEN}){words}*){{0,{most - 1}}}(?:{_END})?"


def _pattern(pattern: str) -> str:
    rule = f"Regex({_literal(pattern)}, json_string=true)"
    try:
        xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1).compile_grammar(f"root ::= {rule}")
    except RuntimeError as error:
        raise SchemaError("pattern", "", f"no grammar can enforce {pattern[:80]!r}") from error
    return rule


def _range(schema: str) -> str:
    try:
        return str(xgrammar.Grammar.from_json_schema(schema))
    except RuntimeError as error:
        raise SchemaError("minimum", "", f"no grammar can enforce the range {schema}") from error


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _json(value: Any) -> Rule:
    return _then(json.dumps(value, ensure_ascii=False))


def _then(*parts: Rule | str) -> Rule:
    rules = [Rule(_literal(part), len(part.encode())) if isinstance(part, str) else part for part in parts if part]
    return Rule(" ".join(rule.text for rule in rules) or '""', sum(rule.tokens for rule in rules))


def _many(rule: Rule, most: float = math.inf) -> Rule:
    if not most:
        return _then()
    return Rule(f"({rule.text})" + (f"{{0,{most:.0f}}}" if most < 2**31 else "*"), rule.tokens * most)
