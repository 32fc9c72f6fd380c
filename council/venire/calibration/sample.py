"""Chooses the labelled rows of one question, and parts them into those that fit and those that certify."""

import hashlib
import heapq
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from venire.calibration.cascade import Draw, Flags
from venire.jury.pool import Indexes, shares_of
from venire.jury.questions import Form
from venire.jury.stored import Key
from venire.jury.verdict import Verdict

CERTIFYING = 2 / 3  # of the labels: weights are good after few, and a bound tightens slowly
FEWEST_GROUPS = 20  # fewer shared texts than this are part of the task, as a policy is, and no sample of documents
SMALL_GROUP = 4  # rows; where these could break a bound, the labels are too few for it anyway
COMPARED = 5000  # unlabelled rows
SKEW_CHANCE, SKEW_SIZE = 1e-3, 0.15


@dataclass(frozen=True)
class Sample:
    question: str
    keys: list[Key]
    rows: list[Verdict]
    gold: Indexes  # -1 where the label was skipped or names no answer; any verdict on such a row counts as wrong
    groups: Indexes  # rows that share an id or a document
    certifying: Flags
    draw: Draw
    flaw: str | None  # why these rows can certify nothing, however they were voted on


def lot(seed: str, thing: Hashable) -> bytes:
    """Sorting by it shuffles, and adding things does not change the order of the others."""
    return hashlib.blake2b(ascii((seed, thing)).encode(), digest_size=8).digest()


class _Lottery:
    """Keeps a random `size` of the rows that it is offered."""

    def __init__(self, size: int) -> None:
        self.offered, self._size = 0, size
        self._kept: list[tuple[bytes, int, Key, Verdict]] = []

    def offer(self, key: Key, row: Verdict) -> None:
        self.offered += 1
        (heapq.heappush if self.offered <= self._size else heapq.heappushpop)(
            self._kept, (lot("", self.offered), self.offered, key, row)
        )

    def rows(self) -> dict[Key, Verdict]:
        """In the order in which they were offered."""
        return {key: row for _, _, key, row in sorted(self._kept, key=lambda kept: kept[1])}


class Sampler:
    """Takes one question's rows one at a time, and keeps `most` of the labelled ones."""

    def __init__(self, question: str, form: Form, drawn: Mapping[Key, str | None], most: int) -> None:
        self._question, self._form, self._labels, self._most = question, form, drawn, most
        self._drawn, self._given, self._bare = _Lottery(most), _Lottery(most), _Lottery(COMPARED)

    def offer(self, key: Key, row: Verdict) -> None:
        if key in self._labels:
            label = self._labels[key]
            row.gold = None if label is None else self._form.gold(label)
        (self._drawn if key in self._labels else self._bare if row.gold is None else self._given).offer(key, row)

    def rows(self) -> dict[Key, Verdict]:
        """The drawn ones in the order of the draw, and then as many of the given ones as there is room for."""
        drawn, given = self._drawn.rows(), self._given.rows()
        kept = set(heapq.nsmallest(self._most - len(drawn), given, key=lambda key: lot("room", key)))
        return {key: drawn[key] for key in self._labels if key in drawn} | {k: given[k] for k in given if k in kept}

    def sample(self, documents: Mapping[Key, Hashable], risk: float | None) -> Sample:
        """Where some labels were drawn at random and others given, only the drawn ones certify."""
        rows, drawn = self.rows(), self._drawn.rows()
        draw: Draw = "whole" if not self._bare.offered else "drawn" if drawn else "given"
        shared = len(set(documents.values())) >= FEWEST_GROUPS
        names: dict[Key, Hashable] = {key: documents[key] if shared else key[0] for key in rows}
        flaw = self._skew(list(rows.values())) if draw == "given" and risk and rows else None
        if (distinct := len(set(names.values()))) < FEWEST_GROUPS <= len(rows):
            flaw = f"the labelled rows have only {distinct} different ids, and rows with one id count as one item"
            names = {key: key for key in rows}
        elif risk and (most := max(Counter(names.values()).values(), default=0)) > max(risk * len(rows), SMALL_GROUP):
            flaw = f"{most} of the labelled rows share one document or id, which alone could break the bound unseen"
        eligible = [names[key] for key in rows if risk and (draw != "drawn" or key in drawn)]
        held = _held_out(Counter(eligible), len(rows) * CERTIFYING)
        keys = [key for key in rows if draw != "drawn" or key in drawn or names[key] not in held]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names.values()))}
        return Sample(
            self._question, keys, [rows[key] for key in keys],
            gold=np.array([self._place(rows[key].gold) for key in keys], np.intp),
            groups=np.array([numbers[names[key]] for key in keys], np.intp),
            certifying=np.array([names[key] in held for key in keys], bool), draw=draw,
            flaw=flaw,
        )  # fmt: skip

    def _place(self, gold: Any) -> int:
        name = str(round(gold)) if isinstance(gold, float) else gold
        return self._form.options.index(name) if name in self._form.options else -1

    def _skew(self, labelled: Sequence[Verdict]) -> str | None:
        """Labels are often given to the rows that a jury found hard or flagged. That shows in its first votes."""
        from scipy.stats import ks_2samp  # which takes a second

        bare, options = list(self._bare.rows().values()), self._form.options
        seats = [seat for seat in labelled[0].votes if all(seat in row.votes for row in (*labelled, *bare))][:3]
        for seat in seats:
            ours, theirs = (shares_of(rows, seat, options)[1] for rows in (labelled, bare))
            for trait in (np.max, np.argmax) if len(ours) and len(theirs) else ():
                found = ks_2samp(trait(ours, -1), trait(theirs, -1), method="asymp")
                if found.pvalue < SKEW_CHANCE and found.statistic > SKEW_SIZE:
                    return (
                        f"{seat} votes otherwise on the labelled rows than on the rest, so they are no random sample; "
                        "draw one with `venire label`"
                    )
        return None


def _held_out(sizes: Counter[Hashable], wanted: float) -> set[Hashable]:
    """Whole groups, by a lot on their places, so that further labels leave the earlier ones on their sides."""
    held, rows = set(), 0
    for _, name in sorted((lot("certifying", place), name) for place, name in enumerate(sizes)):
        if rows + sizes[name] / 2 > wanted:
            break
        held.add(name)
        rows += sizes[name]
    return held
