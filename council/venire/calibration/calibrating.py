"""`venire.calibrate`. SciPy is imported only when it is called."""

import asyncio
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from venire import blocking
from venire.calibration.calibration import Calibration
from venire.calibration.collecting import Collector, jury_of
from venire.config import CouncilConfig
from venire.errors import InputError
from venire.jury.job import Watcher
from venire.jury.jury import Jury
from venire.jury.stored import StoredVotes, Votes

LABELS, MOST_LABELS = 5000, 100_000


async def acalibrate(
    votes: Votes,
    *,
    risk: float | None = None,
    option: str | None = None,
    labels: int = LABELS,
    config: CouncilConfig | Path | str | None = None,
    budget: float | None = None,
    input: Path | str | None = None,
    manifest: Mapping[str, Any] | None = None,
    jury: Jury | None = None,
    folder: Path | None = None,
    watch: Watcher | None = None,
) -> Calibration:
    """Learns from a file of labelled votes, or a list of verdicts or rows, using at most `labels` for each question.

    With a `risk`, it certifies that the decided rows, or those decided as `option`, err no more often. The votes that
    a file's labelled rows lack are collected by `jury`, or else by the seats of its manifest under the egress rule and
    keys of `config`, and are stored in `folder`. A list is bound to the `manifest` given, if any.
    """
    from venire.calibration.calibrator import Calibrator

    if not 1 <= labels <= MOST_LABELS:
        raise InputError(f"A calibration uses 1 to {MOST_LABELS:,} labels, not {labels:,}.")
    stored = await asyncio.to_thread(StoredVotes.open, votes, None, manifest)
    council = config if isinstance(config, CouncilConfig) else CouncilConfig.load(config)

    async def collector() -> Collector:
        source = await asyncio.to_thread(stored.input, input)
        sitting = await asyncio.to_thread((jury or jury_of(stored, council, budget)).sitting, source)
        return Collector(stored, sitting, source, folder, watch or (lambda progress: None))

    calibrator = await asyncio.to_thread(Calibrator, stored, risk, option, labels, input)
    return await calibrator.run(collector if stored.path and stored.manifest else None)


def calibrate(votes: Votes, **settings: Any) -> Calibration:
    """The blocking form of `acalibrate`."""
    return blocking.wait(acalibrate(votes, **settings))
