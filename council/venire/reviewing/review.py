"""`venire.review`."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack, cast

from venire import blocking
from venire.config import listed
from venire.council import Council
from venire.ledger.review import Review, TestRun
from venire.ledger.writing import Watcher
from venire.prompts import review as prompts
from venire.protocols.review import CodeReview
from venire.reviewing.snapshot import Snapshot, take


class Options(TypedDict, total=False):
    paths: Sequence[str]  # files, folders or patterns; by default, everything
    base: str | None  # only what changed since this revision is reviewed
    focus: str | None
    council: Council | None
    seed: int | None
    watch: Watcher | None


def review(repo: Path | str = ".", rev: str = "HEAD", **options: Unpack[Options]) -> Review:
    """A council reviews one commit of a git repository. Nothing in the repository is run."""
    return blocking.wait(areview(repo, rev, **options))


async def areview(
    repo: Path | str = ".", rev: str = "HEAD", *, paths: Sequence[str] = (), base: str | None = None,
    focus: str | None = None, council: Council | None = None, seed: int | None = None, watch: Watcher | None = None,
) -> Review:  # fmt: skip
    council = council or Council()
    return await hear(council, take(repo, rev, listed(paths), base), None, focus, seed, watch)


async def hear(
    council: Council, snapshot: Snapshot, tests: TestRun | None, focus: str | None, seed: int | None,
    watch: Watcher | None,
) -> Review:  # fmt: skip
    question, context = prompts.task(snapshot.commit, snapshot.base, focus), [prompts.tested(tests)] if tests else []
    protocol = CodeReview(snapshot, tests)
    return cast(Review, await council.aask(question, protocol=protocol, context=dict(context), seed=seed, watch=watch))
