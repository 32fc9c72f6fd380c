"""Shows deliberations on stderr as their events are recorded."""

import time
from collections import Counter
from collections.abc import Iterator
from textwrap import shorten
from typing import Any

from venire import Event
from venire.reports import PHRASES
from venire.reports.phrases import Phrases
from venire_cli.progress import LOG_SECONDS
from venire_cli.terminal import say

WIDTH = 160


class Live:
    """One deliberation, with a line for each thing that a seat does."""

    def __init__(self) -> None:
        self._round, self._titles, self._words = 0, dict[int, str](), Phrases

    def __call__(self, event: Event) -> None:
        if posed := event.event_type == "task_posed":
            self._round, self._titles = 0, dict(enumerate(event.payload["rounds"], 1))
            self._words = PHRASES.get(event.payload["protocol"], Phrases)
            for seat in _seats(event.payload):
                say(seat)
        if (round := 1 if posed else event.round) > self._round:
            self._round = round
            say(f"Round {round}: {self._titles[round]}")
        if line := _line(event):
            say(f"  {self._words.actor(event.actor)} {shorten(line, WIDTH, placeholder=' ...')}")


def _seats(posed: dict[str, Any]) -> Iterator[str]:
    if why := posed["convening"]:
        yield f"{'A council is convened' if why['convene'] else 'One seat answers'}, because {why['reason']}."
    actors = {f"student:{one['seat']}": one for one in posed["students"]} | {"arbiter": posed["arbiter"]}
    for actor, seat in actors.items():
        if seat:
            title = PHRASES.get(posed["protocol"], Phrases).actor(actor)
            yield f"{title}: {seat['model_id']}{' (outside)' * seat['outside']}"


def _line(event: Event) -> str | None:
    given = event.payload
    match event.event_type:
        case "sheet_submitted":
            return f"holds: {given['sheet']['position']}"
        case "objection_raised":
            return f"to claim {given['claim_n']} of Student {given['target_seat']}: {given['argument']}"
        case "sheet_revised":
            return f"now holds: {given['sheet']['position']}" if given["diff"]["position_changed"] else "stands firm"
        case "piece_inspected":
            return f"in {given['path']}: {len(given['kept'])} reported, {len(given['dropped'])} dropped"
        case "finding_checked":
            return f"{'confirms' if given['confirms'] else 'rejects'} finding {given['n']}: {given['reason']}"
        case "answer_submitted":
            return f"says: {given['text']}"
        case "ballot_cast":
            ranked = [f"Member {seat}" for seat in given["ballot"]["ranking"]]
            return f"{'ranks' if ranked[1:] else 'scores'} {' over '.join(ranked)}"
        case "attempt_discarded":
            return f"gave a reply that cannot be used: {given['detail']}"
        case "student_absent" | "arbiter_absent":
            return f"is absent ({given['reason']}): {given['detail']}"
        case "injection_flagged":
            return f"is flagged for {given['kind']}: {given['excerpt']}"
    return None


class Counts:
    """Many deliberations, with a line now and then."""

    def __init__(self) -> None:
        self._seen, self._told, self._due = Counter[str](), set[str](), 0.0

    def __call__(self, event: Event) -> None:
        self._seen[event.event_type] += 1
        if event.event_type == "task_posed":
            for line in (line for line in _seats({**event.payload, "convening": None}) if line not in self._told):
                self._told.add(line)
                say(line)
        if event.event_type == "call_made" and time.monotonic() >= self._due:
            self._due, closed = time.monotonic() + LOG_SECONDS, self._seen["session_closed"]
            going = f"{self._seen['task_posed'] - closed:,} in round {event.round}"
            say(f"{closed:,} finished, {going}, {self._seen['call_made']:,} calls made")
