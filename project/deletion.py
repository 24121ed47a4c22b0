"""Runs removed with all that belongs to them, on request or by age."""

import time

from ..evaluators.erasure import without_earlier_turns
from ..model.batches import batches
from ..model.run import Run
from ..model.score import LABEL
from ..model.values import to_nanos
from ..store.base import Store
from ..store.conditions import Condition
from ..store.records import Document
from .conversations import later_turns
from .findings import WORDING, forget_empty_findings, forget_wordings
from .job_queries import forget_unmatched_queries
from .project import Project
from .settings import Retention

REPLY = "judge-reply"  # The kind of document that a cached reply is.

_BATCH = 500
_CLEANED_AT_ONCE = 50
_LAST_ERASURE = ("meta", "erasure")
_DAY_NS = 86_400 * 10**9


def delete_runs(project: Project, where: Condition) -> int:
    """Gives how many. What is spooled or pending is built first, so that it can match too."""
    project.assemble()
    deleted = 0
    for ids in batches(project.store.run_ids(where), _BATCH):
        runs = project.store.read_runs(ids)
        project.intake.forget(remove(project.store, runs))
        deleted += len(runs)
    erase_leftovers(project)
    return deleted


def erase_leftovers(project: Project) -> None:
    """Removes what only deleted runs had a reason to keep, whichever version deleted them."""
    project.store.delete_orphans([REPLY, WORDING])
    forget_empty_findings(project.store)
    forget_unmatched_queries(project)
    project.store.scrub()
    project.store.put_document(Document(*_LAST_ERASURE, {}, [], to_nanos(project.clock.now())))


def expire(project: Project) -> int:
    """One round of retention. Gives the number of runs deleted.

    Leftovers are looked for once in a store's life, and then daily while runs expire.
    """
    deleted, last = (
        apply_retention(project.store, project.settings.retention),
        project.store.get_document(*_LAST_ERASURE),
    )
    is_due = not last or (
        project.settings.retention.days and to_nanos(project.clock.now()) - last.time_ns > _DAY_NS
    )
    if is_due:
        erase_leftovers(project)
    if deleted:
        forget_empty_findings(project.store)
        forget_unmatched_queries(project)
    return deleted


def apply_retention(store: Store, retention: Retention, now_ns: int | None = None) -> int:
    """Gives the number of runs deleted. A run that stays keeps all its traces."""
    if retention.days is None:
        return 0
    cutoff, deleted = max(0, (now_ns or time.time_ns()) - int(retention.days * 86_400e9)), 0
    has_removed = False
    for ids in batches(store.old_traces(cutoff), _BATCH):
        pending = {marker.trace_id for marker in store.markers(ids)}
        builds = store.read_builds(set(ids) - pending, content=True)
        expired = [
            build.run
            for build in builds.values()
            if build.run and build.received_ns < cutoff and not _spared(build.run, retention)
        ]
        remove(store, expired)
        deleted += len(expired)
        owners = store.read_builds({owner for build in builds.values() if (owner := build.ownership.owner)})
        in_use = pending | {b.id for b in builds.values() if b.run or b.ownership.owner in owners}
        if unused := set(ids) - in_use:
            store.delete_traces(unused)
        has_removed |= bool(expired or unused)
    store.delete_loose_records(cutoff)
    if has_removed:
        store.scrub()
    return deleted


def _spared(run: Run, retention: Retention) -> bool:
    labelled = any(score.evaluator == LABEL for score in run.scores.values())
    return (labelled and not retention.delete_labelled) or bool(
        run.experiment and not retention.delete_experiments
    )


def remove(store: Store, runs: list[Run]) -> set[str]:
    """A run's own trace goes last, so that a deletion that was cut short can be repeated."""
    _clean_later_turns(store, runs)
    own = {run.id for run in runs}
    joined = {trace_id for run in runs for trace_id in run.trace_ids} - own
    for trace_ids in (joined, own):
        if trace_ids:
            store.delete_traces(trace_ids)
    return own | joined


def _clean_later_turns(store: Store, runs: list[Run]) -> None:
    """Every version of their scores, because any may quote one of these runs."""
    for ids in batches(list(later_turns(store, runs)), _CLEANED_AT_ONCE):
        later = {run.id: run for run in store.read_runs(ids)}
        cleaned = [
            record.model_copy(update={"score": score})
            for record in store.read_scores(later)
            if (score := without_earlier_turns(record.score, later[record.run_id])) != record.score
        ]
        if cleaned:
            store.add_scores(cleaned)
        forget_wordings(store, later)
