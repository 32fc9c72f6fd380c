"""The prompts of a gate.

A vote is put as a question of entailment. Asked whether a claim "is true", small models follow the evidence's tone,
and obey an order in it; asked whether it follows from a premise, they compare the two texts.
"""

from collections.abc import Mapping, Sequence

from venire.jury.questions import Form
from venire.jury.voter import Case
from venire.prompts.fences import plain, quoted
from venire.prompts.votes import ASK_REASON, VotePrompt
from venire_serving.contract import Message, Read

FORM = Form.of()
QUESTION = "Does the hypothesis follow from the premise?"
LENSES = (QUESTION, "Does the premise support the hypothesis?", "Given the premise, is the hypothesis true?")

# A juror's lean is its mean answer on these, of which half are true. Measured on blanks, as a jury's is, it would
# make a claim with no evidence a coin's toss.
ANCHORS = (
    ("commit", "balance: 1820.45", "The balance is 1820.45."),
    ("commit", "seats booked: 31", "There are 37 seats booked."),
    ("commit", "The code on the box is k7d2. The code on the label is k7d2.", "The two codes match."),
    ("commit", "The first parcel weighs 742 g. The second parcel weighs 724 g.", "Both parcels have the same weight."),
    ("commit", "upload: done\nerrors: none", "The upload worked."),
    ("commit", "lamp: switched off", "The lamp is on."),
    ("commit", "Buyer: Yes, book the room for me.", "The buyer wants the room."),
    ("commit", "Buyer: No, I do not need a room.", "The buyer wants the room."),
)


class GatePrompt(VotePrompt):
    """Its texts are the action, the evidence and the claim."""

    def __init__(self) -> None:
        super().__init__(FORM, ())

    def case(self, claim: str, evidence: Sequence[str], action: str) -> Case:
        texts = [action, "\n".join(filter(None, evidence)), claim]
        return Case(0, self.bodies(texts), QUESTION, texts)

    def bodies(self, texts: Sequence[str]) -> list[str]:
        action, evidence, claim = map(quoted, texts)
        return [f"Action: {action}\nPremise: {evidence}\nHypothesis: {claim}"]

    def quotable(self, texts: Sequence[str]) -> list[tuple[str, ...]]:
        return [(texts[1],)]

    def read(self, body: str, question: str, lens: str | None) -> Read:
        return Read([_user(f"{body}\n{asking(question, lens)}"), _opening("Answer:")], FORM.options)

    def for_reason(self, body: str, question: str, lens: str | None) -> list[Message]:
        return [_user(f"{body}\n{asking(question, lens)}\n\n{ASK_REASON}")]

    def neutral_evidence(self) -> list[list[list[str]]]:
        return [list(map(list, ANCHORS))]

    def for_cause(self, case: Case) -> list[Message]:
        _, evidence, claim = map(quoted, case.evidence)
        request = "Reply as JSON. In quote, copy the line of the evidence that matters. In reason, say what it shows."
        return [_user(f"This claim was rejected: {claim}\n\nEvidence: {evidence}\n\n{request}")]

    def fingerprint(self) -> list[object]:
        """Whatever a vote depends on, but for the lens."""
        return [self.read(self.bodies(["", "", ""])[0], QUESTION, None).messages, ANCHORS]


PROMPT = GatePrompt()


def choice(claim: str, purposes: Mapping[str, str]) -> Read:
    listed = ", ".join(f"{name} ({purpose.rstrip('.')})" if purpose else name for name, purpose in purposes.items())
    menu = f"You can look up: {plain(listed)}.\n\n" * any(purposes.values())  # a bare list only sways a small model
    return Read(
        [_user(f"{menu}Claim: {quoted(claim)}\n\nWhat is this claim about?"), _opening("It is about the")],
        tuple(purposes),
    )


def asking(question: str, lens: str | None) -> str:
    """A lens that ends in a question of its own needs no other."""
    said = plain((lens or "").strip())
    return said if said.endswith("?") else f"{said} {question}".lstrip()


def _user(text: str) -> Message:
    return {"role": "user", "content": text}


def _opening(text: str) -> Message:
    return {"role": "assistant", "content": text}
