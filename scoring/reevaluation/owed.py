"""The scores that a run still lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ...evaluators.base import Evaluator
from ...model.run import Run, score_record
from ...model.score import Score, ScoreRecord, ScoreStatus, score_id
from ...model.staleness import Stamps
from ...store.base import Store
from ...store.records import Build


@dataclass(slots=True)
class Work:
    build: Build
    run: Run
    before: dict[str, ScoreStatus]
    owed: list[Evaluator]
    restored: list[ScoreRecord] = field(default_factory=list)  # Stored and good, but not shown on the run.
    made: list[ScoreRecord] = field(default_factory=list)


def read_work(store: Store, ids: Sequence[str], evaluators: Sequence[Evaluator]) -> list[Work]:
    """A score is owed if it is missing, stale, errored or of another version. Deleted runs are left out."""
    works = []
    for build in store.read_builds(ids, content=True).values():
        if run := build.run:
            owed = [e for e in evaluators if not _is_good(run.scores.get(e.name), e) and e.applies_to(run)]
            works.append(Work(build, run, {name: score.status for name, score in run.scores.items()}, owed))
    wanted = {
        score_id(work.run.id, evaluator.name, evaluator.fingerprint): (work, evaluator)
        for work in works
        for evaluator in work.owed
    }
    # An evaluator was changed back, or a process died between storing a score and showing it.
    for record in store.get_scores(wanted):
        work, evaluator = wanted[record.id]
        if _is_good(record.score, evaluator) and Stamps(work.run).hold(record.score.judged):
            newest = record.score.model_copy(update={"scored_at": datetime.now(UTC)})
            work.restored.append(score_record(work.run, record.name, newest))
            work.owed = [other for other in work.owed if other is not evaluator]
    return works


def _is_good(score: Score | None, evaluator: Evaluator) -> bool:
    return bool(
        score and score.fingerprint == evaluator.fingerprint and not score.stale and score.status != "error"
    )
