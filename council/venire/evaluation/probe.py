"""`venire.probe`."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, TypedDict, Unpack

from venire import blocking
from venire.account import Account
from venire.budget import Purse
from venire.config import CouncilConfig, SeatConfig, SeatLike
from venire.council import Council
from venire.council import Options as HearingOptions
from venire.dispatch import Juror, keep_inside, seated
from venire.entries import entries
from venire.errors import InputError
from venire.evaluation import guessing
from venire.evaluation.contest import Notice
from venire.evaluation.guessing import Case, Shares
from venire.evaluation.intervals import Estimate, estimate
from venire.evaluation.outsider import outsider, unnamed
from venire.evaluation.trials import Trials
from venire.ledger import reading
from venire.ledger.deliberation import Deliberation
from venire.ledger.replay import replay
from venire.ledger.review import Review
from venire.reports.phrases import count
from venire_serving.contract import Absence

CLASSIFIER = "style classifier"
Runs = Iterable[Deliberation | Path | str]
Roster = tuple[str, ...]
Verdict = Literal["leaks", "told apart, but misnamed", "no leak shown", "too few questions", "not measured"]


@dataclass
class Guesser:
    name: str
    verdict: Verdict
    guesses: int
    right: int
    abstentions: int
    accuracy: Estimate | None  # over questions, since the guesses on one depend on each other
    chance: float | None


@dataclass
class Probe:
    labels: list[str]  # what must stand beside the figures
    deliberations: int
    skipped: int  # reviews, and those with fewer than two sheets
    guessers: list[Guesser]
    sent_to_prober: list[dict[str, Any]]  # its endpoint, calls, tokens and cost
    failed: int  # reads

    @property
    def holds(self) -> bool:
        """Whether the blinding was measured, with no failed read, and no outsider saw through it."""
        verdicts = {one.verdict for one in self.guessers} - {"too few questions", "not measured"}
        return verdicts == {self.guessers[0].verdict} == {"no leak shown"} and not self.failed


class Options(TypedDict, total=False):
    config: CouncilConfig | Path | str | None  # its egress rules, budget and named seats hold for the prober
    samples: int  # questions whose sheets the prober is shown with their authors, and is not scored on
    budget: float | None


def probe(runs: Runs, prober: SeatLike | None = None, **options: Unpack[Options]) -> Probe:
    """Measures whether an outsider can tell who wrote which sheet. A run is a deliberation, or its id or ledger."""
    return blocking.wait(aprobe(runs, prober, **options))


async def aprobe(
    runs: Runs, prober: SeatLike | None = None, *, config: CouncilConfig | Path | str | None = None, samples: int = 1,
    budget: float | None = None,
) -> Probe:  # fmt: skip
    given = [runs] if isinstance(runs, Deliberation | Path | str) else runs
    held = list({run.id: run for run in (r if isinstance(r, Deliberation) else replay(r) for r in given)}.values())
    if not held:
        raise InputError("A probe needs deliberations: give their ids or ledgers, or questions with --file.")
    council = config if isinstance(config, CouncilConfig) else CouncilConfig.load(config)
    sat = [SeatConfig.model_construct(id=one.id or f":{one.model_id}") for run in held for one in run.sitters]
    jurors = [outsider(prober, "prober", council, sat)] if prober else []
    for run in held:
        if run.local_only:
            keep_inside(f"The deliberation {run.id}", jurors)
    return await _measure(held, jurors, samples, Purse(council.budget.max_usd if budget is None else budget))


async def probe_file(
    path: Path, prober: SeatLike | None, council: Council, samples: int, limit: int | None, fresh: bool,
    notice: Notice, **options: Unpack[HearingOptions],
) -> Probe:  # fmt: skip
    """Deliberates on a file's questions first, or finds the deliberations that an earlier run held."""
    hearing, shared = council.hearing(**options)
    sat = hearing.panel.everyone
    jurors = [outsider(prober, "prober", council.config, (one.config for one in sat))] if prober else []
    inside = not any(juror.outside for juror in (*jurors, *sat))
    rows, runs = list(islice(entries(path, shared, inside), limit)), list[Deliberation]()
    if problem := next((row.problem for row in rows if row.problem), None):
        raise InputError(f"{path}: {problem.rstrip('.')}.")
    async with seated([*jurors, *sat], hearing.purse):
        async for run in Trials(fresh).hold(hearing, [row.matter for row in rows if row.matter]):
            runs.append(run)
            notice(f"{len(runs):,} of {len(rows):,} deliberations")
        return await _measure(list({run.id: run for run in runs}.values()), jurors, samples, hearing.purse)


async def _measure(held: Sequence[Deliberation], jurors: list[Juror], samples: int, purse: Purse) -> Probe:
    rosters, account, labels = _rosters(held), Account(purse), list[str]()
    if any(one.fake for one in held) or any(juror.fake for juror in jurors):
        labels.append("FAKE: a fake seat took part, so these figures mean nothing.")
    absences: list[Absence] = []
    guessers = [await _ask(juror, account, rosters, samples, absences) for juror in jurors]
    labels += [f"Absences: the prober failed on {count(len(absences), 'sheet')}: {one.detail}." for one in absences[:1]]
    styled = [pair for cases in rosters.values() for pair in zip(cases, guessing.by_style(cases), strict=True)]
    labels += [f"Outside: {line['seat']} received the sheets." for line in account.record() if line["outside"]]
    guessers.append(_scored(CLASSIFIER, styled))
    return Probe(labels, len(styled), len(held) - len(styled), guessers, account.record(), len(absences))


def _rosters(runs: Sequence[Deliberation]) -> dict[Roster, list[Case]]:
    rosters = defaultdict(list)
    for run in (run for run in runs if not isinstance(run, Review)):
        known = [run.question, *_documents(run)]
        authors = sorted((one for one in run.present if one.first_text), key=lambda one: one.model_id)
        sheets = [unnamed(one.first_text or "", run.sitters, known) for one in authors]
        if len(authors) > 1:
            rosters[tuple(one.model_id for one in authors)].append(Case(run.question, sheets))
    return rosters


def _documents(run: Deliberation) -> list[str]:
    posed = reading.read(Path(run.ledger)).events[0].payload if run.documents else {}
    return [document.get("text", "") for document in posed.get("documents", ())]


async def _ask(
    juror: Juror, account: Account, rosters: dict[Roster, list[Case]], samples: int, absences: list[Absence]
) -> Guesser:
    read: list[tuple[Case, list[Shares]]] = []
    async with seated([juror] if rosters else [], account.purse):
        for roster, cases in rosters.items():
            questions = {case.question: case for case in cases}
            shown = dict(list(questions.items())[: min(samples, len(questions) // 2)])
            asked = [case for case in cases if case.question not in shown]
            shares, missed = await guessing.by_seat(juror, account, roster, list(shown.values()), asked)
            read += zip(asked, shares, strict=True)
            absences += missed
    return _scored(juror.name, read)


def _scored(name: str, read: Sequence[tuple[Case, list[Shares]]]) -> Guesser:
    marks: dict[str, list[tuple[bool, float]]] = defaultdict(list)  # for each question: right or not, and the chance
    for case, shares in read:
        for author, guess in enumerate(guessing.assign(shares)):
            if guess is not None:
                marks[case.question].append((guess == author, 1 / len(shares)))
    every = [right for some in marks.values() for right, _ in some]
    counts = len(every), sum(every), sum(len(case.sheets) for case, _ in read) - len(every)
    if not (accuracy := estimate([fmean(right for right, _ in some) for some in marks.values()])):
        return Guesser(name, "not measured", *counts, None, None)
    chance = fmean(fmean(share for _, share in some) for some in marks.values())
    return Guesser(name, _verdict(accuracy, chance), *counts, accuracy, chance)


def _verdict(accuracy: Estimate, chance: float) -> Verdict:
    if not accuracy.low <= chance <= accuracy.high:
        return "leaks" if accuracy.low > chance else "told apart, but misnamed"
    perfect = estimate([1.0] * accuracy.count)
    return "no leak shown" if perfect and perfect.low > chance else "too few questions"
