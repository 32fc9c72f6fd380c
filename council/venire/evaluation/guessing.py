"""Two outsiders that guess who wrote which sheet: a seat, and a classifier of style."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import NamedTuple

import numpy
from numpy.typing import NDArray

from venire.account import Account
from venire.dispatch import Juror
from venire.prompts.evaluation import authorship
from venire_serving.contract import Absence

FOLDS = 5
LEAST_SHARE, TIE = 1e-4, 1e-9
Shares = Sequence[float] | None  # a sheet's probability for each author, or None for no guess


class Case(NamedTuple):
    """One deliberation's first round."""

    question: str
    sheets: list[str]  # in the order of the roster, which no outsider is shown


def assign(shares: Sequence[Shares]) -> list[int | None]:
    """Each sheet's author, given that each wrote one. That cancels a lean toward one name. A tie is no guess."""
    from scipy.optimize import linear_sum_assignment

    def best(odds: NDArray[numpy.float64]) -> tuple[float, list[int]]:
        rows, authors = linear_sum_assignment(odds, maximize=True)
        return float(odds[rows, authors].sum()), authors.tolist()

    guesses: list[int | None] = [None] * len(shares)
    if read := {at: one for at, one in enumerate(shares) if one is not None}:
        odds = numpy.log(numpy.maximum(list(read.values()), LEAST_SHARE))
        total, authors = best(odds)
        for row, (at, author) in enumerate(zip(read, authors, strict=True)):
            barred = odds.copy()
            barred[row, author] = -numpy.inf
            guesses[at] = author if total - best(barred)[0] > TIE else None
    return guesses


async def by_seat(
    juror: Juror, account: Account, roster: Sequence[str], samples: Sequence[Case], cases: Sequence[Case]
) -> tuple[list[list[Shares]], list[Absence]]:
    """Each sheet is read alone, so that no order can hint at its author."""
    names = dict(zip(ascii_uppercase, roster, strict=False))
    written = {letter: [case.sheets[at] for case in samples] for at, letter in enumerate(names)}
    texts = sorted({sheet for case in cases for sheet in case.sheets})
    outcomes = await juror.read([authorship(names, written, text) for text in texts], account=account)
    shares = {t: None if isinstance(o, Absence) else o.probabilities for t, o in zip(texts, outcomes, strict=True)}
    absences = [outcome for outcome in outcomes if isinstance(outcome, Absence)]
    return [[shares[sheet] for sheet in case.sheets] for case in cases], absences


def by_style(cases: Sequence[Case]) -> list[list[Shares]]:
    """Runs of characters, learned from the other questions. It makes no guess with fewer than five."""
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.pipeline import make_pipeline

    texts = [f" {sheet} " for case in cases for sheet in case.sheets]
    authors = [at for case in cases for at in range(len(case.sheets))]
    questions = [case.question for case in cases for _ in case.sheets]
    if len(set(questions)) < FOLDS:
        return [[None] * len(case.sheets) for case in cases]
    runs = TfidfVectorizer(analyzer="char", ngram_range=(1, 4), lowercase=False, sublinear_tf=True, use_idf=False)
    learner = make_pipeline(runs, LogisticRegression())
    shares = cross_val_predict(learner, texts, authors, groups=questions, cv=GroupKFold(FOLDS), method="predict_proba")
    return shares.reshape(len(cases), len(cases[0].sheets), -1).tolist()  # type: ignore[no-any-return]
