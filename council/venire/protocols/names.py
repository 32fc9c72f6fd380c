"""The ways in which a model may give away its name, or another seat's."""

import re
from collections.abc import Iterable

WELL_KNOWN = ("ChatGPT", "GPT", "Claude", "Gemini", "Gemma", "Llama", "Qwen", "Mistral", "DeepSeek", "Grok", "Kimi")
_PROPER = r"(?-i:[A-Z])[\w-]*+(?: (?-i:[A-Z])[\w-]++){0,2}"
_MADE = r"(?:trained|made|created|developed|built) by"


def pattern(names: Iterable[str], labs: Iterable[str], known: str) -> re.Pattern[str]:
    """Matches a seated model's name wherever it stands, unless it is in `known`, the text that every seat was given.

    A family or a lab may be an everyday word, so it matches only where the writer claims it. So does a known name.
    """
    given, known = set(names), known.casefold()
    models = {name.rpartition("/")[2] for name in given if name.partition(":")[2] not in given}
    spelt = [parts for model in models if (parts := re.findall(r"[^\W\d_]+|\d+", model)) and parts[0].isalpha()]
    families = {word for word in (*(parts[0] for parts in spelt), *labs) if len(word) > 2}
    whole = [name for name in given | models if re.search(r"[^\W\d_]", name) and not name.isalpha()]
    versions = sorted({parts[0] + _tail(parts[1:]) for parts in spelt if parts[1:] and len(parts[0]) > 2})
    unknown = _any_of(word for word in families if word.casefold() not in known)
    anywhere = [
        _any_of(name for name in whole if name.casefold() not in known),
        *(version for version in versions if not re.search(rf"(?<!\w){version}(?!\w)", known, re.IGNORECASE)),
        rf"{unknown}\d++",
    ]
    name = rf"(?:{'|'.join([_any_of(whole), *versions])}|{_any_of([*families, *WELL_KNOWN])}(?:[- ]?\d[\w.]*(?<!\.))?)"
    signed = rf"{name}(?:,? (?:from|by|{_MADE}) {_PROPER})?"
    claimed = [
        rf"(?:I am|I['\u2019]m|my name is|signed[,:]?) {signed}",
        rf"as {signed}(?=,? (?:I|we|my)\b)|(?-i:As) {signed}(?=,)|this is {name}(?= speaking| here)",
        rf"(?:I am|I['\u2019]m|I was) (?:an? (?:[\w-]++ ){{0,4}}(?:model|assistant|AI),? )?{_MADE} {_PROPER}",
        rf"(?:(?<=named )|(?<=called )|(?<=ed by )|(?<=made by )){unknown}",
    ]
    return re.compile(rf"(?<!\w)(?:{'|'.join([*claimed, *anywhere])})(?!\w)", re.IGNORECASE)


def _tail(parts: list[str]) -> str:
    """Some of the parts that follow a family's name, however they are joined: "Gemini 2.5 Pro", or "OLMo-2"."""
    return rf"(?:[-_ .:]?{_any_of(part.casefold() for part in parts)}){{1,{min(len(parts), 8)}}}"


def _any_of(words: Iterable[str]) -> str:
    return f"(?:{'|'.join(map(re.escape, sorted(set(words), key=len, reverse=True))) or '(?!)'})"
