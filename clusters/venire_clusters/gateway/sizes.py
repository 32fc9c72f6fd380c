"""How much work a vote is. Each read repeats the charge, so a small body can stand for very large prompts."""

from venire import Jury
from venire_clusters.gateway.bodies import Vote
from venire_clusters.gateway.refusals import RefusalError
from venire_serving.wire import MOST_CHARACTERS

WAITED_FOR = 32  # reads for each model; more are bulk work
READS_A_WRITE = 4
MOST_READS = 100_000  # of a vote that is not a job


def is_bulk(reads: int = 0, writes: int = 0) -> bool:
    return reads + writes * READS_A_WRITE > WAITED_FOR


def reads_an_item(jury: Jury, body: Vote) -> int:
    """For each model."""
    form = jury.charge.form
    return (len(body.lenses) or 1) * len(jury.charge.questions) * (len(form.pairs) if form.compares else 1)


def check_vote(jury: Jury, body: Vote, most_rows: int) -> None:
    rows, each = len(body.items), reads_an_item(jury, body)
    if rows > most_rows or rows * each * len({juror.config.id for juror in jury.charge.jurors}) > MOST_READS:
        raise RefusalError(413, f"A vote may have {most_rows:,} items and {MOST_READS:,} reads; submit a job.")
    if each * (rows * _repeated(jury, body) + len(repr(body.items))) > MOST_CHARACTERS:
        raise RefusalError(413, f"A vote's prompts may have {MOST_CHARACTERS:,} characters a model; submit a job.")


def check_job(jury: Jury, body: Vote, most_rows: int) -> None:
    """A job's batches end before they grow large, but none can hold less than one item."""
    if len(body.items) > most_rows:
        raise RefusalError(413, f"A job may have {most_rows:,} items.")
    longest = _repeated(jury, body) + max(len(repr(item)) for item in body.items)
    if reads_an_item(jury, body) * longest > MOST_CHARACTERS:
        raise RefusalError(413, f"The prompts of one item may have {MOST_CHARACTERS:,} characters a model.")


def _repeated(jury: Jury, body: Vote) -> int:
    longest = (max(texts, key=len, default="") for texts in (jury.charge.questions, body.lenses))
    return sum(map(len, [body.instructions or "", *longest, *(body.options or ())]))
