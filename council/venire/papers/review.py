"""The papers of a code review."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import WithJsonSchema, create_model

from venire.ledger.review import SEVERITIES
from venire.papers.fields import Text, none_or_some, one_of, sentences
from venire.papers.parsing import Paper
from venire.papers.verdicts import Answer
from venire.prompts.review import OPENINGS, SUMMARY_OPENINGS

MOST_FINDINGS = 5  # in one piece
Severity = one_of(SEVERITIES[::-1])
YesNo = one_of(("yes", "no"))


class Span(Paper):
    quote: Annotated[Text, WithJsonSchema({"type": "string", "x-tokens": 120})]
    first_line: int
    last_line: int


class Report(Paper):
    span: Span
    problem: Annotated[Text, sentences(2, 80, OPENINGS)]
    severity: Severity  # type: ignore[valid-type]


class Inspection(Paper):
    findings: list[Report]


class CrossReview(Paper):
    reason: Annotated[Text, sentences(1, 80)]
    code_has_defect: YesNo  # type: ignore[valid-type]

    @property
    def confirms(self) -> bool:
        return bool(self.code_has_defect == "yes")


class Summary(Answer):
    final_answer: Annotated[Text, sentences(4, 240, SUMMARY_OPENINGS)]


def inspection(lines: Sequence[tuple[int, str]]) -> type[Inspection]:
    """A grammar lets only these lines be quoted, each under its own number; with none, it leaves the quote free."""
    bound = [{"quote": text, "first_line": number, "last_line": number} for number, text in lines]
    report = {key: value for key, value in Report.grammar_schema().items() if key != "$defs"}
    report["properties"]["span"] = {"enum": bound} if bound else Span.grammar_schema()
    return create_model("Inspection", __base__=Inspection, findings=none_or_some(Report, report, MOST_FINDINGS))
