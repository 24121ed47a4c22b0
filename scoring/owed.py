"""The one decision of which scores a run is owed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

from ..evaluators.base import Evaluator
from ..model.diagnosis import DIAGNOSIS
from ..model.run import Run, explains_failure, score_record, stored_scores
from ..model.score import Score, ScoreRecord, ScoreStatus, score_id
from ..model.staleness import Stamps
from ..store.base import Store
from ..store.records import Build

# `changed`: another version of the evaluator made it.
Reason = Literal["missing", "stale", "changed", "error"]


def owed_scores(run: Run, evaluators: Sequence[Evaluator]) -> list[tuple[Evaluator, Reason]]:
    """The evaluators that owe this run a score, each with the reason."""
    scores = stored_scores(run)
    reasons = ((evaluator, _reason(scores.get(evaluator.name), evaluator, run)) for evaluator in evaluators)
    return [(evaluator, reason) for evaluator, reason in reasons if reason and evaluator.applies_to(run)]


def _reason(score: Score | None, evaluator: Evaluator, run: Run) -> Reason | None:
    if not score:
        return "missing"
    if score.stale or (evaluator.name == DIAGNOSIS and not explains_failure(score, run)):
        return "stale"
    if score.fingerprint != evaluator.fingerprint:
        return "changed"
    return "error" if score.status == "error" else None


@dataclass(slots=True)
class Work:
    build: Build
    run: Run
    before: dict[str, ScoreStatus]
    owed: list[Evaluator]
    restored: list[ScoreRecord] = field(default_factory=list)  # Stored and good, but not shown on the run.
    made: list[ScoreRecord] = field(default_factory=list)


def read_work(store: Store, ids: Sequence[str], evaluators: Sequence[Evaluator]) -> list[Work]:
    """What each run is owed, for any reason. Deleted runs are left out."""
    works = []
    for build in store.read_builds(ids, content=True).values():
        if run := build.run:
            owed = [evaluator for evaluator, _ in owed_scores(run, evaluators)]
            works.append(Work(build, run, {name: score.status for name, score in run.scores.items()}, owed))
    wanted = {
        score_id(work.run.id, evaluator.name, evaluator.fingerprint): (work, evaluator)
        for work in works
        for evaluator in work.owed
    }
    # An evaluator was changed back, or a process died between storing a score and showing it.
    for record in store.get_scores(wanted):
        work, evaluator = wanted[record.id]
        if not _reason(record.score, evaluator, work.run) and Stamps(work.run).hold(record.score.judged):
            newest = record.score.model_copy(update={"scored_at": datetime.now(UTC)})
            work.restored.append(score_record(work.run, record.name, newest))
            work.owed = [other for other in work.owed if other is not evaluator]
    return works
