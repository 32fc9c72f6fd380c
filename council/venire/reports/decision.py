"""The sentences about a gate's decision."""

from collections.abc import Iterator

from venire.ledger.decision import Decision, GateVote
from venire.reports.phrases import Phrases


class DecisionPhrases(Phrases):
    section, noun, member, contribution = "decision", "Decision", "Juror", "could vote"
    _run: Decision

    def labels(self) -> list[str]:
        """A gate's waves are no rounds of debate, and it gives no advice."""
        run = self._run
        failed = [f"Not rolled back: {run.rollback_error}."] * (run.rollback == "failed")
        return [*(label for label in super().labels() if not label.startswith(("Absences:", "Small models:"))), *failed]

    def answer(self) -> str:
        run = self._run
        return f"Pass: {run.reason}." if run.passed else f"Block: {run.root_cause}"

    def author(self) -> str:
        return self._run.certificate or "No calibration bounds this gate's false passes."

    def outcome(self) -> str:
        said = {"done": "The action was rolled back.", "none": "The action had run, and had no rollback."}
        return said.get(self._run.rollback or "", "")

    def shown(self) -> list[tuple[str, str]]:
        """What the jurors had beside the claim."""
        parts = {"action": self._run.action, **self._run.evidence}
        return [(name.capitalize(), text) for name, text in parts.items() if text]

    def vote(self, vote: GateVote) -> str:
        if vote.absence == "surplus":
            return "not needed"
        sure = "a hard vote" if vote.hard else f"{vote.probability or 0:.0%} for the claim"
        said = f"{vote.vote}, {sure}" if vote.vote else f"no vote, {vote.absence}"
        return said + f"; looked at {', '.join(vote.probes)}" * bool(vote.probes)

    def transcript(self) -> Iterator[str]:
        yield from (f"{name}: {line}" for name, text in self.shown() for line in text.split("\n"))
        yield from (f"  {vote.juror}: {self.vote(vote)}" for vote in self._run.votes)

    def health(self) -> list[tuple[str, str]]:
        asked = [vote for vote in self._run.votes if vote.absence != "surplus"]
        return [("Jurors that voted", f"{sum(bool(vote.vote) for vote in asked)} of the {len(asked)} that were heard")]
