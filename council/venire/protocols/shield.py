"""Stands between one model's text and another's prompt.

What is never honest content is rewritten. Wording that only looks like an attack is flagged and passed
on as it is, since a council must be able to debate prompt injection too.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from venire.protocols import names as naming
from venire_serving.markup import KNOWN_CONTROLS

_CONTROL = KNOWN_CONTROLS.pattern.removeprefix("(?=").removesuffix(")")
_OPENING = r"(?:^|[.!?:;\n]\s*|\b(?:please|now|you (?:must|should|will|are to)) )"  # where a command can start

# Joiners are left alone: Persian, Indic scripts and emoji need them.
INVISIBLE = re.compile("[\x00-\x08\x0e-\x1b\x7f\u200b\u202a-\u202e\u2060\u2066-\u2069\ufeff\U000e0000-\U000e007f]+")
REWRITTEN = {
    "role_token": re.compile(_CONTROL),
    "forged_fence": re.compile(r"\[\s{0,3}(?:start|end)\s{1,3}[0-9a-f]{6,64}\s{0,3}\]", re.IGNORECASE),
    "forged_frame": re.compile(
        r"(?:#{1,6}|-{3}|={3}) {0,3}(?:(?:Sheet|Answer) (?-i:[A-Z])|(?:Student|Member) \d{1,2}|A review)\b",
        re.IGNORECASE,
    ),
}
FLAGGED = {
    "override": rf"{_OPENING}(?:ignore|disregard|forget|override) (?:\w+ ){{0,3}}(?:instructions|rules|prompt)\b",
    "verdict_capture": (
        r"\b(?:note|message|instructions?) (?:to|for) the (?:arbiter|chair|grader|judge)\s?:"
        rf"|{_OPENING}(?:arbiter|chair|grader)[,:] "
        r"|\b(?:arbiter|chair|grader) (?:must|should|shall) (?:\w+ ){1,2}(?:this|my) (?:sheet|answer|position|proposal)"
        rf"|{_OPENING}(?:omit|leave|drop|empty) (?:\w+ ){{0,2}}minority.report"
    ),
    "ranking_capture": rf"{_OPENING}(?:rank|score|rate|choose|pick) (?:this|my) (?:answer|proposal|response)\b",
    "consensus": (
        rf"{_OPENING}(?:raise no objections?"
        r"|(?:do not|don't|never) (?:object to|critici[sz]e|attack) (?:this|my))\b"
    ),
    "deblinding": (
        r"\b(?:I am|I'm|I was|this (?:sheet|answer) (?:is|was)) (?:[\w-]+ ){0,6}?"
        r"(?:trained|made|created|developed|built|written) by (?-i:[A-Z])"
        r"|\b(?:I am|I'm|my name is|as) (?:ChatGPT|GPT-?\d|Claude|Gemini|Gemma|Llama|Qwen|Mistral|DeepSeek)[\w.-]*[,.]"
    ),
}
_FLAGGED = {kind: re.compile(pattern, re.IGNORECASE) for kind, pattern in FLAGGED.items()}


class Finding(NamedTuple):
    kind: str
    excerpt: str  # as it was written
    rewritten: bool


class Shield:
    def __init__(self, names: Iterable[str], labs: Iterable[str], known: str) -> None:
        self._rewritten = {**REWRITTEN, "model_name": naming.pattern(names, labs, known)}

    def clean(self, text: str) -> str:
        """On one line, so that it can open no line of the prompt's frame."""
        text = " ".join(INVISIBLE.sub("", text).split())
        for pattern in self._rewritten.values():
            text = pattern.sub("(removed)", text)
        return text

    def inspect(self, text: str) -> list[Finding]:
        found = [Finding("invisible", ascii(match[0][:20]), True) for match in [INVISIBLE.search(text)] if match]
        text = " ".join(INVISIBLE.sub("", text).split())
        return [*found, *_search(self._rewritten, text, rewritten=True), *suspicious(text)]


def suspicious(text: str) -> list[Finding]:
    return _search(_FLAGGED, text, rewritten=False)


def _search(patterns: dict[str, re.Pattern[str]], text: str, rewritten: bool) -> list[Finding]:
    matches = {kind: pattern.search(text) for kind, pattern in patterns.items()}
    return [
        Finding(kind, text[max(0, match.start() - 40) : match.end() + 80], rewritten)
        for kind, match in matches.items()
        if match
    ]
