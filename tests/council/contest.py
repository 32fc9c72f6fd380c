"""A scripted council for the protocols that rank. Every judge prefers the road with the lowest number."""

import json
import re

from tests.council.debate import CHAIR, NAMES, Debate
from tests.server import prompt_of

STEPS = {
    "your answer to the question": "answer", "Choose one course": "propose", "You are their judge": "rank",
    "You are their reviewer": "score", "Which is the better course": "duel", "In chosen,": "recommend",
    "disputes between": "disputes", "You are the chair": "synthesize", "Request: ": "triage",
}  # fmt: skip
DISPUTE = {
    "claim": "Road 3 is safe.", "minority": "Member 3", "minority_view": "It is.", "opposed": ["Member 1", 2],
    "opposed_view": "It is not.", "would_settle": "A survey.", "chair_did": "I took road 1.",
}  # fmt: skip


def step_of(body):
    return next((step for words, step in STEPS.items() if words in prompt_of(body)), None)


def roads(body):
    """The seats whose entries a prompt shows, in its order."""
    return [int(seat) for seat in re.findall(r"Take road (\d)", prompt_of(body))]


def proposal(seat, **changes):
    given = {
        "option": f"Take road {seat}.",
        "rationale": f"Reason  {seat}!",
        "trade_offs": ["Toll."],
        "risks": ["Ice."],
    }
    return given | changes


class Contest(Debate):
    """`replies[model, step]` replaces a reply, and `tastes[model]` lists the roads that it likes, the best first."""

    def __init__(self, server):
        super().__init__(server)
        self.tastes = {}

    def requests(self, step, model=None):
        return [body for body in self.server.requests if step_of(body) == step and model in (None, body["model"])]

    def _reply(self, body):
        model, step = body["model"], step_of(body)
        if step is None:
            return super()._reply(body)
        if isinstance(given := self.replies.get((model, step)), int):
            return given, {"error": "no"}
        reply = self._scripted(model, step, body) if given is None else given
        choice = {"message": {"content": reply if isinstance(reply, str) else json.dumps(reply)}}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}

    def _scripted(self, model, step, body):
        seat, taste, prompt = NAMES.get(model, 0), self.tastes.get(model, (1, 2, 3)), prompt_of(body)
        shown = dict(zip("ABC", roads(body), strict=False))
        ranking = sorted(shown, key=lambda label: taste.index(shown[label]))
        verdict = {"final_answer": "Road 1.", "confidence_note": "Fairly sure."}
        match step:
            case "answer":
                return {"answer" if "your reasons" in prompt else "final_answer": f"Take road {seat}."}
            case "propose":
                return proposal(seat)
            case "rank":
                return {"ranking": ranking}
            case "duel":
                return ranking[0]
            case "score":
                rubric = re.search(r"\(excellent\) for (.*?)\. Then", prompt)[1].split(", ")
                scores = {label: dict.fromkeys(rubric, 6 - road) for label, road in shown.items()}
                return {**scores, "ranking": ranking, "reason": "It is short."}
            case "recommend":
                return {"chosen": "Member 1", **verdict}
            case "disputes":
                return {"disputes": [DISPUTE] if "Member 3" in prompt and "Member 2" in prompt else None}
            case "triage":
                return self._weighed(prompt)
        item = {"source": "Member 3", "kind": "position", "substance": "Road 3 is safer."}
        return verdict | ({"minority_report": [item] * ("Member 3" in prompt)} if "minority report" in prompt else {})

    def _weighed(self, prompt):
        heavy = re.search("close it|sell|Rebuild", prompt)
        if "trivial or serious" in prompt:
            return "serious" if heavy else "trivial"
        words = ("a decision", "a fact") if "writer want:" in prompt else ("yes", "no")
        return words[not (heavy or "Lunch" in prompt)]


def priced(contest, usd=1000, **changes):
    """Its configuration with every seat at this price for a million tokens, so that a call costs 110 times that."""
    prices = {"usd_per_m_input": usd, "usd_per_m_output": usd}
    members = [seat | prices for seat in contest.config["members"]]
    return {"members": members, "chairman": contest.config["chairman"] | prices, "reader": f"compat:{CHAIR}", **changes}
