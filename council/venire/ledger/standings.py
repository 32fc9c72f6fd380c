"""Ballots, and the standings that they add up to."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any, Self

from pydantic import BaseModel

TOP_SCORE = 5  # on a dimension of a rubric
DECIMALS = 4  # points that are equal to this many are tied


class Duel(BaseModel):
    """Two proposals, read in both orders."""

    seats: tuple[int, int]
    first_shown: tuple[float, float]  # the probability of the one shown first: in this order, and in the other
    hard: bool = False

    @property
    def consistent(self) -> bool:
        """Whether the same proposal won in both orders."""
        return (self.first_shown[0] - 0.5) * (self.first_shown[1] - 0.5) < 0


class Ballot(BaseModel):
    """One judge's view of some entries, none of them its own."""

    judge: int  # a member's seat, or 0 for the chair, which only breaks ties
    shown: dict[str, int]  # the seats, by the labels and in the order that it saw
    ranking: list[int]  # the best first
    points: dict[int, float]  # the share of its rivals that each beat; empty if there was no rival
    scores: dict[int, dict[str, int]] = {}
    reason: str | None = None
    duels: list[Duel] = []

    @classmethod
    def ranked(cls, judge: int, shown: Mapping[str, int], labels: Sequence[str], **more: Any) -> Self:
        """Borda's count, scaled so that ballots of any length weigh the same."""
        ranking, rivals = [shown[label] for label in labels], len(labels) - 1
        points = {seat: 1 - at / rivals for at, seat in enumerate(ranking)} if rivals else {}
        return cls(judge=judge, shown=dict(shown), ranking=ranking, points=points, **more)


class Standing(BaseModel):
    seat: int
    place: int | None  # None if nobody ranked it
    points: float | None  # the mean over the members' ballots that hold it
    ballots: int
    tied: bool = False
    by_chair: bool = False  # the chair broke its tie

    def told(self, among: int) -> str:
        return (
            "not ranked" if self.place is None else f"{'tied for' if self.tied else 'ranked'} {self.place} of {among}"
        )


def standings(seats: Iterable[int], ballots: Sequence[Ballot]) -> list[Standing]:
    """The best first. Points are means: a sum would reward an absent judge, whose rivals each lack a ballot."""
    given = {seat: [one.points[seat] for one in ballots if one.judge and seat in one.points] for seat in seats}
    means = {seat: round(fmean(points), DECIMALS) for seat, points in given.items() if points}
    chairs = {seat: round(won, DECIMALS) for one in ballots if not one.judge for seat, won in one.points.items()}
    keys = {seat: (means.get(seat, 0), chairs.get(seat, 0)) for seat in given if seat in means or seat in chairs}
    tied = {seat for seat, key in keys.items() if list(keys.values()).count(key) > 1}
    table = [
        Standing(
            seat=seat, points=means.get(seat), ballots=len(given[seat]), tied=seat in tied,
            place=1 + sum(key > keys[seat] for key in keys.values()) if seat in keys else None,
            by_chair=seat in chairs and seat not in tied,
        )
        for seat in given
    ]  # fmt: skip
    return sorted(table, key=lambda one: one.place or len(table) + 1)


def ties(table: Sequence[Standing]) -> list[list[int]]:
    """The groups that share a place. With no ballot at all, that is everyone."""
    if all(one.place is None for one in table):
        return [[one.seat for one in table]] if len(table) > 1 else []
    places = dict.fromkeys(one.place for one in table if one.tied)
    return [[one.seat for one in table if one.place == place] for place in places]
