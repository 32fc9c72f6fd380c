"""The sentences about a deliberation under the quorum protocol."""

from collections.abc import Iterator

from venire.ledger.debate import Debate, Debater, Objection
from venire.reports.phrases import Phrases, count

SAME = 0.5  # a reader's disagreement below this is one conclusion


class DebatePhrases(Phrases):
    section, member, chair, contribution = "debate", "Student", "Arbiter", "gave a sheet"
    _run: Debate

    def outcome(self) -> str:
        objections = self._run.objections
        if not objections:
            return "No objection was raised."
        landed = sum(one.cited and one.fate in ("withdrawn", "reworded") for one in objections)
        agreeing = sum(one.only_agrees for one in objections)
        said = f"{landed} landed" if landed else "No objection landed"
        return (
            f"{count(len(objections), 'objection')}. {said}: that takes a student who cites it and changes the claim."
            + f" {agreeing} only agreed with the claim or repeated it." * bool(agreeing)
        )

    def against(self, student: Debater, claim: int | None = None, critic: int | None = None) -> list[Objection]:
        return [
            one
            for one in self._run.objections
            if one.target_seat == student.seat and claim in (None, one.claim_n) and critic in (None, one.critic_seat)
        ]

    def fate(self, student: Debater, claim: int) -> tuple[str, str | None]:
        """What became of an opening claim, and its new wording if it has one."""
        if student.diff is None:
            return "not revised", None
        edits = {edit.before.n: edit.after.text for edit in student.diff.claims_edited}
        dropped = claim in [one.n for one in student.diff.claims_dropped]
        return "withdrawn" if dropped else "reworded" if claim in edits else "kept", edits.get(claim)

    def movement(self, student: Debater) -> str:
        if student.diff is None:
            return "Did not revise, so its first sheet stands." if student.opening else "Gave no sheet."
        diff, apart = student.diff, self._run.disagreement("own", student.seat)
        said = "Changed the words of its position" if diff.position_changed else "Held its position"
        if diff.position_changed and apart is not None:
            said += f", and the reader finds {'the same' if apart < SAME else 'another'} conclusion"
        if not diff.declaration_matches_diff:
            said += ". It declared a change" if diff.declared_change else ". It declared no change"
        return f"{said}. Confidence {f'{diff.confidence_delta:+.2f}' if diff.confidence_delta else 'unchanged'}."

    def transcript(self) -> Iterator[str]:
        for student in self._run.students:
            yield ""
            yield f"Student {student.seat}, {student.model_id}"
            if sheet := student.opening:
                yield f"  Position: {self.text(sheet.position)}"
                for claim in sheet.claims:
                    yield f"  {claim.n}. {self.text(claim.text)} [{self.fate(student, claim.n)[0]}]"
                    for one in self.against(student, claim.n):
                        marks = ", cited" * one.cited + ", only agrees" * one.only_agrees
                        yield f"     Student {one.critic_seat} objects{marks}: {self.text(one.argument)}"
            yield f"  {self.movement(student)}"
            if student.revised and student.diff and student.diff.position_changed:
                yield f"  Now: {self.text(student.revised.position)}"

    def health(self) -> list[tuple[str, str]]:
        run, health = self._run, self._run.health()
        apart = [
            f"{value:.2f} in {stage} positions" for stage, value in health["disagreement"].items() if value is not None
        ]
        untrusted = (
            f": {run.reader} failed the control pairs, or could not be read"
            if run.reader and not run.comparisons
            else ""
        )
        rows = {
            "Positions changed": f"{health['positions_changed']} of {len(run.present)}. Over many deliberations, none "
            "would mean that critique does nothing, and all that students follow the herd.",
            "Disagreement": f"{', '.join(apart)}, from 0 to 1, as read by {run.reader}"
            if apart
            else f"not measured{untrusted}",
            "Declarations at odds with the diff": str(health["declarations_at_odds"]),
            "Skeptic": f"Student {run.skeptic_seat}" if run.skeptic_seat else "none",
        }
        return [*rows.items(), *super().health()]
