"""Each limit of docs/limits.md is refused by a process that is held to little memory and processor time."""

import json
import zipfile
from functools import reduce
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest

from tests.faults.commands import COUNCIL, FAKES, refusal

MEMORY = 400 << 20
VOTE = ["vote", "rows.csv", "-q", "Good?", "-o", "out.jsonl", *FAKES]
ASK = ["ask", "Well?", *COUNCIL]


def written(name, content):
    Path(name).write_text(content)
    return name


def hollow(name):
    """A gigabyte that takes no room on the disk."""
    with Path(name).open("w") as file:
        file.write("text\n" + "x" * 1000)
        file.truncate(1 << 30)
    return name


def far_cell():
    (book := openpyxl.Workbook()).active["A1"] = "text"
    book.active["XFD1048576"] = "x"
    book.save("a.xlsx")
    return "a.xlsx"


def packed():
    with zipfile.ZipFile("a.xlsx", "w") as archive:
        archive.writestr("xl/sharedStrings.xml", "")
        archive.infolist()[0].file_size = 3 << 30
    return "a.xlsx"


def wide_parquet():
    pyarrow.parquet.write_table(pyarrow.table({f"c{n}": [True] for n in range(10_001)}), "a.parquet")
    return "a.parquet"


def aliases():
    levels = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    return written("a.yaml", f"a0: &a0 x\n{levels}")


def schema(given):
    return [*ASK, "--schema", written("a.json", json.dumps(given))]


def doubling():
    parts = {f"d{n}": {"prefixItems": [{"$ref": f"#/$defs/d{n + 1}"}] * 4} for n in range(12)}
    return {"$ref": "#/$defs/d0", "$defs": {**parts, "d12": {}}}


def on(file):
    return ["vote", file, *VOTE[2:]]


def many(option, pattern, count):
    return [part for number in range(count) for part in (option, pattern.format(number))]


def names(count):
    return ",".join(f"c{number}" for number in range(count))


PAST = {
    "line": (lambda: on(written("a.jsonl", '"' + "x" * (1 << 24) + '"')), "16,777,216 characters"),
    "whole file": (lambda: on(hollow("a.json")), "256 MB"),
    "endless file": (lambda: [*VOTE, "--instructions", "/dev/zero"], "256 MB"),
    "ledger": (lambda: ["replay", hollow("a.jsonl")], "256 MB"),
    "columns": (lambda: on(written("a.csv", "x," * 3_000_000 + "x\n1")), "10,000 columns"),
    "parquet columns": (lambda: on(wide_parquet()), "10,000 columns"),
    "keys": (lambda: on(written("a.jsonl", "".join(f'{{"{n}": 1}}\n' for n in range(20_000)))), "10,000 columns"),
    "cells": (lambda: on(far_cell()), "100000000"),
    "unpacked": (lambda: on(packed()), "2 GB"),
    "options": (lambda: [*VOTE, "--options", names(100_000)], "200 options"),
    "option": (lambda: [*VOTE, "--options", "a," + "b" * 201], "200 characters"),
    "ranked": (lambda: [*VOTE, "--rank", names(1000)], "10 ranked"),
    "score": (lambda: [*VOTE, "--score", "0..999999999"], "0..100"),
    "questions": (lambda: [*VOTE, *many("-q", "{}?", 100)], "100 questions"),
    "seats": (lambda: [*VOTE, *many("--seat", "fake:{}", 98)], "100 seats"),
    "lenses": (lambda: [*VOTE, *many("--seat", "fake:{}", 2000), *many("--lens", "L{}", 2000)], "100 seats"),
    "members": (lambda: [*ASK, *many("--seat", "fake:{}", 9)], "10 members"),
    "rubric": (lambda: [*ASK, "--protocol", "roundtable", "--rubric", names(11)], "10 dimensions"),
    "lens": (lambda: [*ASK, "--lenses", written("a.md", "x" * 20_001)], "20,000"),
    "documents": (lambda: [*ASK, *many("--context", "rows.csv", 101)], "100 documents"),
    "characters": (lambda: [*ASK, *many("--context", written("a.txt", "x " * 10_000_000), 99)], "4,000,000"),
    "schema depth": (lambda: schema(reduce(lambda inner, _: {"items": inner}, range(300), {})), "32 levels"),
    "schema parts": (lambda: schema(doubling()), "2,000 parts"),
    "enum": (lambda: schema({"enum": list(range(2001))}), "2,000 values"),
    "least items": (lambda: schema({"minItems": 10**9}), "at most 200"),
    "configuration": (lambda: [*VOTE, "-c", hollow("a.yaml")], "1 MB"),
    "aliases": (lambda: [*VOTE, "-c", aliases()], "200,000 values"),
    "nesting": (lambda: [*VOTE, "-c", written("a.yaml", "a: " + "[\n" * 100_000)], "too deeply"),
    "labels": (lambda: ["calibrate", "rows.csv", "-o", "a.json", "--labels", 10**9], "100,000 labels"),
    "tasks": (
        lambda: [
            "eval",
            written("a.csv", "question,gold\n" + "".join(f"Why {n}?,a\n" for n in range(200_000))),
            *COUNCIL,
        ],
        "10,000",
    ),
}


@pytest.mark.parametrize("name", PAST)
def test_a_command_refuses(name):
    arguments, words = PAST[name]
    assert words in refusal(*arguments(), memory=MEMORY)
