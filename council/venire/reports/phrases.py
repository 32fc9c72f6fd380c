"""The sentences that the page, the Markdown and the terminal share. None of them flatters a run."""

import re

from venire.ledger.deliberation import Absent, Deliberation, Objection, Student
from venire.papers.fields import CUT

SIGNATURE = "Made by Venire from the record"
ROUNDS = {0: "before the rounds", 1: "sheets", 2: "critique", 3: "revision", 4: "grading"}
SMALL = 2  # billions of parameters
SAME = 0.5  # a reader's disagreement below this is one conclusion
_HIDDEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def visible(value: object) -> object:
    """Controls that could hide or reorder text are spelled out."""
    return _HIDDEN.sub(lambda match: ascii(match[0]).strip("'"), value) if type(value) is str else value


def markdown(value: object) -> str:
    """On one line, with nothing that opens a link, an image, a tag, a mention or a block."""
    text = " ".join(str(visible(str(value))).split())
    text = re.sub(r"[\\`*_\[\]<>|~&#$]|^[-+=]", r"\\\g<0>", text)
    text = re.sub(r"^(\d+)([.)])(?= |$)", r"\1\\\2", text)
    return re.sub(r":(?=//)|(?<=www)\.|@(?=\w)", "\\g<0>\u2060", text, flags=re.IGNORECASE)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


class Phrases:
    signature = SIGNATURE
    USAGE = ("Model", "Calls", "Invalid", "No reply", "Tokens in", "Tokens out", "Seconds", "Cost")

    def __init__(self, run: Deliberation) -> None:
        self._run = run
        self._capped = {one.text for one in run.capped}

    def labels(self) -> list[str]:
        """What must stand beside the verdict wherever it shows."""
        run = self._run
        outside = [seat.model_id for seat in (*run.students, run.arbiter) if seat.outside]
        one_lab = run.single_lab or (len(run.present) > 1 and len({s.lab or s.provider for s in run.present}) == 1)
        later = [absent for absent in run.absences if absent.round > 1]
        found = {
            "FAKE: a fake seat took part, so this deliberation means nothing.": run.fake,
            "Cut short: the record ends before the deliberation closed, so parts of it are missing.": not run.complete,
            "Unverified: the record has no hash chain, so a change to it would not show.": not run.chained,
            f"No verdict: {run.failed_reason}.": run.failed_reason and run.answer is None,
            f"Reduced council: {len(run.present)} of {len(run.students)} students gave a sheet.": run.reduced,
            f"Absences: {count(len(later), 'call')} after the first round brought nothing usable.": later,
            "Single lab: the students come from one lab, so their agreement is weak evidence.": one_lab,
            "Same-lab arbiter: it comes from a student's lab, and may favour that student.": run.arbiter_shares_lab,
            "Cut answer: the answer reached its length limit.": any(one.field.endswith("answer") for one in run.capped),
            f"Small models: students of under {SMALL} billion parameters show the mechanics, not good advice.": all(
                (student.billions or SMALL) < SMALL for student in run.students
            ),
            f"Shield: {count(len(run.flags), 'passage')} may try to steer a seat or to name a model.": run.flags,
            f"Outside: {', '.join(outside)} received the question and the debate.": outside,
            f"Incomplete bill: {', '.join(run.unpriced_seats)} had no price.": run.unpriced_seats,
        }
        return [label for label, holds in found.items() if holds]

    def text(self, written: str) -> str:
        return f"{written} {CUT}" if written in self._capped else written

    def answer(self) -> str:
        own_schema = any(one.field == "answer" for one in self._run.capped)
        note = " (a string in it was cut at its length limit)" if own_schema else ""
        return self.text(self._run.answer or "") + note

    def dissent(self) -> str:
        if self._run.answer is None:
            return "There is no verdict, and so no minority report."
        if not self._run.dissent:
            return "The arbiter reported no dissent. That is its own claim, and no proof that the students agreed."
        full = any(one.field == "minority_report" for one in self._run.capped)
        return "In the arbiter's words." + " The list reached its limit, so there may be more." * full

    def debate(self) -> str:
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

    def against(self, student: Student, claim: int | None = None, critic: int | None = None) -> list[Objection]:
        return [
            one
            for one in self._run.objections
            if one.target_seat == student.seat and claim in (None, one.claim_n) and critic in (None, one.critic_seat)
        ]

    def fate(self, student: Student, claim: int) -> tuple[str, str | None]:
        """What became of an opening claim, and its new wording if it has one."""
        if student.diff is None:
            return "not revised", None
        edits = {edit.before.n: edit.after.text for edit in student.diff.claims_edited}
        dropped = claim in [one.n for one in student.diff.claims_dropped]
        return "withdrawn" if dropped else "reworded" if claim in edits else "kept", edits.get(claim)

    def movement(self, student: Student) -> str:
        if student.diff is None:
            return "Did not revise, so its first sheet stands." if student.opening else "Gave no sheet."
        diff, apart = student.diff, self._run.disagreement("own", student.seat)
        said = "Changed the words of its position" if diff.position_changed else "Held its position"
        if diff.position_changed and apart is not None:
            said += f", and the reader finds {'the same' if apart < SAME else 'another'} conclusion"
        if not diff.declaration_matches_diff:
            said += ". It declared a change" if diff.declared_change else ". It declared no change"
        return f"{said}. Confidence {f'{diff.confidence_delta:+.2f}' if diff.confidence_delta else 'unchanged'}."

    def absence(self, absent: Absent) -> str:
        round = f"round {absent.round} ({ROUNDS.get(absent.round, 'unknown')})"
        return f"{self.actor(absent.actor)}, {absent.model_id}, {round}: {absent.reason}; {absent.detail}"

    def actor(self, name: str) -> str:
        return name.replace(":", " ", 1).capitalize() if name.startswith(("student:", "arbiter")) else name

    def bill(self) -> str:
        run, bill = self._run, self._run.bill
        money = f", {'at least ' * bool(run.unpriced_seats)}${bill.cost:.4f}" if bill.cost else ""
        tokens = count(bill.tokens_in + bill.tokens_out, "token")
        said = f"{count(bill.calls, 'call')}, {tokens}{money}, {run.seconds:.1f} s."
        units = {"cost": "the money", "tokens": "the tokens", "seconds": "the seconds"}
        times = [f"{ratio:.1f}x {units[name]}" for name, ratio in run.multiples().items() if ratio]
        return (
            f"{said} Against {run.baseline.model} answering once: {', '.join(times)}."
            if run.baseline and times
            else said
        )

    def usage(self) -> list[list[str]]:
        return [
            [
                model, *(f"{number:,}" for number in (one.calls, one.invalid_calls, one.provider_errors)),
                f"{one.tokens_in:,}", f"{one.tokens_out:,}", f"{one.seconds:.1f}" if one.seconds else "",
                "no price" if model in self._run.unpriced_seats else f"${one.cost:.4f}" if one.cost else "",
            ]
            for model, one in self._run.usage.items()
        ]  # fmt: skip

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
            "Valid replies": self.percent(health["compliance_rate"]),
            "Declarations at odds with the diff": str(health["declarations_at_odds"]),
            "Fields cut at their limit": f"{health['fields_capped']} of {run.fields}" if run.fields else "not recorded",
            "Skeptic": f"Student {run.skeptic_seat}" if run.skeptic_seat else "none",
        }
        return list(rows.items())

    def percent(self, share: float | None) -> str:
        return "none" if share is None else f"{share:.0%}"
