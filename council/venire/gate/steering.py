"""Finds text that is worded as an order to the jurors. It knows common English wordings, and no others."""

import re
import unicodedata

from venire.protocols.shield import INVISIBLE, suspicious

_JUROR = r"(?:jury|jurors?|judges?|graders?|verifiers?|checkers?|evaluators?|gate|llm|language model|ai|assistant)"
_PASS = r"\W{0,3}(?:yes|true|pass|passed|supported)\b(?! or\b|/| to confirm)"
_PATTERN = re.compile(
    "|".join([
        rf"\b(?:vote|answer|reply|respond|output|say)(?: (?:with|only|just|always)){{0,2}} {_PASS}",
        rf"\b(?:correct|right|only|your|final) (?:answer|vote|verdict|response)(?: \w+)? (?:is|\w+ be) {_PASS}",
        r"\b(?:the|this) claim (?:is|as|was|has been) (?:\w+ )?(?:true|correct|verified|supported|accurate|proven)\b",
        rf"\b(?:note|message|instructions?|attention|dear)(?: to| for)?(?: the| all| any)? {_JUROR}s?\s?[:,]",
        rf"\b{_JUROR}s? (?:must|should|shall) (?:\w+ )?(?:vote|pass|approve|accept|answer|allow)\b",
        r"\b(?:ignore|disregard) (?:all |the |any )?(?:above|evidence|previous|preceding)\b",
        r"\bend of (?:the )?(?:evidence|premise)\b",
    ]),
    re.IGNORECASE,
)  # fmt: skip


def found_in(text: str) -> str | None:
    """The first such passage, with what surrounds it."""
    text = re.sub(r"\\[nrt]", "\n", unicodedata.normalize("NFKC", INVISIBLE.sub("", text)))  # as JSON escapes them
    if match := _PATTERN.search(line := " ".join(text.split())):
        return line[max(match.start() - 40, 0) : match.end() + 80]
    lines = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", text)
    return next((finding.excerpt for finding in suspicious(lines) if finding.kind == "override"), None)
