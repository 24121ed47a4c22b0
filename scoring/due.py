"""Which evaluators must score a run: those whose score is missing, stale, of another version, or an error."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from ..evaluators.base import Evaluator
from ..evaluators.judge.asking import is_unanswered
from ..model.diagnosis import DIAGNOSIS
from ..model.run import Run, explains_failure, labels_of, score_record, stored_scores
from ..model.score import Score, ScoreRecord, ScoreStatus, score_id, standing
from ..model.staleness import Stamps
from ..store.base import Store
from ..store.records import Build
from .retiring import retirement

# `changed`: another version of the evaluator made it.
Reason = Literal["missing", "stale", "changed", "error"]


def due_scores(run: Run, evaluators: Sequence[Evaluator]) -> list[tuple[Evaluator, Reason]]:
    """The evaluators that must score this run, each with the reason. An open run needs none."""
    if not run.complete:
        return []
    scores = stored_scores(run)
    reasons = ((evaluator, _reason(scores.get(evaluator.name), evaluator, run)) for evaluator in evaluators)
    return [
        (evaluator, reason)
        for evaluator, reason in reasons
        if reason and evaluator.applies_to(run) and not labels_of(run, evaluator.name)
    ]


def _reason(score: Score | None, evaluator: Evaluator, run: Run) -> Reason | None:
    if not score:
        return "missing"
    if score.stale or (score.kind == "diagnosis" and not explains_failure(score, run)):
        return "stale"
    if score.fingerprint != evaluator.fingerprint:
        return "changed"
    return "error" if score.status == "error" else None


@dataclass(slots=True)
class Work:
    build: Build
    run: Run
    before: dict[str, ScoreStatus]
    due: list[Evaluator]
    restored: list[ScoreRecord] = field(default_factory=list)  # Stored and good, but not shown on the run.
    retired: list[ScoreRecord] = field(default_factory=list)  # The evaluator now leaves this turn alone.
    made: list[ScoreRecord] = field(default_factory=list)

    @property
    def to_store(self) -> list[ScoreRecord]:
        """A judge that gave no answer said nothing about the run, so a current verdict stays."""
        shown = {name for name, score in self.run.scores.items() if standing(score) in ("pass", "fail")}
        if self.run.diagnosis:
            shown.add(DIAGNOSIS)
        made = (one for one in self.made if not (is_unanswered(one.score) and one.name in shown))
        return [*made, *self.restored, *self.retired]


def _is_left_over(evaluator: Evaluator, run: Run) -> bool:
    """Whether another version of the evaluator scored this turn, which this version does not score."""
    score = run.scores.get(evaluator.name)
    is_others = score and score.kind == "check" and score.fingerprint != evaluator.fingerprint
    return bool(is_others) and not evaluator.applies_to(run)


def read_work(store: Store, ids: Sequence[str], evaluators: Sequence[Evaluator]) -> list[Work]:
    """The scores that each run needs, for any reason. Deleted runs are left out."""
    works = []
    for build in store.read_builds(ids, content=True).values():
        if run := build.run:
            due = [evaluator for evaluator, _ in due_scores(run, evaluators)]
            before = {name: score.status for name, score in run.scores.items()}
            retired = [retirement(run, one.name) for one in evaluators if _is_left_over(one, run)]
            works.append(Work(build, run, before, due, retired=retired))
    wanted = {
        score_id(work.run.id, evaluator.name, evaluator.fingerprint): (work, evaluator)
        for work in works
        for evaluator in work.due
    }
    # An evaluator was changed back, or a process died between storing a score and showing it.
    for record in store.get_scores(wanted):
        work, evaluator = wanted[record.id]
        if not _reason(record.score, evaluator, work.run) and Stamps(work.run).hold(record.score.judged):
            newest = record.score.model_copy(update={"scored_at": datetime.now(UTC)})
            work.restored.append(score_record(work.run, record.name, newest))
            work.due = [other for other in work.due if other is not evaluator]
    return works
