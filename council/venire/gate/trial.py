"""One decision, from its proposal to the end of its record."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from venire.budget import Purse
from venire.errors import VenireError
from venire.gate import steering
from venire.gate.bench import Bench
from venire.gate.blocked import described
from venire.gate.counting import Rule, Ruling
from venire.gate.minutes import Minutes
from venire.gate.polling import HaltError, Polling
from venire.gate.proposal import Given, Probe, Proposal, gathered, outline, proposal
from venire.ledger.decision import Decision, GateVote
from venire.papers.causes import cause
from venire.papers.reasons import is_quote
from venire.prompts import gate as prompts
from venire.resident import Caller
from venire_serving.contract import Absence


class Trial:
    """`hear` decides, and `close` ends the record. An action that has run is rolled back between the two."""

    def __init__(self, bench: Bench, claim: Given, state: Given, action: Given, probes: Mapping[str, Probe]) -> None:
        self._bench, self._parts, self._probes = bench, (claim, state, action), probes
        self._minutes, self._purse = Minutes(bench, outline(claim, action)), Purse(bench.budget)
        self._polling: Polling | None = None
        self._ruling: Ruling | None = None
        self._votes: list[GateVote] = []
        self._deadline, self._turn = 0.0, asyncio.Lock()

    @property
    def id(self) -> str | None:
        return self._minutes.id

    async def run(self, caller: Caller) -> Decision:
        try:
            passed = await self.hear(caller)
        except asyncio.CancelledError as error:
            await self.close(error)
            raise
        return passed or await self.close()

    async def hear(self, caller: Caller) -> Decision | None:
        """Returns only a pass, and only once it is on disk."""
        async with self._turn:
            try:
                self._ruling = await self._within_time(caller)
                self._minutes.decided(self._ruling)
                return self._minutes.close(self._polling) if self._ruling.outcome == "passed" else None
            except Exception as error:
                self._ruling = Ruling("failed", described(error))
                return None

    async def close(self, error: BaseException | None = None, rollback: Mapping[str, Any] | None = None) -> Decision:
        """`error` is what kept the jury from deciding, or cut the caller short."""
        async with self._turn:
            ruling = self._ruling or Ruling("failed", "it was not decided")
            if error is not None and ruling.outcome in ("failed", "passed"):
                ruling = Ruling("failed", described(error))
            try:
                self._minutes.decided(ruling)
                if rollback is not None:
                    self._minutes.note("rolled_back", dict(rollback))
                if error is None and self._bench.settings.explain:
                    await self._explain()
                return self._minutes.close(self._polling)
            except (VenireError, OSError) as unwritten:
                return self._minutes.unrecorded(ruling, unwritten)

    async def _within_time(self, caller: Caller) -> Ruling:
        """The clock starts, and the state is taken, once any weights have loaded."""
        timeout = self._bench.settings.timeout
        await self._bench.load()
        self._deadline = asyncio.get_running_loop().time() + timeout
        try:
            async with asyncio.timeout_at(self._deadline) as clock:
                self._minutes.proposal = proposal(*await gathered(caller, *self._parts))
                return await self._poll(self._minutes.proposal, caller)
        except HaltError as halt:
            return halt.ruling
        except TimeoutError:
            if not clock.expired():
                raise
            return Ruling("timeout", f"no decision came within {timeout:g} seconds")

    async def _poll(self, proposed: Proposal, caller: Caller) -> Ruling:
        if not (proposed.state or self._probes):
            return Ruling("failed", "there is no evidence; give a state or a probe")
        for part, text in proposed._asdict().items():
            self._screen(part, text)
        self._minutes.note_posed()
        self._polling = Polling(self._bench, proposed, self._probes, caller, self._purse, self._found)
        rule = await self._bench.rule()
        try:
            for number, wave in enumerate(rule.waves, 1):
                if ruling := await self._wave(self._polling, number, list(wave), rule):
                    return ruling
        finally:
            await self._polling.stop()
        raise AssertionError("a rule decides by the last vote")

    async def _wave(self, polling: Polling, number: int, names: list[str], rule: Rule) -> Ruling | None:
        """Votes count in the jurors' order, so that a quick seat has no more say than a slow one."""
        asked: dict[str, asyncio.Task[GateVote]] = {}
        try:
            for at, name in enumerate(names):
                due = self._due(names[at:], rule.needed(self._votes))
                asked |= {
                    one: asyncio.create_task(polling.ask(self._bench.sitters[one])) for one in due if one not in asked
                }
                self._votes.append(vote := await asked[name])
                del asked[name]
                self._minutes.voted(number, vote, polling.accounts[name])
                if ruling := rule.rule(self._votes):
                    return ruling
            return None
        finally:
            for task in asked.values():
                task.cancel()
            await asyncio.gather(*asked.values(), return_exceptions=True)
            for name in asked:
                surplus = GateVote(juror=name, family=self._bench.sitters[name].family, absence="surplus")
                self._minutes.voted(number, surplus, polling.accounts[name])

    def _due(self, names: list[str], needed: int) -> list[str]:
        """Local models take turns, so a spare read saves no time. It would hold the cores after the decision."""
        return [name for at, name in enumerate(names) if at < needed or not self._bench.sitters[name].local]

    def _found(self, probe: str, result: str) -> None:
        self._minutes.note("probe_run", {"probe": probe, "result": result})
        self._screen(f"result of the probe {probe!r}", result)

    def _screen(self, part: str, text: str) -> None:
        if self._bench.settings.screen and (passage := steering.found_in(text)):
            raise HaltError(Ruling("steered", f"the {part} tells the jurors how to vote: {passage!r}"))

    async def _explain(self) -> None:
        """The juror that was surest of its no writes the cause, in the time that is left. The block stands without."""
        against = [vote for vote in self._votes if vote.vote == "no"]
        if not (against and self._polling and self._ruling and self._ruling.outcome in ("rejected", "no_consensus")):
            return
        vote = min(against, key=lambda one: one.probability or 0)
        case, juror = self._polling.cases[vote.juror], self._bench.sitters[vote.juror].juror
        given = vote.reasons[0] if vote.reasons else None
        with suppress(TimeoutError), self._minutes.writing(vote.juror, self._polling) as account:
            async with asyncio.timeout_at(self._deadline):
                if given is None and (shown := prompts.PROMPT.quotable(case.evidence)[0])[0]:
                    paper = await juror.fill(cause(shown), prompts.PROMPT.for_cause(case), None, account=account)
                    given = (
                        None if isinstance(paper, Absence) or not is_quote(paper.quote, shown) else paper.model_dump()
                    )
        if given:
            text = f"{vote.juror} points to {given['quote']!r}, and adds, unchecked: {given['reason']}"
            self._minutes.note("cause_written", {"text": text})
