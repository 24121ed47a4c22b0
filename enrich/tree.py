"""Spans and logs as one tree of observations, in which each real call appears once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from ..model.telemetry import RUNNER_SCOPE, Log, Span
from .agents import assign_agents
from .chat import read_messages
from .cuts import length_limit, without_cut_values
from .dialects import DIALECTS
from .folding import fold_repeated_calls
from .observation import Dialect, Observation, fetched, read_failure
from .side_tasks import mark_side_tasks

_MARKS = frozenset(mark for dialect in DIALECTS for mark in dialect.marks)


@dataclass(slots=True)
class Tree:
    """`nodes` has parents before their children. It leaves out evaluations, and all beneath them."""

    nodes: list[Observation]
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
    return sorted(chosen.values(), key=lambda span: (span.start_ns, span.end_ns, span.span_id, span.trace_id))


def _fullness(span: Span) -> tuple[int, bytes]:
    encoded = msgspec.msgpack.encode(span, order="sorted")
    return len(encoded), encoded


def distinct_logs(logs: Iterable[Log]) -> list[Log]:
    by_id = {log.id: log for log in logs}
    order = sorted(by_id, key=lambda key: (by_id[key].timestamp_ns, by_id[key].observed_ns, key))
    return [by_id[key] for key in order]


def build_tree(spans: list[Span], logs: list[Log]) -> Tree:
    limit = length_limit(spans)
    if limit:
        spans = [without_cut_values(span, limit) for span in spans]
    marks = [_MARKS.intersection((span.scope.name, *span.attributes)) for span in spans]
    observed = [_observe(span, own) for span, own in zip(spans, marks, strict=True)]
    for dialect in DIALECTS:
        if dialect.read_logs:
            observed += dialect.read_logs(logs, observed)
    nodes, orphans = _link(observed)
    for dialect in _dialects_of(frozenset().union(*marks)):
        if dialect.relate:
            dialect.relate(nodes)
    for seen in nodes:
        if seen.kind == "model" and seen.output is not None:
            seen.reply = read_messages(fetched(seen.output), "assistant")
    fold_repeated_calls(nodes)
    unclear = _unclear(nodes)
    nodes = assign_agents(nodes)
    mark_side_tasks(nodes)
    return Tree(nodes, orphans, unclear, limit)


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
    for root in roots + observed:
        pending: list[tuple[Observation, Observation | None, bool]] = [(root, None, False)]
        while pending:
            seen, parent, judging = pending.pop()
            if seen in visited:
                continue
            visited.add(seen)
            judging = judging or seen.kind == "evaluation"
            if not judging:
                _place(seen, parent)
                nodes.append(seen)
            if seen in children:
                pending += [(child, seen, judging) for child in reversed(children[seen])]
        if len(visited) == len(observed):
            break
    return nodes, orphans


def _place(seen: Observation, parent: Observation | None) -> None:
    """Another machine's clock may put a child before its parent. For ordering, it is moved with its kin."""
    span = seen.span
    seen.parent, seen.start_ns = parent, span.start_ns
    if parent is not None and parent.span.start_ns:
        seen.start_ns = parent.start_ns + max(0, span.start_ns - parent.span.start_ns)
    seen.end_ns = seen.start_ns + span.duration_ns
