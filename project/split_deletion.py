"""Deletes some runs of a trace that gives several, and leaves the others whole."""

from collections.abc import Callable, Collection, Iterable

from ..model.errors import Unreachable
from ..model.evidence import Evidence
from ..store.base import Store
from ..store.records import Build
from ..store.split import Split

_ATTEMPTS = 50


def splits_of(store: Store, trace: Build) -> dict[str, Split]:
    """Those of a trace's runs, by their ids."""
    builds = (trace, *store.read_builds(trace.split.later_runs if trace.split else ()).values())
    return {build.id: build.split for build in builds if build.split and build.split.records}


def remove_from_trace(
    store: Store,
    trace_id: str,
    run_ids: Collection[str] = (),
    records: Iterable[str] = (),
    note: Callable[[Collection[str]], None] = lambda ids: None,
) -> None:
    """Removes these runs with the evidence that no other run has, and these records.

    `note` is first given what is to go: ids of traces, and "TRACE/RECORD". The runs themselves go last, so
    that a deletion which was cut short can be repeated.
    """
    from ..pipeline.splitting import pin_of

    trace = store.read_builds([trace_id]).get(trace_id) or Build(trace_id)
    splits, later = splits_of(store, trace), set(run_ids) - {trace_id}
    if not (staying := [split for run_id, split in splits.items() if run_id not in run_ids]):
        note({trace_id, *later})
        store.delete_traces(later)
        store.delete_traces([trace_id])
        return
    leaving = {one for run_id in splits.keys() & set(run_ids) for one in splits[run_id].records}
    leaving = leaving.difference(*(split.records for split in staying)).union(records)
    note({*later, *(f"{trace_id}/{one}" for one in leaving)})
    left = store.write(Evidence(logs=[*map(pin_of, staying)], received_ns=trace.received_ns))
    if left.refused or left.deferred:
        raise Unreachable(
            left.cause or f"{store.name} refused to note the other runs of the trace {trace_id}"
        )
    store.delete_records(trace_id, leaving)
    if trace_id in run_ids:
        store.delete_derived([trace_id])
    _accept_loss(store, trace_id, hide_run=trace_id in run_ids)
    store.delete_derived({trace_id} & set(run_ids))  # What a judge wrote meanwhile.
    store.delete_traces(later)
    store.mark([trace_id])


def _accept_loss(store: Store, trace_id: str, *, hide_run: bool) -> None:
    """A trace that has lost evidence is otherwise never built again. This outdates a build under way."""
    for _ in range(_ATTEMPTS):
        if not (build := store.read_builds([trace_id], content=True).get(trace_id)):
            return
        build.evidence_seen, build.join_keys = "", []
        if hide_run:
            later = build.split.later_runs if build.split else []
            build.run, build.findings, build.split = None, [], Split(trace_id, later_runs=later)
        if not store.write_builds([build]).outdated:
            return
    raise Unreachable(f"the trace {trace_id} in {store.name} keeps changing: repeat the deletion")
