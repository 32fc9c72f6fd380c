"""What code can tell from words alone: what a revision changed, and which objections only agree."""

import re
from difflib import SequenceMatcher
from typing import Any

from venire.papers.quorum import Claim, Sheet
from venire.prompts import openings

SAME_CLAIM, RESTATED = 0.5, 0.7  # shares of words in common, in order
MOST_WORDS = 400  # compared by similarity, which takes time in their square
_AGREES = re.compile(
    r"\b(?:I (?:\w+ly )?(?:agree|concur)|no (?:real |major )?objections?|nothing to (?:add|object)|well (?:said|argued)"
    r"|(?:good|great|fair|valid|excellent) point"
    r"|(?:claim(?: \d)?|statement|argument|point|this) (?:is|seems) (?:\w+ly )?"
    r"(?:correct|right|true|valid|accurate|sound|reasonable|well.supported))\b",
    re.IGNORECASE,
)
_OBJECTS = re.compile(
    r"\b(?:but|however|yet|though|although|only|unless|except|not|cannot|never|fails?|ignores?|overlooks?|wrong)\b|n't\b",
    re.IGNORECASE,
)
_NEXT_SENTENCE = re.compile(r"[a-z]{3}[.!?]\s+[A-Z]")


def _words(text: str) -> list[str]:
    """Signs and decimal points stay with their numbers, and each Chinese or Japanese character is a word."""
    return re.findall(r"[\u3040-\u9fff]|[-+]?\d+(?:[.,]\d+)*|[^\W\d_\u3040-\u9fff]+|[<>=%$+#]", text.casefold())


def same(one: str, other: str) -> bool:
    """But for case, spacing, and the punctuation that ends a clause. Any other sign may carry the meaning."""
    first, second = (re.sub(r"[.,;:!](?=\s|$)", "", text.casefold()).split() for text in (one, other))
    return first == second


def similarity(one: str, other: str) -> float:
    return SequenceMatcher(None, _words(one)[:MOST_WORDS], _words(other)[:MOST_WORDS], autojunk=False).ratio()


def only_agrees(argument: str, claim: str) -> bool:
    """Whether an objection says its claim again, or praises it with no word of contrast."""
    for opening in openings.OBJECTION:  # the grammar's words, and not the critic's
        argument = argument.removeprefix(opening)
    if set(_words(argument)) <= {*_words(claim), "that", "the", "fact"} and similarity(argument, claim) >= RESTATED:
        return True
    return bool(_AGREES.search(argument)) and not _OBJECTS.search(argument)


def has_several_sentences(text: str) -> bool:
    return bool(_NEXT_SENTENCE.search(text))


def diff(before: Sheet, after: Sheet, declared: bool) -> dict[str, Any]:
    """Claims are matched by their words, so that withdrawing one does not make the rest look changed.

    Any other word in the position counts as a change: one "not" is enough to reverse it.
    """
    pairs = _match(before.claims, after.claims)
    moved = not same(before.position, after.position)
    return {
        "position_changed": moved,
        "position_similarity": round(similarity(before.position, after.position), 4),
        "claims_added": [new.model_dump() for new in after.claims if new.n not in {one.n for _, one in pairs}],
        "claims_dropped": [old.model_dump() for old in before.claims if old.n not in {one.n for one, _ in pairs}],
        "claims_edited": [
            {"before": old.model_dump(), "after": new.model_dump()}
            for old, new in pairs
            if not same(old.text, new.text)
        ],
        "confidence_delta": round(after.confidence - before.confidence, 4),
        "declared_change": declared,
        "declaration_matches_diff": declared == moved,
    }


def _match(before: list[Claim], after: list[Claim]) -> list[tuple[Claim, Claim]]:
    scored = [(similarity(old.text, new.text), old, new) for old in before for new in after]
    pairs: list[tuple[Claim, Claim]] = []
    for score, old, new in sorted(scored, key=lambda entry: -entry[0]):
        if score >= SAME_CLAIM and all(old.n != one.n and new.n != other.n for one, other in pairs):
            pairs.append((old, new))
    return sorted(pairs, key=lambda pair: pair[0].n)
