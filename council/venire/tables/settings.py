"""Reads a YAML file. PyYAML alone keeps the last of two equal keys, and lets a few aliases stand for billions."""

from pathlib import Path
from typing import Any

import yaml

from venire.errors import InputError
from venire.tables.text import TextFile

MOST_VALUES, MOST_CHARACTERS = 200_000, 1 << 24  # with every alias written out


def read_yaml(path: Path) -> Any:
    text = TextFile(path).read()
    try:
        loader = yaml.SafeLoader(text)
        if (root := loader.get_single_node()) is None:
            return None
        _check(path, root)
        return loader.construct_document(root)
    except RecursionError:
        raise InputError(f"{path} is nested too deeply.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:  # the others, from a date or a tag
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}.") from error


def _check(path: Path, root: yaml.Node) -> None:
    nodes, characters = [root], 0
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            _check_keys(path, node)
            nodes += [part for pair in node.value for part in pair]
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        else:
            characters += len(node.value)
        if len(nodes) > MOST_VALUES or characters > MOST_CHARACTERS:
            limits = f"{MOST_VALUES:,} values or {MOST_CHARACTERS:,} characters"
            raise InputError(f"{path}, with its aliases written out, is past the limit of {limits}.")


def _check_keys(path: Path, mapping: yaml.MappingNode) -> None:
    seen = set()
    for key in (key for key, _ in mapping.value if isinstance(key, yaml.ScalarNode) and key.value != "<<"):
        if key.value in seen:
            raise InputError(f"{path}, line {key.start_mark.line + 1} gives {key.value!r} again; join the two.")
        seen.add(key.value)
