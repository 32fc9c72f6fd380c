"""`venire.Gate`."""

import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, Unpack, cast

from venire import resident
from venire.calibration.calibration import Calibration, CalibrationLike
from venire.config import CouncilConfig, SeatLike, listed, parse
from venire.dispatch import Juror
from venire.errors import InputError
from venire.gate import calibrating
from venire.gate.bench import Bench, Settings
from venire.gate.blocked import GateBlocked
from venire.gate.proposal import Given, Probes, bound, named
from venire.gate.protecting import protected
from venire.gate.trial import Trial
from venire.ledger.decision import Decision
from venire_serving.contract import Precision

Function = TypeVar("Function", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    k: int  # the lead that decides
    max_jurors: int
    lenses: Sequence[str]
    timeout: float  # in seconds, for a whole decision
    budget: float | None  # in US dollars, for each decision
    reason: bool  # each juror first quotes the evidence and gives a reason
    explain: bool  # a juror writes the root cause of a block
    screen: bool  # text that is worded as an order to the jurors blocks


class Gate:
    """Jurors that pass an action only if the evidence bears out a claim about it.

    With no `seats` and no `config`, the default local jury sits. Seats open at the first decision and stay open.
    A gate may be used from several threads and event loops at once.
    """

    def __init__(
        self, seats: Sequence[SeatLike] = (), *, config: CouncilConfig | Path | str | None = None,
        precision: Precision | None = None, probes: Probes = (), calibration: CalibrationLike | None = None,
        **options: Unpack[Options],
    ) -> None:  # fmt: skip
        council = config if isinstance(config, CouncilConfig) else CouncilConfig.load(config)
        chosen = [seat.at(precision) for seat in council.voters(listed(seats))]
        self.settings, self._probes = parse(Settings, options, "The gate"), named(probes)
        self._bench = Bench(
            council, chosen, self.settings, None if calibration is None else Calibration.load(calibration)
        )
        weakref.finalize(self, lambda bench: resident.start(bench.close()), self._bench).atexit = False

    @property
    def jurors(self) -> list[Juror]:
        """In the order in which they are asked."""
        return self._bench.jurors

    def probe(self, function: Function) -> Function:
        """Registers a function that takes no arguments, changes nothing and returns evidence."""
        self._probes = named([function], self._probes)
        return function

    def check(self, *, claim: Given, state: Given = "", action: Given = "", probes: Probes = ()) -> Decision:
        """Returns a pass, or raises `GateBlocked`. Each part is a value, or a function that returns it."""
        return _passed(self.decide(claim=claim, state=state, action=action, probes=probes))

    async def acheck(self, *, claim: Given, state: Given = "", action: Given = "", probes: Probes = ()) -> Decision:
        return _passed(await self.adecide(claim=claim, state=state, action=action, probes=probes))

    def decide(self, *, claim: Given, state: Given = "", action: Given = "", probes: Probes = ()) -> Decision:
        """Like `check`, but it returns a block too."""
        return resident.wait(self._trial(claim, state, action, probes).run)

    async def adecide(self, *, claim: Given, state: Given = "", action: Given = "", probes: Probes = ()) -> Decision:
        return await resident.run(self._trial(claim, state, action, probes).run)

    def protect(
        self, *, claim: Given, snapshot_state: Given = "", rollback: Callable[..., Any] | None = None,
        action: Given = None, probes: Probes = (), on_pass: Callable[[Decision], object] = lambda decision: None,
    ) -> Callable[[Function], Function]:  # fmt: skip
        """Checks the claim after each call, and rolls back on anything but a pass.

        Functions given for the claim, the snapshot, the rollback and the action get the call's arguments. The action
        is by default the function's name alone, as arguments may be secret.
        """
        own = {name: probe.run for name, probe in named(probes).items()}
        if not (callable(claim) or (isinstance(claim, str) and claim.strip())):
            raise InputError("The claim must be a text that is not empty, or a function.")
        if rollback is not None and not callable(rollback):
            raise InputError("A rollback is a function that takes the call's arguments.")

        def decorate(function: Function) -> Function:
            def begin(*args: Any, **kwargs: Any) -> Trial:
                if snapshot_state in ("", None) and not (own or self._probes):
                    raise InputError("The call could never pass, so it was not made; give a snapshot_state or a probe.")
                parts = claim, snapshot_state, getattr(function, "__name__", "") if action is None else action
                given = bound(parts, *args, **kwargs)
                return self._trial(given[0], given[1], given[2], own)

            return cast(Function, protected(function, begin, rollback, on_pass))

        return decorate

    def calibrate(self, cases: calibrating.Cases, *, risk: float = 0.05) -> Calibration:
        """Bounds the share of passes that are false, from cases with a `claim`, `state`, `action` and `gold`."""
        return resident.wait(lambda caller: calibrating.calibrate(self._bench, cases, risk, caller))

    async def acalibrate(self, cases: calibrating.Cases, *, risk: float = 0.05) -> Calibration:
        return await resident.run(lambda caller: calibrating.calibrate(self._bench, cases, risk, caller))

    def close(self) -> None:
        """Closes the seats' connections. The next decision opens them again."""
        resident.start(self._bench.close()).result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _trial(self, claim: Given, state: Given, action: Given, probes: Probes) -> Trial:
        return Trial(self._bench, claim, state, action, named(probes, self._probes))


def _passed(decision: Decision) -> Decision:
    if not decision.passed:
        raise GateBlocked(decision)
    return decision
