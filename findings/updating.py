"""Puts the runs that have changed into their findings. A healthy run is not written."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import TYPE_CHECKING

from ..analysis.stats.groups import CRASHED
from ..model.errors import DiskFull, Unreachable
from ..model.run import Run
from ..model.values import from_nanos
from ..project.findings import (
    FINDING_FIELD,
    FindingRecord,
    delete_empty_findings,
    grouping_lease,
    has_finding,
    with_former_runs,
)
from ..project.project import Project
from ..store.conditions import AnyOf, Equals, Exists, Pattern, Range, Wildcard, is_production
from ..store.fields import INNER_FIELDS, RUN_FIELDS, SIGNAL_FIELD
from ..store.queues import FINDINGS
from ..store.records import Build
from .catalog import Catalog
from .learning import Learner
from .lessons import Lessons, read_lessons
from .topics.updating import update_topics_if_wanted

if TYPE_CHECKING:
    from .by_meaning import MeaningGroups

# The runs that the queue takes, as a query.
_TROUBLED = AnyOf(
    (
        CRASHED,
        Range(RUN_FIELDS["failed_tool_count"], (("gt", 0),)),
        Equals(RUN_FIELDS["verdict"], "fail"),
        Exists(FINDING_FIELD),
        Pattern(INNER_FIELDS["annotations"], (SIGNAL_FIELD.prefix, Wildcard.ANY)),
    )
)

_QUEUED_AT_ONCE = 2000
_FIRST_BATCH, _LARGEST_BATCH, _BATCH_BYTES = 8, 500, 8 * 2**20
_LOOKED_AT = 300

_log = logging.getLogger("spanjudge.findings")


def update_findings(project: Project) -> None:
    Updater(project).catch_up()
    if project.settings.findings.daily_title_budget_usd:
        from .titles import write_titles

        write_titles(project)


class Updater:
    """It remembers which rare symptoms it has seen, so `serve` keeps one. Not for several threads."""

    def __init__(self, project: Project) -> None:
        self._project, self._store = project, project.store
        self._lease, self._catalog = grouping_lease(project.store), Catalog(project)
        self._meanings: MeaningGroups | None = None
        self._lessons, self._lessons_ns = Lessons([], []), 0
        self._has_warned = self._has_lost_runs = self._has_queue = False

    def catch_up(self) -> None:
        """On a full disk, what is already grouped can still be read."""
        self._store.refresh_runs()
        self._prepare()
        try:
            Learner(self._store).catch_up()
            update_topics_if_wanted(self._project)
            with self._lease.waited_for():
                self._work(float("inf"))
        except DiskFull as error:
            _log.warning("new runs are not grouped yet: %s", error)

    def work_for(self, seconds: float) -> bool:
        """Unless another process is at it. Says whether more runs may wait."""
        if self._has_queue and not self._store.pending(time.time_ns(), 1, queue=FINDINGS):
            return False
        self._prepare()
        with self._lease.if_free() as is_held:
            return is_held and not self._work(time.monotonic() + seconds)

    def _prepare(self) -> None:
        settings = self._project.settings
        if (name := settings.findings.embedding_model) and not self._meanings:
            from .by_meaning import MeaningGroups
            from .meaning import Embedder

            try:
                self._meanings = MeaningGroups(self._store, self._catalog, Embedder(name, settings.folder))
            except Unreachable as error:
                if not self._has_warned:
                    _log.warning("%s; grouping without it", error)
                self._has_warned = True

    def _work(self, deadline: float) -> bool:
        """Says whether it finished."""
        self._catalog.load()
        if self._meanings:
            self._meanings.load()
        self._read_lessons()
        self._regroup()
        if not self._has_queue:
            self._store.open_queue(FINDINGS, [], _TROUBLED)
            self._has_queue = True
        began, is_done = time.time_ns(), True
        while is_done and (markers := self._store.pending(began, _QUEUED_AT_ONCE, queue=FINDINGS)):
            is_done = self._group(sorted(marker.trace_id for marker in markers), deadline)
        self._store.refresh_runs()
        if self._has_lost_runs:
            delete_empty_findings(self._store)
            self._has_lost_runs = False
        return is_done

    def _read_lessons(self) -> None:
        self._lessons_ns, self._lessons = time.time_ns(), read_lessons(self._store)

    def _group(self, run_ids: Iterable[str], deadline: float | None = None) -> bool:
        """With a deadline, it also regroups between batches, while few runs are concerned."""
        remaining, size = iter(run_ids), _FIRST_BATCH
        while ids := list(islice(remaining, size)):
            if not self._lease.take():
                raise Unreachable("another process took over the grouping of findings; try again")
            markers = self._store.markers(ids, FINDINGS)  # Before the runs, as a builder reads its markers.
            if any(
                self._lessons_ns < one.marked_ns < time.time_ns() for one in markers
            ):  # Perhaps for a new one.
                self._read_lessons()
            found = self._store.read_builds(ids, content=True).values()
            self._place(builds := [build for build in found if build.run and build.run.complete])
            self._store.clear([one for one in markers if one.marked_ns < time.time_ns()], FINDINGS)
            bytes_each = sum(_size(build.run) for build in builds if build.run) / len(ids) + 1
            size = max(1, min(2 * size, _LARGEST_BATCH, int(_BATCH_BYTES / bytes_each)))
            if deadline is not None:
                self._regroup()
                if time.monotonic() > deadline:
                    return False
        return True

    def _place(self, builds: list[Build]) -> None:
        catalog = self._catalog
        seen = self._lessons.symptoms(self._store, [build.run for build in builds if build.run])
        found = [(build, build.run, seen[build.id]) for build in builds if build.run]
        pairs = [(run, one) for _, run, own in found for one in own]
        by_meaning = self._meanings.place(pairs) if self._meanings else {}
        leavers: defaultdict[str, list[str]] = defaultdict(list)
        changed = []
        for build, run, own in found:
            ids = []
            for one in own:
                ids.append(by_meaning.get((run.id, one)) or catalog.place(one, run))
                if self._meanings and one.is_free_text and one.said and (run.id, one) not in by_meaning:
                    catalog.look_once_at(ids[-1])
            for joined in set(ids) - set(build.findings) if is_production(run) else ():
                catalog.note_joining(joined, run.started_at or from_nanos(build.received_ns), run.version)
            for left in set(build.findings) - set(ids):
                leavers[left].append(run.id)
            changed += [build] * bool(ids or build.findings)
            build.findings = list(dict.fromkeys(ids))
            build.finding_titles = [_charted(catalog.records[id_]) for id_ in ids if id_ in catalog.records]
        for left, run_ids in leavers.items():
            self._has_lost_runs = True
            if (record := catalog.records.get(left)) and record.kind in ("score", "feedback", "diagnosis"):
                catalog.change(left, former_runs=with_former_runs(record, run_ids))
        # A run that changed meanwhile is not written, and may have left a finding without being queued.
        self._store.mark(self._store.write_findings(changed).outdated, FINDINGS)

    def _regroup(self) -> None:
        """Groups again the runs of retitled or merged findings, and those that a new one may fit."""
        catalog, store = self._catalog, self._store
        while True:
            retitled = [record for record in catalog.records.values() if record.is_owed_regrouping]
            if not (retitled or catalog.owed_runs or catalog.owed_looks):
                return
            store.refresh_runs()
            ids, looks = catalog.owed_runs, catalog.owed_looks
            catalog.owed_runs, catalog.owed_looks = set(), set()
            for finding_id in looks:
                ids |= {run.id for run in store.find_runs(has_finding(finding_id), limit=_LOOKED_AT)}
            self._group(sorted(ids))
            for record in retitled:
                self._group(store.run_ids(AnyOf(tuple(map(has_finding, [record.id, *record.merged])))))
                if (
                    catalog.records.get(record.id, record).title == record.title
                    and record.id in catalog.records
                ):
                    catalog.change(record.id, is_owed_regrouping=False)


def _charted(record: FindingRecord) -> str:
    """For Dashboards. It is stored on every run, so it quotes none."""
    return f"{record.title} ({record.id})"


def _size(run: Run) -> int:
    """Roughly, in memory."""
    texts = (step.content or step.result or step.arguments or step.documents or "" for step in run.steps)
    return 1000 * len(run.steps) + sum(len(text if isinstance(text, str) else str(text)) for text in texts)
