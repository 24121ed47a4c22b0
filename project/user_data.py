"""All that a store holds of some users: their runs, the runs replayed from those, and evidence of no run."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..model.batches import batches, batches_by_size
from ..store.base import Store
from ..store.conditions import AllOf, AnyOf, Condition, Equals, Exists, Pattern
from ..store.fields import KEYWORD_LENGTH, RUN_FIELDS
from ..store.packing import own_id
from ..store.records import Size
from ..store.split import Split
from .erasures import records_of, users_in
from .project import Project
from .split_deletion import splits_of

_USER_ID = RUN_FIELDS["user_id"]
_FAR_FUTURE_NS = 2**62
_TRACES_AT_ONCE = 500
_BYTES_AT_ONCE = 12 * 2**20


@dataclass(slots=True)
class UserData:
    users: set[str] = field(default_factory=set)  # Those who are erased whole.
    runs: set[str] = field(default_factory=set)
    replays: list[str] = field(default_factory=list)  # Each comes before the run that it was made from.
    cases: set[tuple[str, str, str]] = field(default_factory=set)  # A launch's id and name, and a case's id.
    traces: set[str] = field(default_factory=set)  # Those that make no run.
    records: dict[str, set[str]] = field(default_factory=dict)  # In none of the runs of their trace.
    logs: set[str] = field(default_factory=set)  # Those that have no trace.


def names_users(where: Condition) -> bool:
    if isinstance(where, AllOf | AnyOf):
        return any(map(names_users, where.parts))
    return isinstance(where, Equals | Pattern) and where.field == _USER_ID


def find_user_data(project: Project, where: Condition) -> UserData:
    """A query that says more than `user_id` erases only the runs that match, and their replays."""
    store = project.store
    found = UserData(users=whole_users(project, where), runs=set(store.run_ids(where)))
    if found.users:
        _add_evidence(store, found)
    _add_replays(store, found)
    return found


def whole_users(project: Project, where: Condition) -> set[str]:
    """The users whose every run the query means. An address is stored as a placeholder, if a rule says so."""
    users = set(_whole_users(project.store, where))
    return users | {project.redactor.value(user) for user in users}


def _whole_users(store: Store, where: Condition) -> Iterator[str]:
    if isinstance(where, AnyOf) or (isinstance(where, AllOf) and len(where.parts) == 1):
        for part in where.parts:
            yield from _whole_users(store, part)
    elif isinstance(where, Equals) and where.field == _USER_ID:
        yield str(where.value)[:KEYWORD_LENGTH]
    elif isinstance(where, Pattern) and where.field == _USER_ID:
        yield from (str(group.key[0]) for group in store.groups(where, [_USER_ID], []))


def _add_evidence(store: Store, found: UserData) -> None:
    """No index tells which evidence names a user, so all of it is read."""
    for ids in batches(store.old_traces(_FAR_FUTURE_NS), _TRACES_AT_ONCE):
        going = {
            one for one, build in store.read_builds(found.runs.intersection(ids)).items() if not build.split
        }
        theirs = dict(_carrying(store, set(ids) - going, found.users))
        for build in store.read_builds(theirs, content=True).values():
            if build.split and build.split.trace_id == build.id:
                _add_parts(splits_of(store, build), build.id, theirs.pop(build.id), found)
            elif build.run or build.ownership.owner:
                found.runs.add(build.ownership.owner or build.id)
        found.traces.update(theirs)
    for ids in batches(sorted(found.runs) if found.traces else [], _TRACES_AT_ONCE):
        found.traces -= {one for run in store.read_runs(ids) for one in (run.id, *run.trace_ids)}
    found.logs = {log.id for log in store.loose_logs() if users_in(log) & found.users}


def _add_parts(splits: Mapping[str, Split], trace_id: str, records: set[str], found: UserData) -> None:
    """Of a trace that gives several runs, only those are the user's whose own evidence names them."""
    found.runs.update(run_id for run_id, split in splits.items() if not records.isdisjoint(split.records))
    if rest := records.difference(*(split.records for split in splits.values())):
        found.records[trace_id] = rest


def _carrying(store: Store, trace_ids: Collection[str], users: set[str]) -> Iterator[tuple[str, set[str]]]:
    """Each trace that names one of the users, with the records that do."""
    for trace_id, records in _records(store, store.evidence_sizes(trace_ids)):
        if theirs := {own_id(record) for record in records if users_in(record) & users}:
            yield trace_id, theirs


def _records(store: Store, sizes: Mapping[str, Size]) -> Iterator[tuple[str, Iterable[Any]]]:
    small = [one for one, size in sizes.items() if size.bytes <= _BYTES_AT_ONCE]
    for part in batches_by_size(small, lambda one: sizes[one].bytes, _BYTES_AT_ONCE):
        for trace_id, evidence in store.read_measured({one: sizes[one] for one in part}).items():
            yield trace_id, records_of(evidence)
    for one in sizes.keys() - small:
        kinds = (store.read_in_order(one, kind, sizes[one]) for kind in ("spans", "logs", "captures"))
        yield one, (record for records in kinds for record, _ in records)


def _add_replays(store: Store, found: UserData) -> None:
    made_from: defaultdict[str, list[str]] = defaultdict(list)
    cases = {}
    for run in store.find_runs(Exists(RUN_FIELDS["case_id"])):
        for origin in run.case.origin if run.case else ():
            made_from[origin.run].append(run.id)
            cases[run.id] = run.experiment_id or "", run.experiment or "", run.case_id or ""
    seen, waiting = set(found.runs), list(found.runs)
    while waiting:
        for replay in made_from.pop(waiting.pop(), ()):
            found.cases.add(cases[replay])
            if replay not in seen:
                seen.add(replay)
                waiting.append(replay)
                found.replays.append(replay)
    found.replays.reverse()
