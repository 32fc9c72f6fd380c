"""The rules by which a gate's votes become a decision."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol

from venire.calibration.cascade import Cascade
from venire.errors import SetupError
from venire.jury.verdict import DIGITS, Verdict
from venire.ledger.decision import GateVote, Outcome

ONE_FAMILY = "only one family voted for the claim"


class Ruling(NamedTuple):
    outcome: Outcome
    reason: str


class Rule(Protocol):
    @property
    def waves(self) -> Sequence[Sequence[str]]:
        """The jurors that are asked at once."""
        ...

    def rule(self, votes: Sequence[GateVote]) -> Ruling | None:
        """Is given the votes so far, in the order of the waves. None asks for another, and the last never gets it."""
        ...

    def needed(self, votes: Sequence[GateVote]) -> int:
        """How many more votes it takes, at the least, for a side to win."""
        ...


class AheadByK:
    """The first side to lead by `k` decides."""

    def __init__(self, families: Mapping[str, str], k: int) -> None:
        names, self._families, self._k = list(families), families, k
        self.waves = [names[at : at + k] for at in range(0, len(names), k)]

    def rule(self, votes: Sequence[GateVote]) -> Ruling | None:
        yes, no = _tally(votes)
        if no - yes >= self._k:
            return Ruling("rejected", f"the jury rejected the claim, {no} to {yes}")
        if yes - no >= self._k and _is_broad(votes, self._families):
            return Ruling("passed", f"the jury accepted the claim, {yes} to {no}")
        if abs(yes - no) + len(self._families) - len(votes) >= self._k and len(votes) < len(self._families):
            return None
        why = ONE_FAMILY if yes - no >= self._k else f"neither side led by {self._k}, with {yes} for and {no} against"
        return _undecided(votes, why)

    def needed(self, votes: Sequence[GateVote]) -> int:
        yes, no = _tally(votes)
        return max(self._k - abs(yes - no), 1)


class Certified:
    """A calibration's cascade decides. If it passes on one family's word, further jurors are asked, only to block."""

    def __init__(self, families: Mapping[str, str], cascade: Cascade) -> None:
        self._families, self._cascade = families, cascade
        self.waves = [*cascade.waves, *([name] for name in families if not any(name in wave for wave in cascade.waves))]

    def rule(self, votes: Sequence[GateVote]) -> Ruling | None:
        verdict, cast = Verdict("", ""), {one.juror: one for one in votes}
        for at, wave in enumerate(self._cascade.waves):
            if not cast.keys() >= set(wave):
                return None
            for name in wave:
                enter(cast[name], verdict)
            if not self._cascade.settle(at, [verdict]):
                break
        if verdict.verdict == "no":
            return Ruling("rejected", "the calibrated jury rejected the claim")
        if verdict.verdict != "yes":
            return _undecided(votes, (verdict.reason or "").partition(" (")[0])
        if _is_broad(votes, self._families):
            return Ruling("passed", "the calibrated jury accepted the claim")
        return None if len(votes) < len(self._families) else _undecided(votes, ONE_FAMILY)

    def needed(self, votes: Sequence[GateVote]) -> int:
        """A cascade hears each wave whole."""
        return len(self._families)


def enter(vote: GateVote, verdict: Verdict) -> None:
    """A calibration weighs even a read that is too close to count as a vote."""
    if vote.probability is None:
        verdict.votes[vote.juror] = None
        verdict.absences[vote.juror] = {"kind": vote.absence or "", "detail": vote.detail}
    else:
        verdict.votes[vote.juror] = {"yes": vote.probability, "no": round(1 - vote.probability, DIGITS)}
        verdict.hard += [vote.juror] * vote.hard


def bound_on_passes(cascade: Cascade) -> str:
    certificate = cascade.certificate
    if not certificate or certificate.option != "yes":
        raise SetupError("The calibration has no bound on false passes; make one with Gate.calibrate.")
    if not certificate.holds:
        raise SetupError(f"The calibration would block every action. {certificate.sentence()}")
    return certificate.sentence()


def _tally(votes: Sequence[GateVote]) -> tuple[int, int]:
    sides = [one.vote for one in votes]
    return sides.count("yes"), sides.count("no")


def _is_broad(votes: Sequence[GateVote], families: Mapping[str, str]) -> bool:
    return len({one.family for one in votes if one.vote == "yes"}) >= min(len(set(families.values())), 2)


def _undecided(votes: Sequence[GateVote], why: str) -> Ruling:
    absent = [one for one in votes if one.absence]
    missing = (
        f"; {len(absent)} gave no vote, such as {absent[0].juror}: {absent[0].detail.rstrip('.')}" if absent else ""
    )
    if all(one.probability is None for one in votes):
        return Ruling(
            "timeout" if all(one.absence == "timeout" for one in votes) else "failed", f"no juror voted{missing}"
        )
    return Ruling("no_consensus", why + missing)
