"""One evaluation under way: every arm answers every question, and then the answers are scored."""

from collections.abc import Callable
from itertools import product

from venire.evaluation import results
from venire.evaluation.arms import Arm
from venire.evaluation.judging import MEASURES, Judge, by_option, nothing
from venire.evaluation.outsider import unnamed
from venire.evaluation.results import Answered, Evaluation
from venire.evaluation.tasks import Task, Tasks
from venire.evaluation.trials import AT_ONCE, Trials, stands
from venire.ledger.deliberation import Deliberation
from venire.ledger.parts import Sitter
from venire.prompts.evaluation import NON_ANSWER
from venire.protocols.panel import ARBITER, lab
from venire.reports.phrases import count

CONTROL, REFERENCE = "control", "reference"  # a reply that says nothing, and the gold answer itself
Notice = Callable[[str], None]


class Contest:
    def __init__(self, arms: list[Arm], tasks: Tasks, trials: Trials) -> None:
        self._arms, self._tasks, self._trials = arms, tasks, trials
        self._hearing = arms[0].hearing
        self._rows: dict[str, list[Answered]] = {}

    async def answer(self, notice: Notice) -> None:
        """A few questions go through every arm before the next, while a model's cache still has their documents."""
        tasks = self._tasks.scored
        for start, (name, _, hearing) in product(range(0, len(tasks), AT_ONCE), self._arms):
            rows = self._rows.setdefault(name, [])
            async for run in self._trials.hold(hearing, [task.matter for task in tasks[start : start + AT_ONCE]]):
                rows.append(_answered(tasks[len(rows)], name, run))
                notice(f"{name}: {len(rows):,} of {len(tasks):,}")

    async def score(self, judge: Judge | None, seed: int, notice: Notice) -> None:
        tasks = self._tasks.scored
        if judge:
            notice("The judge reads the answers")
            self._rows[CONTROL] = [Answered(task.item, CONTROL, NON_ANSWER) for task in tasks]
            self._rows[REFERENCE] = [Answered(task.item, REFERENCE, task.gold) for task in tasks]
        answers = {
            (name, at): (task, row.answer if judge is None else self._unnamed(task, row.answer))
            for name, rows in self._rows.items()
            for at, (task, row) in enumerate(zip(tasks, rows, strict=True))
            if row.answer is not None
        }
        scores = await judge.score(answers, seed) if judge else {key: by_option(*one) for key, one in answers.items()}
        for (name, at), scored in scores.items():
            self._rows[name][at].scores = scored

    def _unnamed(self, task: Task, answer: str) -> str:
        panel = self._hearing.panel
        sitters = [Sitter(**panel.describe(juror)) for juror in panel.everyone]
        return unnamed(answer, sitters, [task.matter.question, *(one.text for one in task.matter.documents)])

    def outcome(self, judge: Judge | None) -> Evaluation:
        panel, tasks = self._hearing.panel, self._tasks.scored
        compared, rows = results.compare(self._arms, self._rows), [r for a in self._arms for r in self._rows[a.name]]
        return Evaluation(
            labels=self._labels(judge, rows),
            questions=len(tasks),
            skipped=self._tasks.skipped,
            protocol=self._hearing.protocol.name,
            members=[juror.name for juror in panel.students.values()],
            chair=panel.seats[ARBITER].name,
            judge=judge.juror.name if judge else None,
            arms=compared,
            best_member=results.best_member(compared),
            control={one: results.score(self._rows[CONTROL], one) for one in compared[0].scores} if judge else {},
            favouring_criteria=sorted({text for task in tasks for text, favours in task.rubric if favours}),
            sent_to_judge=judge.account.record() if judge else [],
            failed=sum(row.answer is None or None in row.scores.values() for row in rows),
            reused=len(self._trials.reused),
            rows=rows,
        )

    def _labels(self, judge: Judge | None, rows: list[Answered]) -> list[str]:
        panel, missed = self._hearing.panel, [one.detail for one in judge.absences] if judge else []
        jurors = [*panel.everyone, *([judge.juror] if judge else [])]
        outside, unpriced = [one.name for one in jurors if one.outside], [one.name for one in jurors if one.unpriced]
        silent, absences = sum(row.answer is None for row in rows), sum(row.absences for row in rows)
        blind = ", ".join(self._unproven()) if judge else ""
        found = {
            "FAKE: a fake seat took part, so these figures mean nothing.": any(one.fake for one in jurors),
            f"Weak judge: on {blind}, it is not shown to score any answers above a reply that says nothing.": blind,
            f"Unanswered: {count(silent, 'answer')} did not come; each scores 0, but for outages.": silent,
            f"Unscored: {count(len(missed), 'read')} of the judge failed: {''.join(missed[:1])}.": missed,
            "Hard votes: the judge gave no probabilities, so each point counts as 0 or 1.": judge and judge.hard,
            f"Absences: {count(absences, 'call')} brought nothing usable.": absences,
            "Same-lab judge: it comes from the lab of a seat, and may favour that seat.": (
                judge and lab(judge.juror, jurors) in (lab(one, jurors) for one in panel.everyone)
            ),
            f"Outside: {', '.join(outside)} received questions and answers.": outside,
            f"Incomplete bill: {', '.join(unpriced)} had no price.": unpriced,
        }
        return [label for label, holds in found.items() if holds]

    def _unproven(self) -> list[str]:
        """A judge that tells nothing apart finds every arm equal, which would pass for a result."""
        control = self._rows[CONTROL]
        leads = {one: [results.lead(rows, control, one) for rows in self._rows.values()] for one in MEASURES}
        return [one for one, some in leads.items() if any(some) and not any(lead and lead.low > 0 for lead in some)]


def _answered(task: Task, arm: str, run: Deliberation) -> Answered:
    """An arm that cannot answer has not answered well. Leaving such rows out would raise its score."""
    bill, scores = run.bill, nothing(task) if run.answer is None and stands(run) else {}
    return Answered(
        task.item, arm, run.answer, run.id, run.failed_reason, bill.calls, bill.invalid_calls, len(run.absences),
        bill.tokens_in + bill.tokens_out, bill.seconds, bill.cost, bool(run.unpriced_seats), scores,
    )  # fmt: skip
