"""What was deleted and when, so that evidence which waited in a spool meanwhile cannot bring it back.

Only hashes of the ids are stored. Evidence that is received after a deletion is new, and is kept.
"""

import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain

from ..model.capture import Capture
from ..model.evidence import Evidence
from ..model.telemetry import Log, Span
from ..model.values import digest
from ..store.base import Store
from ..store.fields import KEYWORD_LENGTH
from ..store.packing import own_id
from ..store.records import StoredDocument
from .split_deletion import remove_from_trace

_TRACE, _USER = "deleted-trace", "erased-user"


def note_deleted(store: Store, trace_ids: Collection[str]) -> None:
    _note(store, _TRACE, trace_ids)


def note_erased(store: Store, user_ids: Collection[str]) -> None:
    _note(store, _USER, user_ids)


def users_in(record: Span | Log | Capture) -> set[str]:
    """The ids of users that a record carries, in any dialect, cut as a query's are."""
    from ..enrich.decide.identity import attribute_sets, identities

    if isinstance(record, Capture):
        return {record.user_id[:KEYWORD_LENGTH]} if record.user_id else set()
    events = [event.attributes for event in record.events] if isinstance(record, Span) else []
    found = identities([*attribute_sets([record]), *events])
    return {value[:KEYWORD_LENGTH] for kind, value in found if kind == "user"}


def records_of(evidence: Evidence) -> Iterator[Span | Log | Capture]:
    return chain(evidence.spans, evidence.logs, evidence.captures)


def without_erased(store: Store, batches: Sequence[Evidence], is_stored: bool = False) -> list[Evidence]:
    """Each batch without what was deleted since it was received. With `is_stored`, that is deleted again.

    A trace that turns out to be an erased user's leaves the store too: its other spans may not name them.
    Of a trace that gives several runs, only single records go.
    """
    named = [(batch, one, user) for batch in batches for one in records_of(batch) for user in users_in(one)]
    erased = _times(store, _USER, {user for _, _, user in named})
    theirs = [record for batch, record, user in named if batch.received_ns <= erased.get(user, -1)]
    traces = {one for batch in batches for one in _traces_of(batch)}
    split = {
        one for one, build in store.read_builds(traces).items() if build.split and build.split.trace_id == one
    }
    their_traces = {record.trace_id for record in theirs if record.trace_id} - split
    loose = {record.id for record in theirs if not record.trace_id}
    note_deleted(store, their_traces | {_place(record) for record in theirs if record.trace_id in split})
    places = {_place(one) for batch in batches for one in records_of(batch) if one.trace_id in split}
    deleted = _times(store, _TRACE, traces | places)
    kept, leaving = [], set(their_traces)
    for batch in batches:
        gone = {one for one in _traces_of(batch) if batch.received_ns <= deleted.get(one, -1)}
        rest = batch.without(gone)
        kept.append(rest := _without_records(store, rest, deleted, is_stored) if places else rest)
        rest.logs = [log for log in rest.logs if not loose or log.id not in loose]
        leaving |= gone if is_stored else set()
    if leaving or (is_stored and loose):
        store.delete_traces(leaving)
        store.delete_loose_logs(loose)
        store.scrub()
    return kept


def _without_records(store: Store, batch: Evidence, deleted: Mapping[str, int], is_stored: bool) -> Evidence:
    rest = Evidence(claims=batch.claims, received_ns=batch.received_ns)
    gone: defaultdict[str, set[str]] = defaultdict(set)
    for record in records_of(batch):
        if batch.received_ns <= deleted.get(_place(record), -1):
            gone[record.trace_id].add(own_id(record))
        else:
            rest.add(record)
    for trace_id, ids in gone.items() if is_stored else ():
        remove_from_trace(store, trace_id, records=ids)
    return rest


def _place(record: Span | Log | Capture) -> str:
    return f"{record.trace_id}/{own_id(record)}"


def _traces_of(evidence: Evidence) -> set[str]:
    return evidence.trace_ids() | {claim.run_id for claim in evidence.claims}


def _note(store: Store, kind: str, ids: Collection[str]) -> None:
    if ids:
        store.put_documents(
            [StoredDocument(kind, digest([kind, one]), {}, [], time.time_ns()) for one in ids]
        )


def _times(store: Store, kind: str, ids: Iterable[str]) -> dict[str, int]:
    hashed = {digest([kind, one]): one for one in ids}
    return {hashed[found.id]: found.time_ns for found in store.get_documents(kind, hashed)}
