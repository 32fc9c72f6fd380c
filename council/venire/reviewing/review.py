"""`venire.review`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack, cast

from venire import blocking
from venire.config import listed
from venire.council import Council
from venire.council import Options as HearingOptions
from venire.ledger.review import Review, TestRun
from venire.ledger.writing import Watcher
from venire.prompts import review as prompts
from venire.protocols.review import CodeReview, check_panel
from venire.reviewing.snapshot import Snapshot, take


class Options(TypedDict, total=False):
    paths: Sequence[str]  # files, folders or patterns; by default, everything
    exclude: Sequence[str]
    base: str | None  # only what changed since this revision is reviewed
    focus: str | None
    council: Council | None
    seed: int | None
    watch: Watcher | None
    budget: float | None


def review(repo: Path | str = ".", rev: str = "HEAD", **options: Unpack[Options]) -> Review:
    """A council reviews one commit of a git repository. Nothing in the repository is run."""
    return blocking.wait(areview(repo, rev, **options))


async def areview(
    repo: Path | str = ".", rev: str = "HEAD", *, paths: Sequence[str] = (), base: str | None = None,
    focus: str | None = None, council: Council | None = None, seed: int | None = None, watch: Watcher | None = None,
    budget: float | None = None, exclude: Sequence[str] = (),
) -> Review:  # fmt: skip
    council, snapshot = council or Council(), take(repo, rev, listed(paths), base, listed(exclude))
    check_panel(council.panel)
    return await hear(council, snapshot, None, focus, seed=seed, watch=watch, budget=budget)


async def hear(
    council: Council, snapshot: Snapshot, tests: TestRun | None, focus: str | None, **options: Unpack[HearingOptions]
) -> Review:
    options["protocol"], options["context"] = (
        CodeReview(snapshot, tests),
        dict([prompts.tested(tests)] if tests else []),
    )
    return cast(Review, await council.aask(prompts.task(snapshot.commit, snapshot.base, focus), **options))
