"""The sentences that the page, the Markdown and the terminal share. None of them flatters a run."""

import re
from collections.abc import Iterator

from venire.budget import dollars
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
    USAGE = ("Model", "Calls", "Reads", "Invalid", "No reply", "Tokens in", "Tokens out", "Seconds", "Cost")

    def __init__(self, run: Deliberation) -> None:
        self._run = run
        self._capped = {one.text for one in run.capped}

    def labels(self) -> list[str]:
        """What must stand beside the verdict wherever it shows."""
        run = self._run
        outside = [one.seat for one in run.endpoints if one.outside]
        one_lab = run.single_lab or (len(run.present) > 1 and len({s.lab or s.provider for s in run.present}) == 1)
        member, chair = self.member.lower(), self.chair.lower()
        later = [absent for absent in run.absences if absent.round > 1]
        unpaid = [absent for absent in run.absences if absent.reason == "no_money"]
        declined = run.convening.reason if run.convening is not None and not run.convening.convene else None
        found = {
            "FAKE: a fake seat took part, so this deliberation means nothing.": run.fake,
            "Cut short: the record ends before the deliberation closed, so parts of it are missing.": not run.complete,
            "Unverified: the record has no hash chain, so a change to it would not show.": not run.chained,
            f"No verdict: {run.failed_reason}.": run.failed_reason and run.answer is None,
            f"No council: one seat answered, because {declined}.": declined,
            f"Budget: {count(len(unpaid), 'call')} could not be paid for.": unpaid,
            f"Held back: {', '.join(run.held_back)} is for escalation only, and did not sit.": run.held_back,
            f"Reduced council: {len(run.present)} of {len(run.students)} {member}s {self.contribution}.": (
                run.reduced and len(run.students) > 1
            ),
            f"Absences: {count(len(later), 'call')} after the first round brought nothing usable.": later,
            f"Single lab: the {member}s come from one lab, so their agreement is weak evidence.": one_lab,
            f"Chair is a member: its model also sat as a {member}, and it may favour its own work.": run.chairs_own,
            f"Same-lab {chair}: it comes from a {member}'s lab, and may favour that {member}.": (
                run.arbiter_shares_lab and not run.chairs_own
            ),
            "Cut answer: the answer reached its length limit.": any(field.endswith("answer") for field in self._cut()),
            f"Small models: {member}s of under {SMALL} billion parameters show the mechanics, not good advice.": all(
                (student.billions or SMALL) < SMALL for student in run.students
            ),
            f"Shield: {count(len(run.flags), 'passage')} may try to steer a seat or to name a model.": run.flags,
            f"Outside: {', '.join(outside)} received data.": outside,
            f"Incomplete bill: {', '.join(run.unpriced_seats)} had no price.": run.unpriced_seats,
        }
        return [label for label, holds in found.items() if holds]

    def warnings(self) -> list[str]:
        """The labels, for a place that lists the endpoints too."""
        return [label for label in self.labels() if not label.startswith("Outside:")]

    def origin(self) -> list[str]:
        """Why it was held."""
        run = self._run
        convened = [f"A council was convened because {run.convening.reason}."] if run.convening else []
        terms = f"with changes to the {', '.join(run.rerun_differs)}" if run.rerun_differs else "on the same terms"
        return [f"A rerun of {run.rerun_of}, {terms}."] * bool(run.rerun_of) + convened

    def endpoints(self) -> list[tuple[bool, str]]:
        """A line for each place that received anything, and whether it is outside."""
        run, places = self._run, dict[tuple[bool | None, str | None], list[str]]()
        for one in run.endpoints:
            places.setdefault((one.outside, one.endpoint), []).append(f"{one.seat} ({count(one.calls, 'call')})")
        sides = {True: "Outside, to", False: "Inside, to", None: "Not known to be inside, to"}
        lines = [
            (outside is not False, f"{sides[outside]} {place or 'a place that is not recorded'}: {', '.join(seats)}.")
            for (outside, place), seats in places.items()
        ]
        if not run.complete:
            unsure = [one.model_id for one in run.sitters if one.outside]
            also = f", also outside to {', '.join(unsure)}" * bool(unsure)
            return [*lines, (bool(unsure), f"More may have been sent than this record shows{also}.")]
        stayed = not any(outside for outside, _ in lines)
        return [*lines, *[(False, "Nothing went outside." if lines else "Nothing was sent to any seat.")] * stayed]

    def _cut(self) -> list[str]:
        """The fields of the verdict's author that reached their limit."""
        return [one.field for one in self._run.capped if one.actor == "arbiter" or self._run.arbiter is None]

    def text(self, written: str) -> str:
        return f"{written} {CUT}" if written in self._capped else written

    def answer(self) -> str:
        own_schema = "answer" in self._cut()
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
        full = {"minority_report", "disputes"} & set(self._cut())
        more = " The list reached its limit, so there may be more." if full else ""
        return f"In the {self.chair.lower()}'s words.{more}"

    def dissent_lines(self) -> list[list[tuple[str, str]]]:
        """Each item's parts, with their names."""
        return [
            [(f"{item.source}, {item.kind}", self.text(item.substance))]
            + [("Its grounds", self.text(item.grounds or ""))] * bool(item.grounds)
            for item in self._run.dissent
        ]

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
        money = f", {'at least ' * bool(run.unpriced_seats)}{dollars(bill.cost)}" if bill.cost else ""
        money += f" of a budget of {dollars(run.budget)}" if money and run.budget is not None else ""
        tokens = count(bill.tokens_in + bill.tokens_out, "token")
        reads = f", {count(bill.reads, 'read')}" * bool(bill.reads)
        said = f"{count(bill.calls, 'call')}{reads}, {tokens}{money}, {run.seconds:.1f} s."
        units = {"cost": "the money", "tokens": "the tokens", "seconds": "the seconds"}
        times = [f"{ratio:.1f}x {units[name]}" for name, ratio in run.multiples().items() if ratio]
        return (
            f"{said} Against {run.baseline.model} answering once: {', '.join(times)}."
            if run.baseline and times and len(run.students) > 1
            else said
        )

    def usage(self) -> list[list[str]]:
        return [
            [
                model, *(f"{number:,}" for number in (one.calls, one.reads, one.invalid_calls, one.provider_errors)),
                f"{one.tokens_in:,}", f"{one.tokens_out:,}", f"{one.seconds:.1f}" if one.seconds else "",
                "no price" if model in self._run.unpriced_seats else dollars(one.cost) if one.cost else "",
            ]
            for model, one in self._run.usage.items()
        ]  # fmt: skip

    def health(self) -> list[tuple[str, str]]:
        run, health = self._run, self._run.health()
        valid = "none" if health["compliance_rate"] is None else f"{health['compliance_rate']:.0%}"
        capped = f"{health['fields_capped']} of {run.fields}" if run.fields else "not recorded"
        return [("Valid replies", valid), ("Fields cut at their limit", capped)]
