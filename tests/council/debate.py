"""A scripted council whose every word is known, behind one loopback server."""

import json
import re

from tests.server import prompt_of

NAMES = {"alpha-7b": 1, "bravo-7b": 2, "charlie-7b": 3}
CHAIR = "delta-70b"
ROUNDS = {"Answer the question as JSON": 1, "You are their critic": 2, "Write your answer again": 3, "the arbiter": 4}
TOPICS = {1: ("cost", "speed"), 2: ("risk", "morale"), 3: ("law", "taste")}


def sheet(seat, **changes):
    claims = [{"n": n, "text": f"{topic} {topic}-wise decides."} for n, topic in enumerate(TOPICS[seat], 1)]
    return {
        "position": f"Take road {seat}.",
        "claims": claims,
        "assumptions": [f"premise{seat}"],
        "would_change_my_mind": [f"proof{seat}"],
        "confidence": seat / 10,
        "nuance": f"aside{seat}",
        **changes,
    }


def labels_in(body):
    """The seat behind each label of a critique's prompt."""
    return {label: int(seat) for label, seat in re.findall(r"# Sheet (\w)\nPosition: Take road (\d)", prompt_of(body))}


def round_of(body):
    return next((round for words, round in ROUNDS.items() if words in body["messages"][0]["content"]), 0)


class Debate:
    """`replies[model, round]` replaces a reply: a text, an object, a status, or a list of those to give in turn."""

    def __init__(self, server):
        self.server, self.replies = server, {}
        server.models, server.reply = [*NAMES, CHAIR], self._reply
        seats = [{"id": f"compat:{name}", "url": server.url} for name in server.models]
        self.config = {"members": seats[:3], "chairman": seats[3]}

    def requests(self, round, model=None):
        return [body for body in self.server.requests if round_of(body) == round and model in (None, body["model"])]

    def _reply(self, body):
        model, round = body["model"], round_of(body)
        if not round:
            return self._read(prompt_of(body))
        given = self.replies.get((model, round))
        given = (given.pop(0) if given else None) if isinstance(given, list) else given
        if isinstance(given, int):
            return given, {"error": "no"}
        reply = self._usual(NAMES.get(model), round, body) if given is None else given
        content = reply if isinstance(reply, str) else json.dumps(reply)
        choice = {"message": {"content": content}, "finish_reason": "length" if content.endswith("...") else "stop"}
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}

    def _usual(self, seat, round, body):
        if round == 2:
            labels = re.findall(r"^# Sheet (\w)$", prompt_of(body), re.MULTILINE)
            return {label: [{"claim_n": 1, "argument": f"Rebuttal {'xyz'[seat - 1]} fails."}] for label in labels}
        if round == 4:
            item = {"source": "Student 3", "kind": "position", "substance": "Road 3 is safer."}
            return {"final_answer": "Road 1.", "confidence_note": "Fairly sure.", "minority_report": [item]}
        return sheet(seat, **({"changed_position": False} if round == 3 else {}))

    def _read(self, prompt):
        """Two answers differ if their numbers do, or if one holds a word of the controls' opposites."""
        first, second = re.findall(r"(?:First|Second) answer: (.*)", prompt)
        marks = [re.findall(r"\d|keep|should accept|car\b", answer) for answer in (first, second)]
        return 200, {"choices": [{"message": {"content": "yes" if marks[0] == marks[1] else "no"}}]}
