"""What a juror writes after a gate has blocked: a quote from the evidence, and what is wrong."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import create_model

from venire.papers.fields import Text, sentences
from venire.papers.reasons import Reason, reason

OPENING = ("The claim fails because the evidence says that ",)  # left free, a small model repeats the claim


def cause(evidence: Sequence[str]) -> type[Reason]:
    return create_model("Cause", __base__=reason(evidence), reason=Annotated[Text, sentences(1, 60, OPENING)])
