"""Pending traces become runs. Any number of processes may do this at once.

The order is what makes it safe: read markers and the last builds with their versions, read the evidence,
write each build if its version still holds, and clear each marker if its version still holds.
"""

import logging
import time
from collections.abc import Callable, Container, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from ..enrich.build import build_run
from ..enrich.join_keys import join_keys
from ..enrich.settings import EnrichSettings
from ..model.claim import Ownership
from ..model.evidence import Evidence
from ..model.run import Run, score_record, show_scores, stored_scores
from ..model.score import ScoreRecord
from ..model.staleness import latest_scores
from ..model.telemetry import Span
from ..model.usage import Usage
from ..store.base import Store
from ..store.records import Build, Marker, Size
from .completion import Completion, Waiting
from .conversation_feedback import deliver_feedback, waiting_keys
from .evidence_seen import checksums_text, has_all, only_seen
from .joins import Joins, owners
from .rebuilt_scores import rebuilt_scores

_KEPT_CHARACTERS = 10_000

_log = logging.getLogger("spanjudge.assembly")


# Adds to complete runs before they are written: annotations, or scores that it has stored itself.
Finisher = Callable[[Sequence[Build]], None]


@dataclass(slots=True)
class Assembled:
    """One pass over some traces: what is known of them beforehand, and what came of it."""

    now_ns: int = field(default_factory=time.time_ns)
    ended: Container[str] = ()  # Of these, nothing more is expected, as in an import.
    unsettled: Container[str] = ()  # These are still arriving.
    refresh: bool = True  # Whether queries must find the runs at once.
    open: dict[str, Waiting] = field(default_factory=dict)
    runs: set[str] = field(default_factory=set)  # Built, or built again.
    kept: set[str] = field(default_factory=set)  # Left as they were, because evidence they had is gone.
    failed: set[str] = field(default_factory=set)  # Still pending, because building them failed.


def build_batch(
    store: Store,
    settings: EnrichSettings,
    markers: list[Marker],
    sizes: Mapping[str, Size],
    too_large: set[str],
    done: Assembled,
    finishers: Sequence[Finisher] = (),
) -> set[str]:
    """Gives the traces that need a build as a result. `sizes` were read after the markers."""
    last = store.read_builds([marker.trace_id for marker in markers])
    evidence = store.read_measured({one: size for one, size in sizes.items() if one not in too_large})
    store.note_services(own.spans for own in evidence.values())
    builds = [_blank(trace_id, own, last.get(trace_id)) for trace_id, own in evidence.items()]
    for build, ownership in zip(builds, owners(store, builds), strict=True):
        build.ownership = ownership
    joins = Joins(store, evidence)
    whole = [b for b in builds if _intact([b.id, *joins.absorbed(b.id)], last | joins.builds, joins.evidence)]
    done.kept |= last.keys() - {build.id for build in whole} - too_large
    for build in whole:
        if not build.ownership.owner:
            _add_run(build, joins, settings)
    _settle_completion(store, whole, joins, last, done)
    _add_scores(store, [build.run for build in whole if build.run], joins, last | joins.builds, settings)
    for finish in finishers:
        finish([build for build in whole if build.run and build.run.complete])

    # A run that loses a trace is marked before the write too, or a crash would leave no sign of that.
    losers = {
        run_id
        for build in whole
        if build.id in last and last[build.id].ownership != build.ownership
        for run_id in _parties(last[build.id].ownership)
    }
    store.mark(losers)
    outdated = _write(
        store, [build for build in whole if build.run or build.join_keys or build.version], done
    )
    outdated |= _write(store, [_unread(store, one, sizes[one]) for one in too_large], done)
    outdated |= _undo_if_deleted(store, markers, evidence)
    written = [build for build in whole if build.id not in outdated]
    done.runs |= {build.id for build in written if build.run}

    # A claim that came meanwhile may have looked for these builds too early.
    now = owners(store, written)
    owed = {build.id for build, ownership in zip(written, now, strict=True) if ownership != build.ownership}
    owed |= losers | joins.misplaced | {run_id for build in written for run_id in _parties(build.ownership)}
    owed |= deliver_feedback(store, written)
    store.mark(owed)
    # An unsettled trace keeps its marker, so that it is built again once it has settled.
    store.clear([m for m in markers if m.trace_id not in outdated and m.trace_id not in done.unsettled])
    return owed | outdated


def _settle_completion(
    store: Store, builds: Sequence[Build], joins: Joins, last: Mapping[str, Build], done: Assembled
) -> None:
    """A complete run stays so, unless new evidence shows that it is not."""
    completion = Completion(store, done.now_ns)
    for build in builds:
        done.open.pop(build.id, None)
        before = last.get(build.id)
        was_complete = before is not None and before.is_complete
        if not (run := build.run) or build.id in done.ended:
            continue
        if before and was_complete and before.evidence_seen == build.evidence_seen:
            continue
        evidence = joins.evidence_of(build.id)
        if was_complete and not run.connector:
            completion.note_early_end(evidence)
        if waiting := completion.waiting(run, evidence):
            done.open[build.id] = waiting
        run.complete = not waiting and (was_complete or build.id not in done.unsettled)


def _undo_if_deleted(store: Store, markers: list[Marker], evidence: Mapping[str, Evidence]) -> set[str]:
    """Deletes again what was deleted while it was being built. Otherwise evidence only grows."""
    changed = {marker.trace_id for marker in set(markers) - set(store.markers(evidence))} & evidence.keys()
    sizes = store.evidence_sizes(changed)
    deleted = {one for one in changed if one not in sizes or sizes[one].records < len(evidence[one])}
    if deleted:
        store.delete_traces(deleted)
        store.scrub()
    return deleted


def _unread(store: Store, trace_id: str, size: Size) -> Build:
    """The last build of a trace that has grown too large to read, with gaps that keep checks from passing."""
    build = store.read_builds([trace_id], content=True).get(trace_id) or Build(trace_id)
    if build.ownership.owner:
        return build
    run = build.run = build.run or Run(id=trace_id, trace_ids=[trace_id])
    reason = (
        f"the trace has {size.records:,} records of {size.bytes / 2**20:,.0f} MiB, too much for "
        "limits.max_trace_mb; raise that, and run `spanjudge runs rebuild`"
    )
    unknown = ("output", "tool_calls", "llm_calls", "tokens", "cost")
    run.gaps = [gap for gap in run.gaps if not gap.startswith(unknown)] + [
        f"{name}: {reason}" for name in unknown
    ]
    run.output, run.usage, build.received_ns = None, Usage(), time.time_ns()
    show_scores(run, latest_scores((score_record(run, *item) for item in stored_scores(run).items()), run))
    return build


def _add_scores(
    store: Store, runs: list[Run], joins: Joins, last: Mapping[str, Build], settings: EnrichSettings
) -> None:
    carried = [score_record(run, name, score) for run in runs for name, score in run.scores.items()]
    records: dict[str, dict[str, ScoreRecord]] = {}
    for record in (*store.read_scores([run.id for run in runs]), *carried):
        records.setdefault(record.run_id, {})[record.id] = record
    store.write_scores(carried)
    judged = {run_id for run_id, own in records.items() if any(r.score.judged for r in own.values())}
    before = {run.id: run for run in store.read_runs(judged & last.keys())}
    reread = partial(_reread, joins.evidence, last, settings)
    for run in runs:
        if own := records.get(run.id):
            evidence = joins.evidence_of(run.id)
            show_scores(run, rebuilt_scores(own.values(), run, evidence, before.get(run.id), reread))


def _write(store: Store, builds: list[Build], done: Assembled) -> set[str]:
    outcome = store.write_builds(builds, refresh=done.refresh)
    shortened = [build for build in builds if build.id in outcome.refused]
    for build in shortened:
        _log.warning("the store refused the run %s: %s", build.id, outcome.refused[build.id])
        build.run = build.run and _shortened(build.run, outcome.refused[build.id])
    return outcome.outdated | (store.write_builds(shortened).outdated if shortened else set())


def _add_run(build: Build, joins: Joins, settings: EnrichSettings) -> None:
    evidence = joins.evidence_of(build.id)
    build.received_ns = evidence.received_ns
    try:
        build.run = build_run(build.id, evidence, settings)
    except MemoryError:  # With less beside it, it may be built whole.
        raise
    except Exception as error:  # One trace must not hold up the rest.
        _log.exception("could not build the run %s", build.id)
        gap = f"tool_calls: spanjudge could not read this trace ({type(error).__name__}); please report it"
        build.run = Run(id=build.id, trace_ids=sorted(evidence.trace_ids()), gaps=[gap])
    if build.run and (rivals := build.ownership.rivals):
        build.run.gaps.append(f"ownership: it could belong to any of the runs {', '.join(rivals[:10])}")
    if build.run and (doubted := joins.doubted(build.id)):
        build.run.gaps.append(f"ownership: other runs could also own the traces {', '.join(doubted[:10])}")


def _reread(
    evidence: Mapping[str, Evidence], last: Mapping[str, Build], settings: EnrichSettings, before: Run
) -> Run | None:
    """The run that this version makes of the evidence which `before` had, if that can be told."""
    had, built_ns = Evidence(), last[before.id].received_ns
    for trace_id in evidence.keys() & before.trace_ids:
        own = evidence[trace_id]
        # An absorbed trace is built before its owner, so its build may already know of later evidence.
        if trace_id != before.id and own.captures and own.received_ns > built_ns:
            return None
        had.extend(only_seen(own, last[trace_id].evidence_seen) if trace_id in last else own)
    if (len(had.spans), len(had.logs)) != (before.span_count, before.log_count):
        return None
    with suppress(Exception):  # `_add_run` has reported it.
        return build_run(before.id, had, settings)
    return None


def _blank(trace_id: str, own: Evidence, last: Build | None) -> Build:
    """A trace that has a claim of its own is a connector's, and no other run can own it."""
    starts = [span.start_ns for span in own.spans] + [log.timestamp_ns for log in own.logs]
    return Build(
        trace_id,
        join_keys=[] if own.claims else join_keys(own) or waiting_keys(own),
        start_ns=min(filter(None, starts), default=0),
        received_ns=own.received_ns,
        evidence_seen=checksums_text(own),
        version=last.version if last else None,
        roots=_roots(own.spans),
        findings=last.findings if last else [],
    )


def _roots(spans: list[Span]) -> list[Span]:
    """The trace's own, and then the agents' spans: the outermost stands in for a root that never came."""
    found = [
        s
        for s in spans
        if not s.parent_span_id or s.attributes.get("gen_ai.operation.name") == "invoke_agent"
    ]
    return sorted(
        found, key=lambda span: (bool(span.parent_span_id), span.start_ns, -span.end_ns, span.span_id)
    )


def _intact(trace_ids: list[str], last: Mapping[str, Build], evidence: Mapping[str, Evidence]) -> bool:
    """Whether each trace still has all the evidence that its last build had."""
    built = (trace_id for trace_id in trace_ids if trace_id in last)
    return all(has_all(evidence.get(one, Evidence()), last[one].evidence_seen) for one in built)


def _parties(ownership: Ownership) -> tuple[str, ...]:
    return (ownership.owner,) if ownership.owner else ownership.rivals


def _shortened(run: Run, reason: str) -> Run:
    texts = {
        name: (text := getattr(run, name)) and text[:_KEPT_CHARACTERS]
        for name in ("input", "output", "error")
    }
    gaps = [
        f"{name}: the store refused the whole run, so it is cut short: {reason}"
        for name in ("output", "tool_calls")
    ]
    dropped: dict[str, object] = {
        "steps": [],
        "model_calls": [],
        "diff": None,
        "metadata": {},
        "attributes": {},
    }
    return run.model_copy(update={**texts, **dropped, "gaps": [*run.gaps, *gaps]})
