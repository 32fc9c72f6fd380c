"""Gets each juror's vote on one proposal: its choice of probes, their results, and then its read."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Coroutine, Hashable, Mapping
from functools import partial
from typing import Any

from venire.account import Account
from venire.blocking import Result
from venire.budget import Purse
from venire.errors import InputError, UnavailableError
from venire.gate.bench import Bench, Sitter
from venire.gate.blocked import described
from venire.gate.counting import Ruling
from venire.gate.proposal import Probe, Proposal, labelled, shown
from venire.jury.verdict import DIGITS, Vote
from venire.jury.voter import Case, Voter
from venire.ledger.decision import GateVote
from venire.prompts import gate as prompts
from venire.resident import Caller
from venire_serving.contract import PASSING, Absence, Reading

MARGIN = 0.25  # a read this close to even is no vote, so a seat that cannot judge the evidence has none
RUNNER_UP = 0.5  # a probe is chosen too if it has this share of the favourite's probability
PATIENCE = 0.5  # of the gate's timeout, for a seat beyond this process, so that others can stand in for it


class HaltError(Exception):
    """Ends the whole decision, and not just the vote of the juror that met it."""

    def __init__(self, ruling: Ruling) -> None:
        self.ruling = ruling


class Polling:
    def __init__(
        self, bench: Bench, proposal: Proposal, probes: Mapping[str, Probe], caller: Caller, purse: Purse,
        found: Callable[[str, str], None],
    ) -> None:  # fmt: skip
        """`found` is told each probe's result before any juror sees it."""
        self._bench, self._proposal, self._probes, self._caller, self._found = bench, proposal, probes, caller, found
        self.accounts: dict[str, Account] = defaultdict(lambda: Account(purse))
        self.cases: dict[str, Case] = {}
        self._shared: dict[Hashable, asyncio.Task[Any]] = {}
        self._gone: dict[Hashable, Absence] = {}

    async def ask(self, sitter: Sitter) -> GateVote:
        cast = GateVote(juror=sitter.juror.name, family=sitter.family)
        outcome = self._gone.get(_seat(sitter)) or await self._within_patience(sitter, cast)
        if isinstance(outcome, Absence):
            cast.absence, cast.detail = outcome.kind, outcome.detail.encode(errors="replace").decode()
            if outcome.kind in PASSING:
                self._gone[_seat(sitter)] = outcome
            return cast
        cast.probability = yes = round(float(outcome.probabilities[0]), DIGITS)
        cast.hard, cast.reasons = outcome.hard, list(outcome.reasons)
        if abs(yes - 0.5) > MARGIN:
            cast.vote = "yes" if yes > 0.5 else "no"
        else:
            cast.absence, cast.detail = "unsure", f"its probability of yes was {yes:.0%}"
        return cast

    async def stop(self) -> None:
        for task in self._shared.values():
            task.cancel()
        await asyncio.gather(*self._shared.values(), return_exceptions=True)

    async def _within_patience(self, sitter: Sitter, cast: GateVote) -> Vote | Absence:
        patience = None if sitter.local else self._bench.settings.timeout * PATIENCE
        try:
            async with asyncio.timeout(patience) as clock:
                return await self._vote(sitter, cast)
        except TimeoutError as error:
            return Absence("timeout", f"no vote came within {patience:g} seconds" if clock.expired() else repr(error))
        except HaltError:
            raise
        except Exception as error:
            return Absence("outage" if isinstance(error, UnavailableError) else "error", described(error))

    async def _vote(self, sitter: Sitter, cast: GateVote) -> Vote | Absence:
        juror, account = sitter.juror, self.accounts[sitter.juror.name]
        await self._bench.open(juror)
        cast.probes = list(self._probes)
        if len(self._probes) > 1 and not self._bench.calibration:  # whose cases showed all their evidence
            cast.probes = await self._once(_seat(sitter), lambda: self._choose(sitter))
        results = [await self._once(name, partial(self._run, name)) for name in cast.probes]
        claim, state, action = self._proposal
        self.cases[juror.name] = case = prompts.PROMPT.case(claim, [state, *results], action)
        voter = Voter(juror, prompts.FORM, prompts.PROMPT, self._bench.leans, self._bench.settings.reason, account)
        return (await voter.vote([case]))[0]

    async def _choose(self, sitter: Sitter) -> list[str]:
        """A juror that makes no choice is shown them all."""
        read = prompts.choice(self._proposal.claim, {name: probe.purpose for name, probe in self._probes.items()})
        (outcome,) = await sitter.juror.read([read], 0, account=self.accounts[sitter.juror.name])
        if not isinstance(outcome, Reading):
            return list(self._probes)
        least = RUNNER_UP * max(outcome.probabilities)
        return [name for name, share in zip(self._probes, outcome.probabilities, strict=True) if share >= least]

    async def _run(self, name: str) -> str:
        try:
            if not (result := shown(await self._caller(self._probes[name].run), "Its result")):
                raise InputError("it returned nothing")
            self._found(name, result)
        except HaltError:
            raise
        except Exception as error:
            raise HaltError(Ruling("failed", f"the probe {name!r} failed: {described(error)}")) from error
        return labelled(name, result)

    async def _once(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        if key not in self._shared:
            self._shared[key] = asyncio.create_task(work())
        result: Result = await asyncio.shield(self._shared[key])
        return result


def _seat(sitter: Sitter) -> Hashable:
    return sitter.juror.config.id, sitter.juror.config.url
