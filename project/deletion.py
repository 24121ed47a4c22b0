"""Runs removed with all that belongs to them, on request or by age."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..access import audit
from ..model.batches import batches
from ..model.errors import Unreachable
from ..model.run import Run
from ..model.values import to_nanos
from ..model.wording import counted
from ..store.base import Store
from ..store.conditions import OPEN, Condition
from ..store.records import StoredDocument
from .erasures import note_deleted, note_erased
from .findings import HABIT, SHIFT, WORDING, forget_empty_findings
from .job_queries import forget_unmatched_queries
from .launches import KIND as LAUNCH
from .project import Project
from .quotes import erase_quotes
from .settings import Retention
from .split_deletion import remove_from_trace
from .topics import HIT, MEANING, VECTOR, forget_empty_topics
from .user_data import UserData, find_user_data, names_users, whole_users

REPLY = "judge-reply"  # The kind of document that a cached reply is.

_BATCH = 500
_LAST_ERASURE = ("meta", "erasure")
_DAY_NS = 86_400 * 10**9
_COPIES = "files of cases, baselines, reports and exports, backups, and what a judge's provider was sent"


@dataclass(slots=True)
class Deletion:
    """What was deleted, or would be."""

    runs: int = 0
    replays: int = 0  # Runs of cases that were made from those.
    traces: int = 0  # That carry an erased user's id, and make no run.
    logs: int = 0  # That carry it, and have no trace.
    not_reached: list[str] = field(default_factory=list)


def delete_runs(project: Project, where: Condition, *, dry_run: bool = False) -> Deletion:
    """Deletes the runs that match. A query that names users erases all that is theirs.

    What is spooled or pending is built first, so that it can match too.
    """
    done, store = Deletion(), project.store
    if dry_run and names_users(where):
        _count(done, find_user_data(project, where))
    elif dry_run:
        done.runs = store.count_runs(where)
    else:
        try:
            _delete_all(project, where, done)
        finally:  # One that fails halfway has deleted too.
            with store.freeing_space():
                action = "users.erase" if names_users(where) else "runs.delete"
                audit.record(store, action, counted(done.runs + done.replays, "run"))
    damaged = (*project.intake.spool.damaged(), *project.intake.refused.damaged())
    done.not_reached += [f"the spool's damaged file {path}" for path in damaged]
    if names_users(where):
        done.not_reached.append(_COPIES)
    return done


def _delete_all(project: Project, where: Condition, done: Deletion) -> None:
    if not _assembled(project):  # On a full disk, that takes the room which deleting frees.
        _delete(project, where, done)
        if not _assembled(project):
            done.not_reached.append(
                "evidence that is not built into runs yet: free more room, and repeat this"
            )
    began_ns = time.time_ns()
    _delete(project, where, done)
    with suppress(Unreachable):  # The traces that lost some of their runs.
        project.assemble(since_ns=began_ns)


def _assembled(project: Project) -> bool:
    try:
        project.store.mark(list(project.store.run_ids(OPEN)))  # An open run may lag behind its evidence.
        project.assemble()
    except Unreachable:
        project.store.count_runs()  # Raises if the store is down, and not just full.
        return False
    return True


def _delete(project: Project, where: Condition, done: Deletion) -> None:
    store = project.store
    with store.freeing_space():
        if names_users(where):
            _erase_users(project, where, done)
        else:
            done.runs += _remove_for_good(store, store.run_ids(where))
        erase_leftovers(project)
        project.intake.forget_deleted()


def _erase_users(project: Project, where: Condition, done: Deletion) -> None:
    """Their own runs go last, so that an erasure that was cut short finds the replays again."""
    store = project.store
    # Noted before the search, so that a spool which drains meanwhile is either sifted or searched.
    note_erased(store, whole_users(project, where))
    _count(done, found := find_user_data(project, where))
    _forget_cases(store, [(launch_id, case_id) for launch_id, _, case_id in found.cases])
    _remove_for_good(store, found.replays)
    for trace_ids in batches(found.traces, _BATCH):
        note_deleted(store, trace_ids)
        store.delete_traces(trace_ids)
    for trace_id, records in found.records.items():
        remove_from_trace(store, trace_id, records=records, note=partial(note_deleted, store))
    store.delete_loose_logs(found.logs)
    _remove_for_good(store, found.runs)


def _remove_for_good(store: Store, run_ids: Iterable[str]) -> int:
    count = 0
    for ids in batches(run_ids, _BATCH):
        runs = store.read_runs(ids)
        remove(store, runs, partial(note_deleted, store))
        count += len(runs)
    return count


def _count(done: Deletion, found: UserData) -> None:
    done.runs += len(found.runs)
    done.replays += len(found.replays)
    done.traces += len(found.traces) + len(found.records)
    done.logs += len(found.logs)
    done.not_reached += sorted(
        {
            f"the case {case_id!r}, in its file" + (f" (the experiment {name!r} ran it)" if name else "")
            for _, name, case_id in found.cases
        }
    )


def _forget_cases(store: Store, cases: Collection[tuple[str, str]]) -> None:
    """Takes each case out of its launch, which would keep its id and count its runs as missing."""

    def without_them(launch_id: str, body: dict[str, Any]) -> dict[str, Any]:
        kept = {one: mark for one, mark in body.get("cases", {}).items() if (launch_id, one) not in cases}
        return body and body | {"cases": kept}

    for launch_id in {launch_id for launch_id, _ in cases if launch_id}:
        store.change_document(LAUNCH, launch_id, partial(without_them, launch_id))


def erase_leftovers(project: Project) -> None:
    """Removes what only deleted runs had a reason to keep, whichever version deleted them."""
    project.store.delete_orphans([REPLY, WORDING, HABIT, SHIFT, MEANING, VECTOR, HIT])
    forget_empty_topics(project.store)
    forget_empty_findings(project.store)
    forget_unmatched_queries(project)
    project.store.scrub()
    project.store.put_document(StoredDocument(*_LAST_ERASURE, {}, [], to_nanos(project.clock.now())))


def expire(project: Project) -> int:
    """One round of retention. Gives the number of runs deleted.

    Leftovers are looked for once in a store's life, and then daily while runs expire.
    """
    with project.store.freeing_space():
        deleted = apply_retention(project.store, project.settings.retention)
    last = project.store.get_document(*_LAST_ERASURE)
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
        later = {one for build in builds.values() if build.split for one in build.split.later_runs}
        expired = [
            build.run
            for build in (builds | store.read_builds(later, content=True)).values()
            if build.run and build.received_ns < cutoff and not _spared(build.run, retention)
        ]
        remove(store, expired)
        deleted += len(expired)
        owners = store.read_builds({owner for build in builds.values() if (owner := build.ownership.owner)})
        in_use = pending | {
            b.id
            for b in builds.values()
            if b.run or b.ownership.owner in owners or (b.split and b.split.later_runs)
        }
        if unused := set(ids) - in_use:
            store.delete_traces(unused)
        has_removed |= bool(expired or unused)
    store.delete_loose_records(cutoff)
    if has_removed:
        store.scrub()
    return deleted


def _spared(run: Run, retention: Retention) -> bool:
    labelled = any(score.kind == "label" for score in run.scores.values())
    return (labelled and not retention.delete_labelled) or bool(
        run.experiment and not retention.delete_experiments
    )


def remove(store: Store, runs: list[Run], note: Callable[[Collection[str]], None] = lambda ids: None) -> None:
    """A run's own trace goes last, so that a deletion that was cut short can be repeated.

    `note` is given the ids of evidence before it goes.
    """
    splits = {one: b.split for one, b in store.read_builds([run.id for run in runs]).items() if b.split}
    note({trace_id for run in runs if run.id not in splits for trace_id in (run.id, *run.trace_ids)})
    erase_quotes(store, runs)
    of_trace: defaultdict[str, set[str]] = defaultdict(set)
    for run_id, split in splits.items():
        of_trace[split.trace_id].add(run_id)
    for trace_id, run_ids in of_trace.items():
        remove_from_trace(store, trace_id, run_ids, note=note)
    whole = [run for run in runs if run.id not in splits]
    own = {run.id for run in whole}
    joined = {trace_id for run in whole for trace_id in run.trace_ids} - own
    for trace_ids in (joined, own):
        if trace_ids:
            store.delete_traces(trace_ids)
    erase_quotes(store, runs)  # What an evaluator stored meanwhile.
