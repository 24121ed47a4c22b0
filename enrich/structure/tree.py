"""Spans and logs as one tree of observations, in which each real call appears once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from operator import attrgetter

import msgspec

from ...model.telemetry import RUNNER_SCOPE, Log, Span
from ..content.cuts import length_limit, without_cut_values
from ..dialects import DIALECTS, MARKS, marks_among
from ..observation import Dialect, Kind, Observation, read_failure
from .agents import assign_agents
from .folding import fold_repeated_calls
from .repeats import fold_repeats
from .replies import read_reply
from .senders import Senders, is_named, read_fields, senders_of, with_ids
from .side_tasks import Exchange, mark_side_tasks

_LOG_READERS = [dialect.read_logs for dialect in DIALECTS if dialect.read_logs]


@dataclass(slots=True, frozen=True)
class Tree:
    """`nodes` has parents before their children. It leaves out evaluations, and all beneath them."""

    nodes: list[Observation]
    exchanges: list[Exchange]  # Those with the user, without side calls.
    orphans: int  # Spans whose parent has not arrived.
    unclear: int  # Spans that may be calls, and lost the attributes that would say so.
    length_limit: int | None  # At which the sender cut its attributes.


def distinct_spans(spans: Iterable[Span]) -> list[Span]:
    """In order of time. Of two spans with one id, the choice depends on their content alone."""
    chosen: dict[tuple[str, str], Span] = {}
    for span in spans:
        other = chosen.setdefault((span.trace_id, span.span_id), span)
        if other is not span and other != span:
            chosen[span.trace_id, span.span_id] = max(span, other, key=_fullness)
    return sorted(chosen.values(), key=attrgetter("start_ns", "end_ns", "span_id", "trace_id"))


def _fullness(span: Span) -> tuple[int, bytes]:
    encoded = msgspec.msgpack.encode(span, order="sorted")
    return len(encoded), encoded


def distinct_logs(logs: Iterable[Log]) -> list[Log]:
    by_id = {log.id: log for log in logs}
    order = sorted(by_id, key=lambda key: (by_id[key].timestamp_ns, by_id[key].observed_ns, key))
    return [by_id[key] for key in order]


def build_tree(spans: list[Span], logs: list[Log], senders: Senders | None = None) -> Tree:
    if senders:
        spans = [with_ids(span, senders) for span in spans]
    limit = length_limit(spans)
    if limit:
        spans = [without_cut_values(span, limit) for span in spans]
    marks = [marks_among(span.attributes) for span in spans]
    if not MARKS.isdisjoint([span.scope.name for span in spans]):
        marks = [own | MARKS.intersection([span.scope.name]) for span, own in zip(spans, marks, strict=True)]
    observed = list(map(_observe, spans, marks))
    for read_logs in _LOG_READERS:
        observed += read_logs(logs, observed)
    for seen in observed if senders else ():
        read_fields(seen, senders or {})
    nodes, orphans = _link(observed)
    raised = MARKS.intersection([seen.raised for seen in observed])
    for dialect in _dialects_of(raised.union(*marks)):
        if dialect.relate:
            dialect.relate(nodes)
    for seen in nodes:
        if seen.kind == "model":
            read_reply(seen)
    for seen in nodes if senders else ():
        seen.aside |= any(is_named(seen, one.side_calls) for one in senders_of(seen.span, senders or {}))
    fold_repeated_calls(nodes)
    fold_repeats(nodes)
    unclear = _unclear(nodes)
    nodes = assign_agents(nodes)
    return Tree(nodes, mark_side_tasks(nodes), orphans, unclear, limit)


def observed_kind(span: Span) -> Kind | None:
    """What a span is, as far as it says so by itself."""
    return _observe(span, marks_among(span.attributes) | MARKS.intersection([span.scope.name])).kind


def _unclear(nodes: list[Observation]) -> int:
    suspects = [
        s for s in nodes if s.is_unclear or (s.span.dropped_attributes and s.kind is None and not s.reply)
    ]
    if not suspects:
        return 0
    senders = {seen.span.scope.name for seen in nodes if seen.kind}
    parents = {seen.parent for seen in nodes if seen.kind}
    return sum(
        seen.span.scope.name in senders
        and seen not in parents
        and seen.kind not in ("model", "tool", "retrieval")
        for seen in suspects
    )


def _observe(span: Span, marks: frozenset[str]) -> Observation:
    seen = Observation(span, span.events)
    if span.scope.name == RUNNER_SCOPE:  # It only frames the call: the agent below it is no sub-agent.
        return seen
    read_failure(seen)
    if seen.raised and seen.raised in MARKS:
        marks |= {seen.raised}
    for dialect in _dialects_of(marks):
        if dialect.read:
            dialect.read(seen)
    return seen


@lru_cache(maxsize=1024)
def _dialects_of(marks: frozenset[str]) -> list[Dialect]:
    return [dialect for dialect in DIALECTS if dialect.marks & marks]


def _link(observed: list[Observation]) -> tuple[list[Observation], int]:
    """Walks without recursion, and cuts a cycle of parents at its earliest span."""
    by_id = {(seen.span.trace_id, seen.span.span_id): seen for seen in observed if seen.span.span_id}
    children: defaultdict[Observation, list[Observation]] = defaultdict(list)
    roots: list[Observation] = []
    for seen in observed:
        parent = by_id.get((seen.span.trace_id, seen.span.parent_span_id))
        (roots if parent is None else children[parent]).append(seen)
    orphans = sum(
        bool(root.span.span_id and root.span.parent_span_id) for root in roots if root.kind != "evaluation"
    )
    nodes: list[Observation] = []
    visited: set[Observation] = set()
    judging: set[Observation | None] = set()
    for root in roots + observed:
        if len(visited) == len(observed):
            break
        if root in visited:
            continue
        visited.add(root)
        _place(root, None)
        pending = [root]
        while pending:
            seen = pending.pop()
            if seen.kind == "evaluation" or seen.parent in judging:
                judging.add(seen)
            else:
                nodes.append(seen)
            for child in reversed(children[seen]) if seen in children else ():
                if child not in visited:
                    visited.add(child)
                    _place(child, seen)
                    pending.append(child)
    return nodes, orphans


def _place(seen: Observation, parent: Observation | None) -> None:
    """Another machine's clock may put a child before its parent. For ordering, it is moved with its kin."""
    span = seen.span
    start_ns = span.start_ns
    if parent is not None and parent.span.start_ns:
        later = start_ns - parent.span.start_ns
        start_ns = parent.start_ns + later if later > 0 else parent.start_ns
    seen.parent, seen.start_ns, seen.end_ns = parent, start_ns, start_ns + span.duration_ns
