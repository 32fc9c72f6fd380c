"""Writes the reference pages from the code. `make docs` runs it, and a test checks that they are current."""

import inspect
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import typer.main

from venire_cli.main import app
from venire_clusters.fleet import Fleet
from venire_clusters.gateway.app import create_app
from venire_clusters.gateway.service import Service

Schema = dict[str, Any]
NOTICE = "<!-- Written by `make docs`. Change the code, not this page. -->"
BOUNDS = {
    "minimum": "from {}", "exclusiveMinimum": "above {}", "maximum": "up to {}", "exclusiveMaximum": "below {}",
    "minItems": "{} or more", "maxItems": "{} at most", "maxLength": "{} characters at most",
}  # fmt: skip


def pages() -> dict[str, str]:
    parts = {"cli.md": _commands(), "config.md": _config(), "http.md": _http()}
    return {name: "\n\n".join([NOTICE, *filter(None, blocks)]) + "\n" for name, blocks in parts.items()}


def _commands() -> Iterator[str]:
    yield "# Commands"
    yield "Exit 0: done. 1: it ran and the answer is no, or some items failed. 2: bad input or set-up."
    yield from _command("venire", typer.main.get_command(app))


def _command(name: str, command: Any) -> Iterator[str]:
    if hasattr(command, "commands"):
        for word, inner in command.commands.items():
            yield from _command(f"{name} {word}", inner)
        return
    context = command.make_context(name, [], resilient_parsing=True)
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    yield from (f"## {name}", inspect.cleandoc(command.help))
    yield _table(["Argument", ""], ([f"`{form}`", " ".join(about.split())] for form, about in records))


def _config() -> Iterator[str]:
    yield "# council.yaml and fleet.yaml"
    yield (
        "A council.yaml is a [CouncilConfig](#councilconfig), explained under [Seats](../seats.md), and a fleet.yaml "
        "is a [Fleet](#fleet), explained under [The fleet](../fleet.md). A seat or model may be given as its id alone."
    )
    schema = Fleet.model_json_schema()
    yield from _models({"Fleet": schema, **schema["$defs"]})


def _http() -> Iterator[str]:
    api = create_app(Service(Fleet().completed()), {}).openapi()
    yield from ("# HTTP", "[The gateway](../gateway.md) explains keys, limits and jobs.")
    routes = [(verb, path, route) for path, verbs in api["paths"].items() for verb, route in verbs.items()]
    yield _table(["Route", "Takes", ""], ([f"`{v.upper()} {p}`", _takes(r), _about(r)] for v, p, r in routes))
    yield from _models({name: one for name, one in api["components"]["schemas"].items() if "Error" not in name})


def _takes(route: Schema) -> str:
    body = route.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema")
    queries = [f"`?{one['name']}`" for one in route.get("parameters", []) if one["in"] == "query"]
    return ", ".join([*([_kind(body)] if body else []), *queries])


def _models(models: dict[str, Schema]) -> Iterator[str]:
    for name, model in models.items():
        fields, required = model.get("properties", {}), model.get("required", [])
        yield from (f"## {name}", _about(model))
        rows = [[f"`{key}`", _kind(one), _default(one, key in required), _about(one)] for key, one in fields.items()]
        yield _table(["Key", "Value", "Default", ""], rows)


def _kind(schema: Schema) -> str:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return f"[{name}](#{name.lower()})"
    if "anyOf" in schema:
        return " or ".join(map(_kind, schema["anyOf"]))
    if values := schema.get("enum") or ([schema["const"]] if "const" in schema else []):
        return ", ".join(f"`{value}`" for value in values)
    kind = f"list of {_kind(schema['items'])}" if schema.get("items") else schema.get("type", "anything")
    bounds = [words.format(f"{schema[key]:,}".removesuffix(".0")) for key, words in BOUNDS.items() if key in schema]
    return f"{kind} ({', '.join(bounds)})" if bounds else str(kind)


def _default(schema: Schema, required: bool) -> str:
    plain = schema.get("default") not in (None, [], "") and not isinstance(schema["default"], dict)
    return "required" if required else f"`{json.dumps(schema['default'])}`" if plain else ""


def _about(part: Schema) -> str:
    return " ".join(part.get("description", "").split())


def _table(header: list[str], rows: Iterable[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


if __name__ == "__main__":
    for name, text in pages().items():
        Path(__file__).with_name(name).write_text(text, "utf-8")
