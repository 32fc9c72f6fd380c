"""Reads and writes as JSON, for a fleet. A batch's texts are sent once, each as what it adds to the one before."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from venire_serving.contract import Absence, Message, Outcome, Read, Reading, Sampling, Write, Writing, Written

MOST_CHARACTERS = 1 << 26  # of a batch's prompts, once they are put together


def pack_reads(reads: Sequence[Read]) -> dict[str, Any]:
    texts = sorted({message["content"] for read in reads for message in read.messages})
    places = {text: place for place, text in enumerate(texts)}
    kept = [_common(before, text) for before, text in zip(["", *texts], texts, strict=False)]
    return {
        "texts": [(length, text[length:]) for length, text in zip(kept, texts, strict=True)],
        "reads": [
            {"messages": [{**one, "content": places[one["content"]]} for one in read.messages], "options": read.options}
            for read in reads
        ],
    }


def _common(one: str, other: str) -> int:
    return bisect_left(range(1, len(one) + 1), True, key=lambda length: not other.startswith(one[:length]))


def check_reads(batch: dict[str, Any]) -> None:
    """Raises `ValueError` for a batch that could not be put together, and `OverflowError` for one too large."""
    lengths = [0]
    for kept, added in batch["texts"]:
        if kept > lengths[-1]:
            raise ValueError("a text keeps more characters than the one before it has")
        lengths.append(kept + len(added))
    contents = [message["content"] for read in batch["reads"] for message in read["messages"]]
    if any(isinstance(content, int) and content >= len(batch["texts"]) for content in contents):
        raise ValueError("a message names a text that is not there")
    if max(sum(lengths), sum(lengths[one + 1] if isinstance(one, int) else 0 for one in contents)) > MOST_CHARACTERS:
        raise OverflowError(f"a batch's prompts may have {MOST_CHARACTERS:,} characters in all")


def unpack_reads(batch: dict[str, Any]) -> list[Read]:
    texts = [""]
    for kept, added in batch["texts"]:
        texts.append(texts[-1][:kept] + added)

    def message(role: str, content: str | int) -> Message:
        return Message(role=role, content=content if isinstance(content, str) else texts[content + 1])

    return [Read([message(**one) for one in read["messages"]], tuple(read["options"])) for read in batch["reads"]]


def pack_write(write: Write) -> dict[str, Any]:
    return {"messages": write.messages, "schema": write.schema, "sampling": write.sampling._asdict()}


def unpack_write(given: dict[str, Any]) -> Write:
    return Write(given["messages"], given["schema"], Sampling(**given["sampling"]))


def pack_outcome(outcome: Outcome | Written) -> dict[str, Any]:
    return outcome._asdict()


def unpack_reading(given: dict[str, Any]) -> Outcome:
    return Absence(**given) if "kind" in given else Reading(**given)


def unpack_writing(given: dict[str, Any]) -> Written:
    return Absence(**given) if "kind" in given else Writing(**given)
