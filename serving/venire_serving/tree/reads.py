"""One read on its way through the tree engine: a probe for each place where its options part."""

import numpy as np

from venire_serving.contract import Absence, Lane, Outcome
from venire_serving.hub import first_line
from venire_serving.plans import ReadPlan
from venire_serving.tree.scheduler import Probe


class PendingRead:
    def __init__(self, plan: ReadPlan, lane: Lane) -> None:
        self._plan = plan
        self.probes = [Probe(np.array(tokens, np.int32), wanted, lane) for tokens, wanted in plan.probes()]

    def done(self) -> bool:
        return all(probe.found.done() for probe in self.probes)

    def outcome(self) -> Outcome:
        for probe in self.probes:
            if error := probe.found.exception():
                return failure(probe, error)
        outcome = self._plan.outcome([probe.found.result() for probe in self.probes])
        seconds = sum(probe.seconds for probe in self.probes)
        return outcome if isinstance(outcome, Absence) else outcome._replace(seconds=seconds)

    def cancel(self) -> None:
        for probe in self.probes:
            probe.found.cancel()


def failure(probe: Probe, error: BaseException) -> Absence:
    return Absence("error", f"a prompt of {len(probe.tokens)} tokens failed: {first_line(error)}")
