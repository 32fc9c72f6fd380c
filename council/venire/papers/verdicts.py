"""The papers that end a deliberation, whatever its protocol."""

import json
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, create_model

from venire.papers.fields import Text, none_or_some, one_of, sentences
from venire.papers.parsing import Paper
from venire.prompts import openings
from venire_serving.contract import Schema
from venire_serving.schema import reduce, violation

DISSENT_A_STUDENT = 2
KINDS = ("position", "claim", "objection", "nuance")


class Answer(Paper):
    final_answer: Annotated[Text, sentences(8, 400)]
    answer_schema: ClassVar[Schema | None] = None

    @classmethod
    def grammar_schema(cls) -> dict[str, Any]:
        whole = super().grammar_schema()
        whole["properties"] |= {} if cls.answer_schema is None else {"final_answer": cls.answer_schema}
        return whole

    def full(self) -> list[dict[str, str]]:
        """The lists that reached their limit."""
        return []


class Verdict(Answer):
    confidence_note: Annotated[Text, sentences(2, 120, openings.CONFIDENCE)]


class Dissent(Paper):
    source: str
    kind: str
    substance: Annotated[Text, sentences(1, 80)]


class Grading(Verdict):
    minority_report: list[Dissent]
    most_dissent: ClassVar[int] = 0

    def full(self) -> list[dict[str, str]]:
        return [{"field": "minority_report"}] * (len(self.minority_report) == self.most_dissent)


Answering = TypeVar("Answering", bound=Answer)


def answering(paper: type[Answering], schema: Schema | None, **fields: Any) -> type[Answering]:
    """The paper with these fields, and with its answer held to any schema of the user's."""
    reduced = None if schema is None else reduce(schema)
    fields |= {} if reduced is None else {"final_answer": _under(reduced)}
    made = create_model(paper.__name__, __base__=paper, **fields)
    made.answer_schema = reduced
    return made


def grading(
    sources: Sequence[str], answer: Schema | None = None, noun: str = "student", kinds: Sequence[str] = KINDS
) -> type[Grading]:
    """Given the names of the members that contributed, which start with the noun."""
    item = create_model("Dissent", __base__=Dissent, source=one_of(sources, noun), kind=one_of(kinds))
    most = DISSENT_A_STUDENT * len(sources)
    paper = answering(Grading, answer, minority_report=none_or_some(item, item.grammar_schema(), most))
    paper.most_dissent = most
    return paper


def _under(reduced: Schema) -> Any:
    """A value that meets a user's own schema, kept as JSON text. pydantic cannot be trusted with the schema itself."""

    def check(value: object) -> str:
        if problem := violation(reduced, value):
            raise ValueError(problem)
        return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()

    return Annotated[Any, AfterValidator(check)]
