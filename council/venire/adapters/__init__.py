"""Puts a gate before the irreversible tools of an agent. Each framework has a module, which alone imports it."""

import asyncio
import json
from collections.abc import Collection, Mapping
from functools import partial
from itertools import starmap
from typing import Any
from weakref import WeakKeyDictionary

from venire.errors import SetupError, nearest
from venire.gate.blocked import GateBlocked
from venire.gate.gate import Gate
from venire.gate.proposal import Given, bound, labelled
from venire.ledger.decision import Decision

LONGEST_EVIDENCE = 4000  # characters that an agent is told
Irreversible = Mapping[str, Given]  # for each tool's name, the claim that must hold before it runs


class ToolGate:
    """A claim and the snapshot are values, or functions of the tool's name and arguments."""

    def __init__(
        self, gate: Gate, irreversible: Irreversible, snapshot_state: Given, known: Collection[str] | None = None
    ) -> None:
        if not isinstance(irreversible, Mapping) or not irreversible:
            raise SetupError("Name the irreversible tools in a mapping, each with its claim.")
        for name in irreversible:
            if known is not None and name not in known:  # a slip of the pen would leave a tool unguarded
                raise SetupError(f"There is no tool {name!r} to guard; {nearest(name, known)}")
        self._gate, self.claims, self._snapshot = gate, dict(irreversible), snapshot_state
        self._turns = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()

    @property
    def turn(self) -> asyncio.Lock:
        """One irreversible call holds it at a time, so that each is checked against what the one before it left."""
        return self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock())

    def refusal(self, tool: str, arguments: Any) -> str | None:
        """What to tell the agent, or None if the tool may run."""
        return refusal(self._gate.decide(**self._proposal(tool, arguments))) if tool in self.claims else None

    async def arefusal(self, tool: str, arguments: Any) -> str | None:
        return refusal(await self._gate.adecide(**self._proposal(tool, arguments))) if tool in self.claims else None

    def _proposal(self, tool: str, arguments: Any) -> dict[str, Any]:
        claim, state = bound([self.claims[tool], self._snapshot], tool, arguments)
        return {"claim": claim, "state": state, "action": partial(_call, tool, arguments)}


def refusal(decision: Decision) -> str | None:
    if decision.passed:
        return None
    evidence = "\n".join(filter(None, [decision.state, *starmap(labelled, decision.probed.items())]))
    cut = " (cut here)" * (len(evidence) > LONGEST_EVIDENCE)
    return f"{GateBlocked(decision)}\nClaim: {decision.claim}\nEvidence: {evidence[:LONGEST_EVIDENCE]}{cut}"


def _call(tool: str, arguments: Any) -> str:
    return f"{tool} {json.dumps(arguments, ensure_ascii=False, default=str)}"
