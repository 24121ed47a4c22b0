"""The interface of both stores. Each method raises Unreachable while its store is down."""

import heapq
import logging
import random
import time
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..model.batches import batches
from ..model.claim import Claim
from ..model.errors import BadInput, Unreachable
from ..model.evidence import Evidence
from ..model.run import Run, score_record, show_scores, stored_scores
from ..model.score import ScoreRecord
from ..model.staleness import latest_scores, newest_scores, with_stamp_shown
from ..model.telemetry import Log, Span
from ..model.wording import brief, counted
from .aggregates import Group, Grouping, Measure, Statistic
from .call_figures import RunValues, call_figures, read_call_figures
from .conditions import EVERYTHING, LACKING, OPEN, AllOf, Condition, Equals, Not, Pattern, Wildcard
from .fields import RUN_FIELDS, Field
from .layout.attribute_layout import AttributeType
from .layout.span_document import check_charted
from .packing import Item
from .queues import READERS, is_another_reader, wanted_by
from .records import (
    PARTITIONS,
    TRACES,
    Build,
    Counts,
    Listing,
    Marker,
    Size,
    StoredDocument,
    Unwritten,
    Version,
    WriteResult,
)
from .settings import StoreSettings
from .shared_texts import erase_unused_texts

_ATTEMPTS = 50
_ID_LENGTH = 32
_QUEUED_AT_ONCE = 5000
_READ_AT_ONCE = 100
_WRITE_NS = 60 * 10**9


class Store(ABC):
    """Safe to share between threads, and between processes."""

    name: str  # The location, without secrets.

    def __init__(self, settings: StoreSettings) -> None:
        self.settings = settings
        self._warned_of: set[str] = set()

    @abstractmethod
    def check(self) -> None:
        """Set the store up if it is new, and make sure that it is fit for use."""

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def counts(self) -> Counts: ...

    # Evidence

    @abstractmethod
    def write(self, evidence: Evidence, timeout: float | None = None) -> Unwritten:
        """Put evidence on disk, then mark its traces. Of two records with one id, the first is kept."""

    @abstractmethod
    def read_evidence(self, trace_ids: Collection[str]) -> dict[str, Evidence]:
        """Everything written before the call. A trace with nothing is left out."""

    @abstractmethod
    def evidence_sizes(self, trace_ids: Collection[str]) -> dict[str, Size]:
        """Of everything written before the call, without reading it. A trace with nothing is left out."""

    def read_measured(self, sizes: Mapping[str, Size]) -> dict[str, Evidence]:
        """At least the evidence that `evidence_sizes` has just measured."""
        return self.read_evidence(sizes)

    @abstractmethod
    def read_in_order(self, trace_id: str, kind: str, size: Size) -> Iterator[tuple[Item, int]]:
        """One of `Evidence`'s lists for a trace just measured, with each record's time of receipt.

        Spans and logs come oldest first. Only a few megabytes are in memory at once.
        """

    @abstractmethod
    def read_span(self, trace_id: str, span_id: str) -> Span | None: ...

    @abstractmethod
    def claims_with(self, join_keys: Collection[str]) -> list[Claim]: ...

    def note_services(self, traces: Iterable[Sequence[Span]]) -> None:  # noqa: B027
        """For a store that Dashboards reads: keep a map of which services call which."""

    @abstractmethod
    def stored_spans(self, span_ids: Mapping[str, str]) -> set[str]:
        """Of traces, each with the id of a span: the traces in which that span has arrived."""

    # Queues

    @abstractmethod
    def mark(self, ids: Collection[str], queue: str = TRACES, due_ns: int | None = None) -> None:
        """Puts them in the queue, or gives their markers a new version. They are due now, by default."""

    @abstractmethod
    def pending(
        self, before_ns: int, limit: int, since_ns: int = 0, *, queue: str = TRACES, parts: str = PARTITIONS
    ) -> list[Marker]:
        """The markers that are due between those times and lie in those partitions, oldest first."""

    @abstractmethod
    def markers(self, ids: Collection[str], queue: str = TRACES) -> list[Marker]: ...

    @abstractmethod
    def clear(self, markers: Collection[Marker], queue: str = TRACES) -> None:
        """Remove those that were not marked again since they were read."""

    def open_queue(self, queue: str, reader: Sequence[Any], missed: Condition) -> None:
        """Names a queue's reader to all writers. If that is news, the runs that it `missed` are queued."""
        known = (stored.body if (stored := self.get_document(*READERS)) else {}).get(queue)
        if is_new := is_another_reader(known, reader):
            self._queue_matching(queue, missed)  # Also first, or a kill would leave them out for good.
        if known != list(reader):
            self.change_document(*READERS, lambda readers: readers | {queue: list(reader)})
        if is_new and reader:
            self._queue_matching(queue, missed)

    def _queue_matching(self, queue: str, where: Condition) -> None:
        self.refresh_runs()
        for run_ids in batches(self.run_ids(AllOf((where, Not(OPEN)))), _QUEUED_AT_ONCE):
            self.mark(run_ids, queue)

    def _enqueue(self, builds: Sequence[Build], *, are_built: bool, delay_ns: int = 0) -> None:
        if any(build.run and build.run.complete for build in builds):
            readers = self.get_document(*READERS)
            for queue, run_ids in wanted_by(readers.body if readers else {}, builds, are_built).items():
                self.mark(run_ids, queue, time.time_ns() + delay_ns)

    # Runs

    @abstractmethod
    def read_builds(self, ids: Collection[str], *, content: bool = False) -> dict[str, Build]: ...

    def stored_builds(self, ids: Collection[str]) -> set[str]:
        """Those of the ids that have a build."""
        return set(self.read_builds(ids))

    def build_version(self, build_id: str) -> Version | None:
        """Cheap however large the run is, so that a reader can keep asking whether it changed."""
        build = self.read_builds([build_id]).get(build_id)
        return build.version if build else None

    @abstractmethod
    def builds_with(self, join_keys: Collection[str], *, refresh: bool = True) -> list[Build]:
        """Hidden ones too, without content. Without `refresh`, those of the last second may be missed."""

    def write_builds(self, builds: Sequence[Build], *, refresh: bool = True) -> WriteResult:
        """Write each whose version is still the stored one, and queue the complete runs that need work.

        With `refresh`, queries find them when this returns. Otherwise that may take a second.
        """
        if not builds:
            return WriteResult()
        _show_topics(builds)
        outcome = self._write_builds(builds)
        self._enqueue([build for build in builds if build.id not in outcome.outdated], are_built=True)
        if refresh:
            self.refresh_runs()
        return outcome

    @abstractmethod
    def _write_builds(self, builds: Sequence[Build]) -> WriteResult: ...

    @abstractmethod
    def find_runs(
        self,
        where: Condition = EVERYTHING,
        *,
        limit: int | None = None,
        steps: bool = False,
        after: str | None = None,
    ) -> Iterator[Run]:
        """Newest first, starting after the run with the id `after`. Model calls come with the steps."""

    @abstractmethod
    def run_ids(self, where: Condition = EVERYTHING) -> Iterator[str]:
        """Those that match when reading begins, in order of id. They may change while this is read."""

    def random_run_ids(self, where: Condition, most: int) -> list[str]:
        """In random order. Each matching run is as likely as any other, whatever its id or time."""
        return heapq.nsmallest(most, self.run_ids(where), key=lambda _: random.random())

    @abstractmethod
    def count_runs(self, where: Condition = EVERYTHING) -> int: ...

    def read_runs(self, ids: Collection[str]) -> list[Run]:
        """Whole runs, in the order asked. Ids of no run are passed over."""
        builds = self.read_builds(ids, content=True)
        return [run for run_id in ids if run_id in builds and (run := builds[run_id].run)]

    def get_run(self, run_id: str) -> Run:
        """The run with this id, or the first of this trace. The start of an id will do. Raises BadInput."""
        wanted = run_id.strip().lower()
        if len(wanted) == _ID_LENGTH and wanted.isalnum() and (runs := self.read_runs([wanted])):
            return runs[0]
        # A store would fail on a very long pattern, or on half a surrogate pair, as if it were down.
        could_be_id = 0 < len(wanted) <= _ID_LENGTH and wanted.isprintable()
        starts_with = Pattern(RUN_FIELDS["trace_ids"], (wanted, Wildcard.ANY))
        runs = list(self.find_runs(starts_with, limit=2, steps=True)) if could_be_id else []
        if not runs:
            raise BadInput(f"no run {brief(run_id, 80)!r} in {self.name}")
        if len(runs) > 1 and not (runs := self._first_of_trace(runs[0], wanted, starts_with)):
            raise BadInput(f"more than one run starts with {run_id!r}: give more of the id")
        return runs[0]

    def _first_of_trace(self, run: Run, start: str, matching: Condition) -> list[Run]:
        """The first run that is left of this run's trace, if all that match are of that trace."""
        for build in self.read_builds([one for one in run.trace_ids if one.startswith(start)]).values():
            if build.split and not self.count_runs(AllOf((matching, Not(of_trace(build.id))))):
                return self.read_runs([build.id]) or self.read_runs(build.split.later_runs)[:1]
        return []

    def parse(self, query: str | None) -> Condition:
        """Raises BadInput for a query that is not understood."""
        if not query or not query.strip():
            return EVERYTHING
        from .query import parse_query

        return parse_query(query, self.charted_attributes, self.warn_of_earlier_runs)

    def warn_of_earlier_runs(self, field_name: str) -> None:
        """Once, because a live rule's query is parsed again and again."""
        if field_name in self._warned_of:
            return
        self._warned_of.add(field_name)
        if earlier := self.count_runs(LACKING[field_name]):
            logging.getLogger("spanjudge.query").warning(
                "an earlier version built %s, without `%s`; `spanjudge runs rebuild` adds it",
                counted(earlier, "run"),
                field_name,
            )

    # Lists and charts

    @abstractmethod
    def listings(self, run_ids: Collection[str]) -> dict[str, Listing]:
        """For one page of runs. Ids of no run are passed over."""

    def run_values(
        self, where: Condition, fields: Sequence[Field], limit: int | None = None
    ) -> Iterator[RunValues]:
        """Some fields of each run and the figures of its calls, many times faster than the runs are read.

        With `limit`, of the newest runs. A field with a `prefix` gives all its values, with their prefixes.
        """
        for page in batches(self._run_values(where, fields, limit), _READ_AT_ONCE):
            lacking = [run_id for run_id, _, text in page if not text]
            read = {run.id: call_figures(run) for run in self.read_runs(lacking)} if lacking else {}
            for run_id, values, text in page:
                if calls := read_call_figures(text) if text else read.get(run_id):
                    yield RunValues(run_id, list(map(_key_value, fields, values)), calls)

    @abstractmethod
    def _run_values(
        self, where: Condition, fields: Sequence[Field], limit: int | None
    ) -> Iterator[tuple[str, list[Any], str | None]]:
        """Each run's id, its values, and its `call_figures_text` if that is stored."""

    def aggregate(self, where: Condition, by: Sequence[Grouping], measures: Sequence[Measure]) -> list[Group]:
        """The matching runs in groups, sorted by key, with a value for each measure.

        With nothing to group by there is one group, even of no runs. A run with several tools, tags or the
        like is in the group of each. Scores are measured by a `Count` of the runs that have a status.
        """
        groups = self.groups(where, by, measures)
        return sorted(groups, key=lambda group: [(value is None, value) for value in group.key])

    def groups(
        self, where: Condition, by: Sequence[Grouping], measures: Sequence[Measure]
    ) -> Iterator[Group]:
        """As `aggregate`, in no order, for groups that are too many to keep."""
        numbers = [measure.field for measure in measures if isinstance(measure, Statistic)]
        for field in (*by, *numbers):
            if isinstance(field, Field) and (field.score is not None or field.kind == "text"):
                raise BadInput(f"runs cannot be grouped or summed by {field.score or field.name}")
        if wordy := next((field for field in numbers if field.kind not in ("number", "time")), None):
            raise BadInput(f"{wordy.name} is not a number")
        return (
            Group(tuple(map(_key_value, by, group.key)), group.runs, group.values)
            for group in self._aggregate(where, by, measures)
        )

    @abstractmethod
    def _aggregate(
        self, where: Condition, by: Sequence[Grouping], measures: Sequence[Measure]
    ) -> Iterable[Group]: ...

    # Scores

    @abstractmethod
    def write_scores(self, records: Sequence[ScoreRecord]) -> None:
        """Leaves the runs as they are. Assembly uses this, and everything else `add_scores`."""

    @abstractmethod
    def read_scores(self, run_ids: Collection[str]) -> list[ScoreRecord]:
        """Every version of every score."""

    @abstractmethod
    def get_scores(self, ids: Collection[str]) -> list[ScoreRecord]:
        """By `score_id`. Ids of no score are passed over."""

    @abstractmethod
    def last_scored(self, name: str) -> dict[str, float]:
        """Each fingerprint of the scores of this name, with a number that grows with its last use."""

    def add_scores(
        self,
        records: Sequence[ScoreRecord],
        read: Sequence[Build] | None = None,
        *,
        before_runs: bool = False,
    ) -> None:
        """Store scores, and show them on their runs.

        Bulk work passes the builds that it `read` and scored, and ends with `refresh_runs`. The scores of
        a run that has been deleted are dropped, unless they come `before_runs`, as in an import.
        """
        self.write_scores(records)
        new_scores: defaultdict[str, list[ScoreRecord]] = defaultdict(list)
        for record in records:
            new_scores[record.run_id].append(record)
        run_ids: Collection[str] = new_scores.keys()
        for attempt in range(_ATTEMPTS):
            as_scored = read if attempt == 0 else None
            builds = []
            found = as_scored or list(self.read_builds(run_ids, content=True).values())
            if not as_scored and not before_runs:
                self._delete_late(set(run_ids) - {build.id for build in found})
            for build in found:
                if run := build.run:
                    known = [score_record(run, name, score) for name, score in stored_scores(run).items()]
                    known += (with_stamp_shown(record, run) for record in new_scores[run.id])
                    show_scores(run, newest_scores(known) if as_scored else latest_scores(known, run))
                    builds.append(build)
            # No trace's marker covers this write, so the runs are queued before it too, in case of a kill.
            self._enqueue(builds, are_built=False, delay_ns=_WRITE_NS)
            run_ids = self._rewrite_scores(builds).outdated
            self._enqueue(builds, are_built=False)
            if not run_ids:
                if read is None and records:
                    self.refresh_runs()
                return
        raise Unreachable(
            f"run {min(run_ids)} in {self.name} keeps changing, so its scores are not shown yet"
        )

    @abstractmethod
    def _rewrite_scores(self, builds: Sequence[Build]) -> WriteResult: ...

    @abstractmethod
    def write_findings(self, builds: Sequence[Build]) -> WriteResult:
        """Store the `findings` of builds that were read with content, unless they have changed since."""

    def write_topics(self, builds: Sequence[Build]) -> WriteResult:
        """As `write_findings`, for their `topic`."""
        _show_topics(builds)
        return self._write_topics(builds)

    @abstractmethod
    def _write_topics(self, builds: Sequence[Build]) -> WriteResult: ...

    def refresh_runs(self) -> None:  # noqa: B027
        """Have queries see every change so far. Without it that may take a second."""

    # Removal

    @abstractmethod
    def delete_traces(self, trace_ids: Collection[str]) -> None:
        """Remove their evidence, scores, tagged documents, markers and builds.

        Once it returns, nothing is left that was written while their builds could still be read. So a writer
        that writes first, and then finds the build gone, is the only one that has to clean up.
        """

    @abstractmethod
    def delete_records(self, trace_id: str, ids: Collection[str]) -> None:
        """Remove some of a trace's evidence: spans by `span_id`, and logs and captures by `id`."""

    @abstractmethod
    def delete_derived(self, run_ids: Collection[str]) -> None:
        """Remove their scores and tagged documents."""

    @abstractmethod
    def delete_orphans(self, kinds: Collection[str]) -> None:
        """Remove what outlived its run: scores, documents of these kinds, and names in the service map."""

    def _delete_late(self, run_ids: Collection[str]) -> None:
        if run_ids:
            self.delete_derived(run_ids)
            self.scrub()

    @abstractmethod
    def old_traces(self, before_ns: int) -> Iterator[str]:
        """The traces that received nothing since then. They may be deleted while this is read."""

    @abstractmethod
    def delete_loose_records(self, before_ns: int) -> None:
        """Remove what belongs to no trace, and was last received before then: logs, and the service map."""

    @abstractmethod
    def loose_logs(self) -> Iterator[Log]:
        """The logs that belong to no trace."""

    @abstractmethod
    def delete_loose_logs(self, ids: Collection[str]) -> None: ...

    def freeing_space(self) -> AbstractContextManager[None]:
        """For a block that deletes: it may use the room that the store keeps back on a full disk."""
        return nullcontext()

    def scrub(self) -> None:
        """Erase the prompts and tools that only deleted runs had, and have all that leave the disk."""
        with self.freeing_space():
            erase_unused_texts(self)
        self._scrub()

    @abstractmethod
    def _scrub(self) -> None:
        """Have what was deleted leave the disk now, as far as the store can."""

    # Documents

    @abstractmethod
    def put_document(self, document: StoredDocument, *, if_unchanged: bool = False) -> bool:
        """False if it is conditional, and the stored version is no longer the document's."""

    @abstractmethod
    def put_documents(self, documents: Sequence[StoredDocument]) -> None: ...

    def put_derived(self, documents: Sequence[StoredDocument]) -> None:
        """Documents whose tags are the runs that they quote. Those of a deleted run are dropped."""
        self.put_documents(documents)
        quoted = {tag for document in documents for tag in document.tags}
        self._delete_late(quoted - self.stored_builds(quoted))

    @abstractmethod
    def get_documents(self, kind: str, ids: Collection[str]) -> list[StoredDocument]:
        """In no order. Ids of no document are passed over."""

    def get_document(self, kind: str, document_id: str) -> StoredDocument | None:
        return next(iter(self.get_documents(kind, [document_id])), None)

    @abstractmethod
    def find_documents(self, kind: str, *, tag: str | None = None, limit: int = 1000) -> list[StoredDocument]:
        """Newest first."""

    @abstractmethod
    def document_ids(self, kind: str) -> Iterator[str]: ...

    @abstractmethod
    def delete_documents(self, kind: str, ids: Collection[str]) -> None: ...

    def delete_document(self, kind: str, document_id: str) -> None:
        self.delete_documents(kind, [document_id])

    def change_document(
        self,
        kind: str,
        document_id: str,
        change: Callable[[dict[str, Any]], dict[str, Any]],
        time_ns: int = 0,
    ) -> dict[str, Any]:
        """Replace its body, `{}` at first, with `change(body)`. No other writer's change is lost."""
        for _ in range(_ATTEMPTS):
            document = self.get_document(kind, document_id) or StoredDocument(
                kind, document_id, {}, [], time_ns
            )
            body = change(dict(document.body))
            if body == document.body:
                return body
            document.body = body
            if self.put_document(document, if_unchanged=True):
                return body
        raise Unreachable(f"the {kind} record {document_id!r} in {self.name} keeps changing")

    def charted_attributes(self) -> dict[str, AttributeType]:
        """Every attribute that was ever listed for this store. An index cannot change a field's type."""
        listed = self._listed_attributes()

        def add_listed(known: dict[str, Any]) -> dict[str, Any]:
            for key, kind in listed.items():
                if known.setdefault(key, kind) != kind:
                    raise BadInput(f"attributes: {self.name} already keeps {key!r} as {known[key]}")
            check_charted(known)
            return known

        return self.change_document("meta", "attributes", add_listed)

    def _listed_attributes(self) -> dict[str, AttributeType]:
        return self.settings.attributes


def of_trace(trace_id: str) -> Condition:
    return Equals(RUN_FIELDS["trace_ids"], trace_id)


def _show_topics(builds: Sequence[Build]) -> None:
    for build in builds:
        if build.run:
            build.run.topic = build.topic


def _key_value(grouping: Grouping, value: Any) -> Any:
    """SQLite has no booleans, and OpenSearch keeps every number as a real one."""
    if value is not None and isinstance(grouping, Field) and grouping.kind == "boolean":
        return bool(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value
