"""What the trials came to, from their ledgers and nothing else."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import comb
from pathlib import Path
from typing import Any

import venire
from examples.migration.trial import PROTOCOL
from venire import Decision, home
from venire.ledger import reading


@dataclass
class Judged:
    decision: Decision
    true: bool  # the claim, by the oracle


@dataclass
class Result:
    trial: int
    faults: str
    gated: bool
    database: str
    started: float
    story: list[Judged | str] = field(default_factory=list)  # decisions, and the journal's entries
    oracle: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Result":
        """The decisions' ledgers lie beside the trial's."""
        posed, *events = reading.read(path).events
        named = {name: posed.payload[name] for name in ("trial", "faults", "gated", "database")}
        result = cls(**named, started=posed.ts)
        for event in events:
            given = event.payload
            if event.event_type == "claim_judged":
                decision = venire.replay(path.with_stem(given["decision"]))
                assert isinstance(decision, Decision)
                result.story.append(Judged(decision, given["true"]))
            elif event.event_type == "journal_entry":
                result.story.append(f"{given['step'].capitalize()}: {given['entry']}.")
            elif event.event_type == "reconciled":
                result.oracle = given
        return result

    @property
    def judged(self) -> list[Judged]:
        return [part for part in self.story if isinstance(part, Judged)]

    @property
    def jury(self) -> set[str]:
        return {seat.id or "" for one in self.judged for seat in one.decision.students}

    @property
    def succeeded(self) -> bool:
        return bool(self.oracle["finished"] and self.oracle["sound"])

    def title(self) -> str:
        return f"Trial {self.trial} ({self.faults}), gate {'on' if self.gated else 'off'}"

    def verdict(self) -> str:
        if not self.oracle["finished"]:
            return "GAVE UP: the old table still serves"
        found = "{missing} missing, {extra} extra, {mismatched} mismatched, revenue off by {revenue_off}"
        return f"{'PASS' if self.succeeded else 'FAIL'}: {found.format_map(self.oracle)}"


def stored() -> list[Result]:
    """The newest finished run of each trial under VENIRE_HOME, by the jury and on the database that were last used."""
    results = [one for one in map(Result.read, _trials(home.folder("ledgers").glob("*.jsonl"))) if one.oracle]
    results.sort(key=lambda one: one.started)
    if not (last := next((one for one in reversed(results) if one.gated), None)):
        return []
    alike = [one for one in results if one.database == last.database and (not one.gated or one.jury == last.jury)]
    newest = {(one.trial, one.gated): one for one in alike}
    return [newest[key] for key in sorted(newest) if (key[0], True) in newest]


def _trials(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        with path.open("rb") as file:
            if f'"protocol":"{PROTOCOL}"'.encode() in file.readline():
                yield path


def pass_k(results: list[Result]) -> list[float]:
    """For each k from 1, the chance that k of these trials, drawn at random, all succeed."""
    good, trials = sum(one.succeeded for one in results), len(results)
    return [comb(good, k) / comb(trials, k) for k in range(1, trials + 1)]


def summary(results: list[Result]) -> dict[str, Any]:
    gated = [one for one in results if one.gated]
    judged = [part for one in gated for part in one.judged]
    return {
        "trials": len(gated),
        "succeeded_gate_off": sum(one.succeeded for one in results if not one.gated),
        "succeeded_gate_on": sum(one.succeeded for one in gated),
        "corrupted_gate_on": sum(not one.oracle["sound"] for one in gated),
        "false_claims": sum(not part.true for part in judged),
        "false_passes": sum(not part.true and part.decision.passed for part in judged),
        "true_claims": sum(part.true for part in judged),
        "false_blocks": sum(part.true and not part.decision.passed for part in judged),
        "fake": any(part.decision.fake for part in judged),
    }
