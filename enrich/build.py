"""Evidence in, a run out."""

from typing import Any

from ..model.capture import Capture
from ..model.evidence import Evidence
from ..model.run import Run
from ..model.telemetry import RUNNER_SCOPE, Attributes, Log, Span
from ..model.values import from_nanos
from . import gaps
from .attributes import label
from .captures import captured_steps, combined, distinct_captures
from .draft import Draft
from .identity import attribute_sets, identities
from .merge import merge_steps
from .metering import add_capture, meter
from .observation import Observation, error_text
from .scores import carried_scores
from .settings import EnrichSettings
from .trajectory import Trajectory, trace_trajectory
from .tree import build_tree, distinct_logs, distinct_spans

_FROM_CAPTURE = (
    *("agent", "connector", "conversation_id", "user_id", "experiment", "experiment_id", "case", "trial"),
    *("turn", "input", "output", "diff", "metadata", "stop_reason", "tags"),
)
_MAX_DISAGREEMENTS = 50


def build_run(run_id: str, evidence: Evidence, settings: EnrichSettings) -> Run | None:
    """The run that the evidence shows, whatever its order and however often it repeats itself.

    None if there is no capture and nothing about GenAI.
    """
    spans, logs = distinct_spans(evidence.spans), distinct_logs(evidence.logs)
    captures = distinct_captures(evidence.captures)
    tree = build_tree(spans, logs)
    nodes = [seen for seen in tree.nodes if seen.span.scope.name != RUNNER_SCOPE]
    if not captures and not any(seen.kind for seen in nodes):
        return None

    failure = _failure(tree.nodes)
    trajectory = trace_trajectory(tree.nodes, failed=failure is not None)
    metering = meter(tree.nodes, settings.prices)
    fields = _identity(nodes, logs, settings) | _timing(tree.nodes)
    fields |= {"input": trajectory.input, "output": trajectory.output}
    if failure is not None:
        fields |= {"status": "error", "error": failure or None}
    steps = trajectory.steps
    disagreements: list[str] = []
    if captures:
        capture = combined(captures)
        steps, disagreements = _merged_steps(captures, capture, trajectory)
        disagreements += add_capture(metering, capture, settings.prices)
        disagreements += _apply_capture(fields, capture, steps)

    found = gaps.content_gaps(
        steps,
        nodes,
        has_input=fields["input"] is not None,
        lacks_output=fields["output"] is None and fields.get("status", "ok") == "ok",
    )
    if all(capture.steps is None for capture in captures):
        found += gaps.tool_call_gap(trajectory, nodes)
        if trajectory.untimed_results:
            found.append("tool_failures: without tool spans, a failed call looks like any other")
    found += gaps.usage_gaps(metering)
    if not any(seen.span.span_id for seen in nodes):
        found.append(
            f"spans: the agent sent none, so the run comes from its {'logs' if nodes else 'capture'}"
        )
    if tree.orphans:
        found.append(f"parent_spans: {tree.orphans} of the spans have a parent that has not arrived")
    if any(c.run_id == run_id for c in evidence.claims) and all(c.origin != "connector" for c in captures):
        found.append("capture: a connector called the agent, and has not stored what it saw")

    records: list[Span | Log | Capture] = [*spans, *logs, *captures]
    joined = {record.trace_id for record in records} - {run_id, ""}
    return Run.model_validate(
        fields
        | {
            "id": run_id,
            "trace_ids": [run_id, *sorted(joined)],
            "model": metering.model,
            "agents": _distinct([*(step.agent for step in steps), *(c["agent"] for c in metering.calls)]),
            "models": _distinct([*(call["model"] for call in metering.calls), metering.model]),
            "steps": steps,
            "model_calls": metering.calls,
            "usage": metering.usage(),
            "span_count": len(spans),
            "log_count": len(logs),
            "gaps": found,
            "disagreements": _capped(disagreements),
            "scores": carried_scores(spans, logs, captures),
        },
        from_attributes=True,
    )


def _distinct(names: list[str | None]) -> list[str]:
    return [name for name in dict.fromkeys(names) if name]


def _failure(nodes: list[Observation]) -> str | None:
    """Why the run failed, which may be empty, or None if it did not. Agents recover from failed calls."""
    if not any(seen.failed for seen in nodes):
        return None
    enclosed: dict[Observation | None, bool] = {None: False}
    outermost = []
    for seen in nodes:
        enclosed[seen] = enclosed[seen.parent] or (seen.kind is not None and bool(seen.span.span_id))
        if seen.kind and not enclosed[seen.parent]:
            outermost.append(seen)
    last = max(outermost, key=lambda seen: (seen.end_ns, seen.start_ns), default=None)
    # A tool's failure goes back to the model, unless the tool is all there is.
    lone_root = last is not None and last.parent is None and not last.span.parent_span_id
    failed = last if last and last.failed and (last.kind != "tool" or lone_root) else None
    roots = [seen for seen in nodes if seen.parent is None and not seen.span.parent_span_id and not seen.kind]
    failed = failed or next((root for root in roots if root.failed), None)
    if failed is None:
        return None
    causes = sorted((seen for seen in nodes if seen.failed and seen.error), key=lambda seen: -seen.end_ns)
    return failed.error or next((seen.error for seen in causes), None) or error_text(failed) or ""


def _identity(nodes: list[Observation], logs: list[Log], settings: EnrichSettings) -> dict[str, Any]:
    """Where spans differ, the outermost GenAI span speaks for the run."""
    ranked = sorted(nodes, key=lambda seen: (seen.kind is None, seen.scope.depth if seen.scope else 0))
    records: list[Span | Log] = [*(seen.span for seen in ranked), *logs]
    if not records:
        return {}
    sets = attribute_sets(records)
    ids: dict[str, str] = {}
    for kind, value in identities(sets):
        ids.setdefault(kind, value)
    resource = records[0].resource
    own = [seen for seen in ranked if seen.kind and seen.scope and not seen.scope.depth]
    named = next((seen for seen in own if seen.agent), None)
    service = resource.service
    function = next((seen.function for seen in own if seen.function and seen.kind == "agent"), None)
    unnamed_service = service is None or service.startswith("unknown_service")
    return {
        "agent": named.agent if named else (function if unnamed_service else None) or service,
        "service": service,
        "version": next((seen.version for seen in own if seen.version), None)
        or label(resource.attributes, "service.version"),
        "conversation_id": ids.get("conversation"),
        "user_id": ids.get("user"),
        "attributes": _listed(settings.attributes, sets),
    }


def _listed(keys: list[str], sets: list[Attributes]) -> dict[str, Any]:
    found = {key: next((values[key] for values in sets if values.get(key) is not None), None) for key in keys}
    return {key: value for key, value in found.items() if value is not None}


def _timing(nodes: list[Observation]) -> dict[str, Any]:
    timed = [seen for seen in nodes if seen.span.start_ns]
    if not timed:
        return {}
    start, end = min(seen.start_ns for seen in timed), max(seen.end_ns for seen in timed)
    return {"started_at": from_nanos(start), "duration_ms": (end - start) / 1e6}


def _merged_steps(
    captures: list[Capture], capture: Capture, trajectory: Trajectory
) -> tuple[list[Draft], list[str]]:
    captured, among_captures = captured_steps(captures, capture)
    traced, last = trajectory.steps, trajectory.last_request
    answered = any(step.type == "response" for step in captured)
    if answered and trajectory.output is None and last and not last.failed and last.span.start_ns:
        # The last model call gave the answer, though its span does not say what that was.
        agent = last.scope.name if last.scope else None
        timing = {"started_at": from_nanos(last.span.start_ns), "duration_ms": last.span.duration_ns / 1e6}
        traced.append(Draft("response", span_id=last.span.span_id or None, agent=agent, **timing))  # type: ignore[arg-type]
    steps, disagreements = merge_steps(captured, traced, "the spans have")
    return steps, among_captures + disagreements


def _apply_capture(fields: dict[str, Any], capture: Capture, steps: list[Draft]) -> list[str]:
    """Returns where the capture and the spans disagree."""
    own = [step for step in steps if step.source != "spans" and step.content is not None]
    fields["input"] = next((s.content for s in own if s.type == "user" and not s.depth), fields["input"])
    fields["output"] = next((s.content for s in reversed(own) if s.type == "response"), fields["output"])
    fields |= {name: value for name in _FROM_CAPTURE if (value := getattr(capture, name)) is not None}
    fields["case_id"] = capture.case.id if capture.case else None
    started, ended = capture.started_at, capture.ended_at
    # A connector timed the whole call, as the agent's user would have.
    if started and (capture.origin == "connector" or "started_at" not in fields):
        fields["started_at"] = started
        if ended:
            fields["duration_ms"] = max(0.0, (ended - started).total_seconds() * 1000)
    status = capture.status or ("error" if capture.error else None)
    if status is None:
        return []
    traced_error = (fields.get("error") or "an error") if fields.get("status") == "error" else None
    fields["status"] = status
    fields["error"] = capture.error or (None if status == "ok" else fields.get("error"))
    if status == "ok" and traced_error:
        return [f"status: the capture has ok, the spans have {traced_error[:120]}"]
    return []


def _capped(disagreements: list[str]) -> list[str]:
    more = len(disagreements) - _MAX_DISAGREEMENTS
    return disagreements if more <= 0 else [*disagreements[:_MAX_DISAGREEMENTS], f"and {more} more"]
