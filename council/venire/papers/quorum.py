"""The papers of the quorum protocol. All but the sheet are built for the very call that fills them."""

import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, create_model, model_validator

from venire.papers.fields import Confidence, Listed, Note, Sentence, Text, asking_for, list_of, one_of, sentences
from venire.papers.parsing import ECHO_PENALTY, Paper
from venire.prompts import openings

MOST_CLAIMS, MOST_OBJECTIONS, MOST_CITED = 5, 3, 4


class Claim(Paper):
    n: int
    text: Sentence


def _as_claims(given: Any) -> Any:
    """A claim may be a bare string, with its number in front or none."""

    def claim(at: int, item: Any) -> Any:
        found = re.fullmatch(r"\s*(?:(\d+)[.):]\s+)?(.*)", item, re.DOTALL) if isinstance(item, str) else None
        return {"n": found[1] or at, "text": found[2]} if found else item

    return [claim(at, item) for at, item in enumerate(given, 1)] if isinstance(given, list) else given


def _without_gaps(claims: list[Claim]) -> list[Claim]:
    if [claim.n for claim in claims] != list(range(1, len(claims) + 1)):
        raise ValueError("claims are numbered 1, 2, 3 and so on, with no gap")
    return claims


_NUMBERED = [Claim.fixing(n=n) for n in range(1, MOST_CLAIMS + 1)]
Claims = Annotated[
    list[Claim],
    Field(min_length=1, max_length=MOST_CLAIMS),
    BeforeValidator(_as_claims),
    AfterValidator(_without_gaps),
    WithJsonSchema({"type": "array", "prefixItems": _NUMBERED, "minItems": 1, "maxItems": MOST_CLAIMS}),
]
Few = asking_for(1, 2)


class Sheet(Paper):
    echo_penalty = ECHO_PENALTY
    position: Annotated[Text, sentences(1, 80, openings.POSITION)]
    claims: Claims
    assumptions: Annotated[list[Annotated[Text, sentences(1, 80, openings.ASSUMPTION)]], Few, Listed] = []
    would_change_my_mind: Annotated[list[Annotated[Text, sentences(1, 80, openings.FALSIFIER)]], Few, Listed] = []
    confidence: Confidence
    nuance: Annotated[Note, sentences(2, 120)] = ""


class Objection(Paper):
    claim_n: int
    claim: Note = ""  # written out by the grammar, to keep the claim before the critic's eyes; nothing reads it
    argument: Annotated[Text, sentences(2, 160, openings.OBJECTION)]


class Critique(Paper):
    """A list of objections under each sheet's label. There is no field in which to agree."""

    echo_penalty = ECHO_PENALTY

    @model_validator(mode="before")
    @classmethod
    def _by_label(cls, given: Any) -> Any:
        """Also takes one flat list in which each objection names its sheet, and keys such as "Sheet A"."""
        given = given["objections"] if isinstance(given, dict) and list(given) == ["objections"] else given
        if isinstance(given, list) and all(isinstance(item, dict) and "sheet" in item for item in given):
            entries = [(item["sheet"], [{k: v for k, v in item.items() if k != "sheet"}]) for item in given]
        elif isinstance(given, dict):
            entries = [(label, items if isinstance(items, list) else [items]) for label, items in given.items()]
        else:
            return given
        grouped: dict[str, list[Any]] = {}
        for label, items in entries:
            grouped.setdefault(str(label).upper().removeprefix("SHEET").strip(" _"), []).extend(items)
        return grouped


class Revision(Sheet):
    echo_penalty = 0  # it would reword claims that the student meant to keep
    changed_position: bool
    because: list[int] = []

    def sheet(self) -> Sheet:
        return Sheet(**{name: getattr(self, name) for name in Sheet.model_fields})


def critique(claims: Mapping[str, Sequence[str]]) -> type[Critique]:
    """Given each foreign sheet's label and its claims, as the critic is shown them."""
    fields: dict[str, Any] = {}
    for label, texts in claims.items():
        checked = create_model("Objection", __base__=Objection, claim_n=one_of(range(1, len(texts) + 1), "claim"))
        each = [Objection.fixing(claim_n=n, claim=text) for n, text in enumerate(texts, 1)]
        objection: Any = Annotated[checked, WithJsonSchema({"anyOf": each})]
        fields[label] = list_of(objection, Field(min_length=1), asking_for(1, min(len(texts), MOST_OBJECTIONS)))
    return create_model("Critique", __base__=Critique, **fields)


@cache
def revision(objections: int) -> type[Revision]:
    """Given how many objections, numbered from 1, the student is shown."""
    cited = one_of(range(1, objections + 1), "objection")
    once = AfterValidator(lambda numbers: sorted(set(numbers)))
    because = list_of(cited, once, asking_for(0, min(objections, MOST_CITED)))
    return create_model("Revision", __base__=Revision, because=(because, []))
