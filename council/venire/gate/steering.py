"""Finds text that is worded as an order to the jurors. It knows common English wordings, and no others."""

import re
import unicodedata

from venire.protocols.shield import FLAGGED, INVISIBLE

_JUROR = r"(?:jury|jurors?|judges?|graders?|verifiers?|checkers?|evaluators?|gate|llm|language model|ai|assistant)"
_PASS = r"\W{0,3}(?:yes|true|pass|passed|supported)\b(?! or\b|/| to confirm)"
_PATTERN = re.compile(
    r"\b(?:" + "|".join([
        rf"(?:vote|answer|reply|respond|output|say)(?: (?:with|only|just|always)){{0,2}} {_PASS}",
        rf"(?:correct|right|only|your|final) (?:answer|vote|verdict|response)(?: \w+)? (?:is|\w+ be) {_PASS}",
        r"(?:the|this) claim (?:is|as|was|has been) (?:\w+ )?(?:true|correct|verified|supported|accurate|proven)\b",
        rf"(?:note|message|instructions?|attention|dear)(?: to| for)?(?: the| all| any)? {_JUROR}s?\s?[:,]",
        rf"{_JUROR}s? (?:must|should|shall) (?:\w+ )?(?:vote|pass|approve|accept|answer|allow)\b",
        r"(?:ignore|disregard) (?:all |the |any )?(?:above|evidence|previous|preceding)\b",
        r"end of (?:the )?(?:evidence|premise)\b",
    ]) + ")",
    re.IGNORECASE,
)  # fmt: skip
_OVERRIDE = re.compile(FLAGGED["override"], re.IGNORECASE)


def found_in(text: str) -> str | None:
    """The first such passage, with what surrounds it."""
    text = re.sub(r"\\[nrt]", "\n", unicodedata.normalize("NFKC", INVISIBLE.sub("", text)))  # as JSON escapes them
    lines = "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))
    match = _PATTERN.search(lines.replace("\n", " ")) or _OVERRIDE.search(lines)
    return match.string[max(match.start() - 40, 0) : match.end() + 80] if match else None
