"""Spans and logs as one tree of observations, in which each real call appears once."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import msgspec

from ..model.telemetry import RUNNER_SCOPE, Log, Span
from .dialects import DIALECTS
from .observation import AgentScope, Dialect, Observation, TokenCounts, fetched, read_failure

_MARKS = frozenset(mark for dialect in DIALECTS for mark in dialect.marks)
_CALL_FACTS = (
    *("model", "requested_model", "provider", "response_id", "finish_reason", "tokens", "billed_usd"),
    *("tool_name", "call_id", "arguments", "result", "output"),
)
# Some clocks tick in milliseconds.
_CLOCK_TICK_NS = 2_000_000


@dataclass(slots=True)
class Tree:
    """`nodes` has parents before their children. It leaves out evaluations, and all beneath them."""

    nodes: list[Observation]
    orphans: int  # Spans whose parent has not arrived.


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
    observed = [_observe(span) for span in spans]
    for dialect in DIALECTS:
        if dialect.read_logs:
            observed += dialect.read_logs(logs, observed)
    nodes, orphans = _link(observed)
    _fold_nested_calls(nodes)
    _fold_twin_requests(nodes)
    _assign_agents(nodes)
    return Tree(nodes, orphans)


def _observe(span: Span) -> Observation:
    seen = Observation(span, span.events)
    if span.scope.name == RUNNER_SCOPE:  # It only frames the call: the agent below it is no sub-agent.
        return seen
    read_failure(seen)
    for dialect in _dialects_of(_MARKS.intersection(span.attributes)):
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


def _fold_nested_calls(nodes: list[Observation]) -> None:
    """A framework and the client beneath it may each give one call a span."""
    nearest: dict[Observation | None, Observation | None] = {None: None}
    inner: defaultdict[Observation, list[Observation]] = defaultdict(list)
    for seen in nodes:
        outer = nearest[seen.parent]
        if outer is not None and outer.kind == seen.kind and seen.kind != "agent":
            inner[outer].append(seen)
        nearest[seen] = seen if seen.kind not in (None, "workflow") else outer
    for outer in reversed(nodes) if inner else ():
        within = [seen for seen in inner.get(outer, ()) if seen.kind == outer.kind]
        if outer.kind == "tool":
            for seen in within:
                if _same_tool_call(outer, seen):
                    _absorb(outer, seen)
        elif len(within) == 1 and len(inner[outer]) == 1:
            _absorb(outer, within[0])
        elif inner.get(outer):  # Retries, or a loop that the client runs: the inner ones are the requests.
            last = inner[outer][-1]
            last.output = outer.output if last.output is None else last.output
            outer.kind = "workflow"


def _same_tool_call(outer: Observation, inner: Observation) -> bool:
    if outer.call_id and inner.call_id:
        return outer.call_id == inner.call_id
    if outer.tool_name != inner.tool_name:
        return False
    unknown = outer.arguments is None or inner.arguments is None
    return unknown or outer.arguments == inner.arguments or outer.span.scope.name != inner.span.scope.name


def _absorb(kept: Observation, twin: Observation) -> None:
    if kept.tokens and twin.tokens:  # A wrapper may lack the details, or report zeros.
        pairs = zip(kept.tokens, twin.tokens, strict=True)
        kept.tokens = TokenCounts(*(theirs if theirs or ours is None else ours for ours, theirs in pairs))
    for name in _CALL_FACTS:
        if getattr(kept, name) is None:
            setattr(kept, name, getattr(twin, name))
    if callable(kept.input) or kept.input is None:
        kept.input = fetched(kept.input) or twin.input
    if twin.failed and (kept.failed or kept.kind == "tool"):
        kept.failed, kept.error = True, kept.error or twin.error
    twin.kind = twin.tokens = None


def _fold_twin_requests(nodes: list[Observation]) -> None:
    """Two instrumentations that do not share a context give one request two spans, side by side."""
    calls = [seen for seen in nodes if seen.kind == "model"]
    if len({seen.span.scope.name for seen in calls}) < 2:
        return
    latest: dict[object, Observation] = {}
    for seen in sorted(calls, key=lambda seen: (seen.start_ns, -seen.end_ns)):
        keys = [key for key in (seen.response_id, seen.tokens and seen.tokens[:2]) if key]
        outer = next((latest[key] for key in keys if key in latest and _wraps(latest[key], seen)), None)
        if outer is None:
            latest.update(dict.fromkeys(keys, seen))
        else:
            _absorb(outer, seen)


def _wraps(outer: Observation, inner: Observation) -> bool:
    if outer.response_id and inner.response_id and outer.response_id != inner.response_id:
        return False
    during = inner.start_ns < outer.end_ns and inner.end_ns <= outer.end_ns + _CLOCK_TICK_NS
    return during and outer.span.scope.name != inner.span.scope.name


def _assign_agents(nodes: list[Observation]) -> None:
    """Whatever runs inside a tool, or inside an agent of another name, is one level deeper."""
    beneath: dict[Observation | None, AgentScope] = {None: AgentScope()}
    for seen in nodes:
        scope = beneath[seen.parent]
        if seen.kind == "agent":
            name = seen.agent or seen.function
            if scope.entered and scope.name and name and name != scope.name:
                scope = AgentScope(name, scope.depth + 1, True)
            elif not scope.entered or (name and not scope.name):
                scope = AgentScope(name or scope.name, scope.depth, True)
        seen.scope = beneath[seen] = scope
        if seen.kind == "tool":
            beneath[seen] = AgentScope(seen.function or scope.name, scope.depth + 1)
