"""Finds the options among the likeliest next tokens, for a seat whose tokenizer is out of reach."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from venire_serving.contract import Absence, Outcome, Reading, Writing
from venire_serving.options import spellings

TOP = 20  # log-probabilities asked for: the most that servers commonly give
WORTH_FOLLOWING = 0.01  # a token that only may be an option matters if it has this probability
TELLING = 3  # bytes; a shorter start, such as the "I" of "I cannot", does not yet mean "incorrect"


class Token(NamedTuple):
    data: bytes  # a token may be part of a letter
    probability: float

    def text(self) -> str:
        """Empty for part of a letter, which a prompt cannot end in."""
        text = self.data.decode(errors="replace")
        return "" if "\ufffd" in text else text

    def owners(self, written: str, options: Sequence[str]) -> tuple[list[int], bool]:
        """The options that the reply could be once this token is added, and whether that is settled."""
        reply = (written.encode() + self.data).removeprefix(b" ").lower()
        spelled = [[text.encode().lower() for text in texts] for texts in spellings("", options)]
        begun = [at for at, texts in enumerate(spelled) if self.data and any(text.startswith(reply) for text in texts)]
        if not begun:  # "1" followed by anything but the "0" of "10"
            ended = [at for at, option in enumerate(options) if option.casefold() == written.strip().casefold()]
            return ended, bool(ended)
        return begun, len(begun) == 1 and (len(reply) >= TELLING or reply in spelled[begun[0]] or not self.text())


def reading_of(masses: Sequence[float], listed: Sequence[Token]) -> Outcome:
    """An option that is not listed is not impossible: it gets half of the most that it could have."""
    found = Reading.of(masses)
    if isinstance(found, Absence):
        return found
    probabilities = [token.probability for token in listed]
    unlisted = max(min(*probabilities, 1 - sum(probabilities), max(masses)), 1e-9) / 2
    filled = [mass or unlisted for mass in masses]
    return Reading([mass / sum(filled) for mass in filled], found.mass)


def first_token_reading(writing: Writing, options: Sequence[str]) -> Reading | None:
    """None unless the reply's first token was listed, and each likely one in its place settles the option."""
    written = b"".join(bytes(token[0][0]) for token in writing.logprobs).strip()
    if not writing.logprobs or not written.startswith(writing.text.strip().encode(errors="replace")):
        return None  # the tokens are those of its thinking
    listed, masses = [Token(bytes(data), math.exp(log)) for data, log in writing.logprobs[0][1:]], [0.0] * len(options)
    for token in listed:
        owners, certain = token.owners("", options)
        if certain:
            masses[owners[0]] += token.probability
        elif owners and token.probability >= WORTH_FOLLOWING:
            return None
    reading = reading_of(masses, listed)
    return reading if isinstance(reading, Reading) and reading.mass > 0.5 else None
