"""What a council is asked, checked before any seat is opened."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from venire.errors import InputError
from venire.ledger.events import Event
from venire.ledger.parts import Convening
from venire.papers.verdicts import grading
from venire.prompts.frame import Document
from venire.tables.reading import read_text
from venire_serving.contract import Schema
from venire_serving.schema import SchemaError, reduce

MOST_CHARACTERS, MOST_DOCUMENTS = 4_000_000, 100
WIDEST = 4  # bytes of a character
Context = str | Path | Sequence[str | Path | Document] | Mapping[str, str]


class Matter(NamedTuple):
    question: str
    documents: Sequence[Document] = ()
    schema: Schema | None = None  # of the final answer
    rerun_of: Event | None = None  # the opening of the deliberation that it repeats
    convening: Convening | None = None  # why a council sat for it, or did not, if that was asked
    local_only: bool = False  # which its record keeps, so that no rerun or probe sends it outside

    def asking(self, question: str, context: Context = ()) -> "Matter":
        """With a question, and any documents of its own."""
        own = matter(question, context)
        return within_limit(self._replace(question=own.question, documents=[*self.documents, *own.documents]))


def matter(question: str, context: Context = (), schema: Schema | None = None) -> Matter:
    if not isinstance(question, str) or not question.strip():
        raise InputError("The question is empty.")
    documents = _documents(context)
    for text in (question, *(part for document in documents for part in document)):
        if re.search("[\ud800-\udfff]", text):
            raise InputError("The question or a document is not valid Unicode text.")
    if schema is not None:
        _check_schema(schema)
    return within_limit(Matter(question.strip(), documents, schema))


def within_limit(given: Matter) -> Matter:
    _check_length(len(given.question) + sum(len(document.text) for document in given.documents))
    return given


def _check_length(characters: int) -> None:
    if characters > MOST_CHARACTERS:
        raise InputError(f"A question and its documents may have {MOST_CHARACTERS:,} characters in all.")


def _check_schema(schema: Schema) -> None:
    try:
        reduced = reduce(grading(["Student 1"], schema).grammar_schema())

        from venire_serving import grammar  # which loads torch

        grammar.build(reduced)
    except SchemaError as error:
        raise InputError(f"In the answer's schema, {error}.") from error


def _documents(context: Context) -> list[Document]:
    given = [context] if isinstance(context, str | Path) else context
    if len(given) > MOST_DOCUMENTS:
        raise InputError(f"A council takes up to {MOST_DOCUMENTS} documents, and was given {len(given)}.")
    if isinstance(given, Mapping):
        return [Document(name, text) for name, text in given.items()]
    documents: list[Document] = []
    for number, one in enumerate(given, 1):
        documents.append(_document(number, one))
        within_limit(Matter("", documents))  # before the next file is read
    return documents


def _document(number: int, given: str | Path | Document) -> Document:
    if isinstance(given, Path):
        _check_length(given.stat().st_size // WIDEST if given.is_file() else 0)  # before it is read
        return Document(given.name, read_text(given))
    return given if isinstance(given, Document) else Document(str(number), given)
