"""Findings as they are stored. Which runs a finding has is kept on the runs."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..model.errors import BadInput
from ..model.values import to_nanos
from ..store import fields
from ..store.base import Store
from ..store.conditions import AllOf, AnyOf, Condition, Equals, Exists, Not
from ..store.fields import RUN_FIELDS
from ..store.lease import Lease
from ..store.queues import FINDINGS
from ..store.records import StoredDocument
from .short_ids import only_match

Kind = Literal[
    "crash", "tool_error", "score", "feedback", "diagnosis", "signal", "habit", "shift", "topic", "question"
]
State = Literal["open", "resolved", "ignored"]

FINDING_FIELD = RUN_FIELDS["finding"]
WORDING, HABIT, SHIFT = "finding-wording", "habit", "shift"  # Kinds of documents that go with their runs.
# Nothing raised an error, and nobody wrote a check.
SILENT: tuple[Kind, ...] = ("signal", "habit", "shift", "topic", "question")
USUAL_HARM = 0.5

_RECORD, _IGNORED = "finding", "finding-ignored"
_MOST = 10_000
_MOST_FORMER_RUNS = 50


class Reopening(BaseModel):
    """When a resolved finding came back, and the version of the run that brought it back."""

    at: datetime
    version: str | None


class FindingRecord(BaseModel):
    """It holds only words that all of its runs share, so it can stay until the last of them is deleted."""

    id: str
    kind: Kind
    title: str
    created_at: datetime
    scope: tuple[str, ...] = ()
    harm: float = USUAL_HARM  # From 0 to 1, for ranking.
    is_free_text: bool = False
    keys: list[str] = Field(default_factory=list)  # Hashes of the symptoms that lead here. Empty: by meaning.
    words: tuple[str, ...] = ()  # Of its template.
    is_general: bool = False  # Whether the title has dropped the names of its first message.
    merged: list[str] = Field(default_factory=list)  # The ids of findings that turned out to be this one.
    is_owed_regrouping: bool = False  # Its runs still have an earlier title or id.
    former_runs: list[str] = Field(default_factory=list)  # The last to leave it, as when a score went stale.

    state: State = "open"
    resolved_at: datetime | None = None
    reopened: Reopening | None = None


class Wording(BaseModel):
    """What a finding takes from particular runs. It is deleted with any of them, and then made again."""

    title: str
    run_ids: list[str]
    by_model: bool = False
    vector: str | None = None  # The meaning of its first texts, for findings that are grouped by it.
    embedding_model: str | None = None


def grouping_lease(store: Store) -> Lease:
    """Held by whoever creates or deletes findings."""
    return Lease(store, "findings", seconds=30)


def has_finding(finding_id: str) -> Condition:
    return Equals(FINDING_FIELD, finding_id)


def has_runs(store: Store, record: FindingRecord) -> bool:
    """Whether a run has the finding, or had it and awaits the verdict that tells whether it still does."""
    if store.markers(record.former_runs, FINDINGS):
        return True
    awaited: list[Condition] = []
    if record.kind == "diagnosis":
        may_fail = Not(Equals(RUN_FIELDS["verdict"], "pass"))
        awaited.append(AllOf((may_fail, Not(Exists(RUN_FIELDS["diagnosis.category"])))))
    elif record.kind in ("score", "feedback") and record.scope:
        status = fields.Field("status", "keyword", score=record.scope[0])
        awaited.append(Equals(fields.Field("stale", "boolean", score=record.scope[0]), True))
        if record.kind == "score":  # A label that is absent was taken back.
            awaited.append(Not(AnyOf((Equals(status, "pass"), Equals(status, "fail")))))
    waiting = AllOf((among_former_runs(record), AnyOf(tuple(awaited))))
    return bool(store.count_runs(AnyOf((*map(has_finding, [record.id, *record.merged]), waiting))))


def with_former_runs(record: FindingRecord, run_ids: Collection[str]) -> list[str]:
    return list(dict.fromkeys([*run_ids, *record.former_runs]))[:_MOST_FORMER_RUNS]


def among_former_runs(record: FindingRecord) -> Condition:
    return AnyOf(tuple(Equals(RUN_FIELDS["id"], run_id) for run_id in record.former_runs))


def read_records(store: Store) -> dict[str, FindingRecord]:
    """Oldest first."""
    records = (FindingRecord.model_validate(d.body) for d in store.find_documents(_RECORD, limit=_MOST))
    return {record.id: record for record in sorted(records, key=lambda one: (one.created_at, one.id))}


def find_record(store: Store, finding_id: str) -> FindingRecord:
    """By its id, or the start of it."""
    wanted = finding_id.strip().lower().removeprefix("finding:")
    found = [
        record
        for record in read_records(store).values()
        if wanted and any(known.startswith(wanted) for known in (record.id, *record.merged))
    ]
    return only_match(found, "finding", finding_id, store)


def add_record(store: Store, record: FindingRecord) -> None:
    store.put_document(
        StoredDocument(_RECORD, record.id, record.model_dump(mode="json"), [], to_nanos(record.created_at))
    )


def note_ignored(store: Store, record: FindingRecord) -> None:
    """That a silent failure is no problem outlasts its runs. Only its id is kept, which is a hash."""
    if record.kind in SILENT and record.state == "ignored":
        store.put_document(StoredDocument(_IGNORED, record.id, {}))
    elif record.kind in SILENT:
        store.delete_document(_IGNORED, record.id)


def was_ignored(store: Store, finding_id: str) -> bool:
    return store.get_document(_IGNORED, finding_id) is not None


def change_record(
    store: Store, finding_id: str, change: Callable[[FindingRecord], dict[str, Any]]
) -> FindingRecord:
    """`change` gives the fields to set. Nobody else's change is lost."""

    def changed(body: dict[str, Any]) -> dict[str, Any]:
        if not body:
            raise BadInput(f"finding {finding_id} was deleted with its runs")
        record = FindingRecord.model_validate(body)
        return record.model_copy(update=change(record)).model_dump(mode="json")

    return FindingRecord.model_validate(store.change_document(_RECORD, finding_id, changed))


def delete_record(store: Store, finding_id: str) -> None:
    for kind in (WORDING, _RECORD):
        store.delete_document(kind, finding_id)


def read_wordings(store: Store, ids: Collection[str]) -> dict[str, Wording]:
    return {found.id: Wording.model_validate(found.body) for found in store.get_documents(WORDING, ids)}


def put_wording(store: Store, finding_id: str, wording: Wording) -> None:
    store.put_derived([StoredDocument(WORDING, finding_id, wording.model_dump(), wording.run_ids)])


def forget_wordings(store: Store, run_ids: Collection[str]) -> None:
    """Of the findings that quote these runs."""
    for document in store.find_documents(WORDING, limit=_MOST):
        if any(tag in run_ids for tag in document.tags):
            store.delete_document(WORDING, document.id)


def forget_empty_findings(store: Store) -> None:
    """After runs were deleted. It waits for a grouping that may have read them."""
    with grouping_lease(store).waited_for():
        store.refresh_runs()
        delete_empty_findings(store)


def delete_empty_findings(store: Store) -> None:
    """For the holder of the lease.

    A finding stays while its runs await their scores. What a person decided stays while those runs exist.
    """
    if records := read_records(store):
        in_use = {group.key[0] for group in store.groups(Exists(FINDING_FIELD), [FINDING_FIELD], ())}
        for record in records.values():
            former = set(store.run_ids(among_former_runs(record))) if record.former_runs else set()
            is_kept = not in_use.isdisjoint([record.id, *record.merged]) or (
                bool(former) and (record.state != "open" or has_runs(store, record))
            )
            if not is_kept:
                delete_record(store, record.id)
            elif len(former) < len(record.former_runs):
                _keep_former_runs(store, record, former)


def _keep_former_runs(store: Store, record: FindingRecord, run_ids: Collection[str]) -> None:
    change_record(store, record.id, lambda now: {"former_runs": [r for r in now.former_runs if r in run_ids]})


def read_learnt(store: Store, kind: str) -> list[dict[str, Any]]:
    return [document.body for document in store.find_documents(kind, limit=_MOST)]


def replace_learnt(store: Store, kind: str, learnt: Mapping[str, tuple[BaseModel, list[str]]]) -> None:
    """The habits or the shifts by their ids, each with the runs that it is erased with."""
    for lost in {old.id for old in store.find_documents(kind, limit=_MOST)} - learnt.keys():
        store.delete_document(kind, lost)
    store.put_derived(
        [
            StoredDocument(kind, name, one.model_dump(mode="json"), runs)
            for name, (one, runs) in learnt.items()
        ]
    )
