import pytest

from venire_serving import grammar
from venire_serving.schema import SchemaError, portable, reduce

STRING = {"type": "string"}


def nested(depth):
    schema = STRING
    for _ in range(depth):
        schema = {"type": "array", "items": schema}
    return schema


DOUBLING = {f"d{n}": {"properties": dict.fromkeys("ab", {"$ref": f"#/$defs/d{n + 1}"})} for n in range(14)}  # noqa: RUF024


@pytest.mark.parametrize(
    ("keyword", "schema"),
    [
        ("contains", {"type": "array", "contains": STRING}),
        ("not", {"not": STRING}),
        ("if", {"if": STRING, "then": {"maxLength": 3}}),
        ("allOf", {"allOf": [STRING, {"maxLength": 3}]}),
        ("oneOf", {"oneOf": [{"type": "integer"}, {"type": "number"}]}),
        ("maxLength", {"type": "string", "pattern": "^a+$", "maxLength": 3}),
        ("uniqueItems", {"type": "array", "items": STRING, "uniqueItems": True}),
        ("multipleOf", {"type": "number", "multipleOf": 0.5}),
        ("minProperties", {"properties": {"a": {"type": "object", "minProperties": 1}}}),
        ("format", {"type": "string", "format": "hostname"}),
        ("maxlength", {"type": "string", "maxlength": 3}),
        ("minLength", {"type": "string", "minLength": 4, "maxLength": 3}),
        ("type", {"type": "text"}),
        ("minItems", {"properties": {"a": {"anyOf": [{"type": "array", "minItems": -1}]}}}),
        ("pattern", {"$defs": {"a": {"items": {"pattern": "("}}}}),
        ("enum", {"type": "integer", "enum": ["a"]}),
        ("pattern", {"type": "string", "pattern": r"^(a)\1$"}),
        ("$ref", {"$ref": "https://example.com/schema.json"}),
        ("$ref", {"$defs": {"a": {"items": {"$ref": "#/$defs/a"}}}, "$ref": "#/$defs/a"}),
        ("$ref", {"$defs": {**DOUBLING, "d14": STRING}, "$ref": "#/$defs/d0"}),
        ("$schema", nested(5000)),
    ],
)
def test_what_cannot_be_enforced_is_refused_by_name(keyword, schema):
    with pytest.raises(SchemaError) as refusal:
        grammar.build(reduce(schema))
    assert f"the keyword {keyword!r}" in str(refusal.value)


def test_a_property_may_have_the_name_of_a_keyword():
    schema = {"properties": {"title": STRING, "x-note": {**STRING, "x-tokens": 5}, "enum": {"const": {"x-a": 1}}}}
    expected = {"title": STRING, "x-note": STRING, "enum": {"enum": [{"x-a": 1}]}}
    assert portable(reduce(schema))["properties"] == expected


def test_strings_are_tightened_until_the_reply_fits():
    schema = reduce({"type": "array", "maxItems": 4, "items": {**STRING, "maxLength": 200}})
    assert grammar.build(schema).tokens > 3200
    assert all(budget / 2 < grammar.build(schema, budget).tokens <= budget for budget in (300, 1000, 3000))
    assert grammar.build(schema, 50) == grammar.build(schema)
