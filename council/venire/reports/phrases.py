"""The sentences that the page, the Markdown and the terminal share. None of them flatters a run."""

import re
from collections.abc import Iterator

from venire.ledger.deliberation import Deliberation
from venire.ledger.parts import Absent
from venire.papers.fields import CUT

SIGNATURE = "Made by Venire from the record"
SMALL = 2  # billions of parameters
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
    """A protocol with a record of its own has a subclass."""

    section: str | None = None  # names its templates, which stand between the dissent and the absences
    noun, member, chair, contribution = "Deliberation", "Member", "Chair", "contributed"
    signature = SIGNATURE
    USAGE = ("Model", "Calls", "Invalid", "No reply", "Tokens in", "Tokens out", "Seconds", "Cost")

    def __init__(self, run: Deliberation) -> None:
        self._run = run
        self._capped = {one.text for one in run.capped}

    def labels(self) -> list[str]:
        """What must stand beside the verdict wherever it shows."""
        run = self._run
        outside = [seat.model_id for seat in run.sitters if seat.outside]
        one_lab = run.single_lab or (len(run.present) > 1 and len({s.lab or s.provider for s in run.present}) == 1)
        member, chair = self.member.lower(), self.chair.lower()
        later = [absent for absent in run.absences if absent.round > 1]
        found = {
            "FAKE: a fake seat took part, so this deliberation means nothing.": run.fake,
            "Cut short: the record ends before the deliberation closed, so parts of it are missing.": not run.complete,
            "Unverified: the record has no hash chain, so a change to it would not show.": not run.chained,
            f"No verdict: {run.failed_reason}.": run.failed_reason and run.answer is None,
            f"Reduced council: {len(run.present)} of {len(run.students)} {member}s {self.contribution}.": (
                run.reduced and len(run.students) > 1
            ),
            f"Absences: {count(len(later), 'call')} after the first round brought nothing usable.": later,
            f"Single lab: the {member}s come from one lab, so their agreement is weak evidence.": one_lab,
            f"Chair is a member: its model also sat as a {member}, and it may favour its own work.": run.chairs_own,
            f"Same-lab {chair}: it comes from a {member}'s lab, and may favour that {member}.": (
                run.arbiter_shares_lab and not run.chairs_own
            ),
            "Cut answer: the answer reached its length limit.": any(one.field.endswith("answer") for one in run.capped),
            f"Small models: {member}s of under {SMALL} billion parameters show the mechanics, not good advice.": all(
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

    def author(self) -> str:
        run = self._run
        return f"{self.chair}: {run.arbiter.model_id}" if run.arbiter else ", ".join(s.model_id for s in run.students)

    def dissent(self) -> str:
        if self._run.arbiter is None:
            return ""
        if self._run.answer is None:
            return "There is no verdict, and so no minority report."
        if not self._run.dissent:
            return (
                f"The {self.chair.lower()} reported no dissent. That is its own claim, and no proof that the "
                f"{self.member.lower()}s agreed."
            )
        full = any(one.field == "minority_report" for one in self._run.capped)
        return f"In the {self.chair.lower()}'s words." + " The list reached its limit, so there may be more." * full

    def outcome(self) -> str:
        """What the members' work came to, in a sentence or two."""
        return ""

    def transcript(self) -> Iterator[str]:
        """The members' work, as lines for a terminal."""
        return iter(())

    def absence(self, absent: Absent) -> str:
        titles = {number: f" ({title})" for number, title in enumerate(self._run.rounds, 1)}
        round = f"round {absent.round}{titles.get(absent.round, '')}"
        return f"{self.actor(absent.actor)}, {absent.model_id}, {round}: {absent.reason}; {absent.detail}"

    @classmethod
    def actor(cls, name: str) -> str:
        return cls.chair if name == "arbiter" else re.sub("^student:", f"{cls.member} ", name)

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
        return [
            ("Valid replies", self.percent(health["compliance_rate"])),
            (
                "Fields cut at their limit",
                f"{health['fields_capped']} of {run.fields}" if run.fields else "not recorded",
            ),
        ]

    def percent(self, share: float | None) -> str:
        return "none" if share is None else f"{share:.0%}"
