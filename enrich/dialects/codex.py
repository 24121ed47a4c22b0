"""Codex. Its spans hold the turns and the tokens, and its logs the prompt, the tool calls and the answer."""

from collections.abc import Iterator

import msgspec

from ...model.exit_codes import has_bad_exit_code
from ...model.telemetry import Attributes, Log
from ..attributes import content, count, label
from ..content.chat import tool_arguments, tool_output
from ..observation import Dialect, Observation, TokenCounts, token_counts
from .logged import logged, said

_AGENT = "codex"
_TURN, _USED = "codex.turn.token_usage.", "codex.usage."
_CONTENT_SETTING = "set log_user_prompt and log_agent_responses under [otel] in Codex's config.toml"
_REQUESTS = ("try_run_sampling_request", "receiving_stream")
_DEEPEST = 64

_Spans = dict[str, Observation]


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    seen.content_setting = _CONTENT_SETTING
    if _USED + "total_tokens" in attributes:
        thought = count(attributes, _USED + "reasoning_output_tokens")
        seen.kind, seen.tokens = "model", seen.tokens and seen.tokens._replace(reasoning=thought)
        seen.finish_reason = "completed"  # Every call that it asked for has a log.
    elif seen.span.name.startswith("session_task") or _TURN + "input_tokens" in attributes:
        seen.kind, seen.agent, seen.model = "agent", _AGENT, label(attributes, "model")
        parts = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")
        seen.tokens = token_counts(*(count(attributes, f"{_TURN}{part}_tokens") for part in parts))


def _relate(nodes: list[Observation]) -> None:
    """The span with the tokens is only the last event of a request's stream."""
    for seen in nodes:
        if seen.kind == "model" and _USED + "total_tokens" in seen.span.attributes:
            request, above = seen, seen.parent
            while above and above.kind != "agent":
                seen.model = seen.model or label(above.span.attributes, "model")
                request, above = above if above.span.name in _REQUESTS else request, above.parent
            seen.model = seen.model or (above.model if above else None)
            seen.span = msgspec.structs.replace(seen.span, start_ns=request.span.start_ns)
            seen.start_ns = request.start_ns


def _read_logs(logs: list[Log], observed: list[Observation]) -> list[Observation]:
    own = [(str(name), log) for log in logs if str(name := log.attributes.get("event.name"))[:6] == "codex."]
    if not own:
        return []
    spans = {seen.span.span_id: seen for seen in observed}
    has_requests = any(seen.kind == "model" for seen in observed)
    added: list[Observation] = []
    refused: dict[str | None, Log] = {}
    turn = None
    for name, log in own:
        attributes = log.attributes
        turn = next((seen for seen in _above(log.span_id, spans) if seen.kind == "agent"), None) or turn
        if name == "codex.user_prompt":
            if turn is None or turn.input is not None:
                added.append(turn := logged(log, "agent", _CONTENT_SETTING))
            turn.agent, turn.from_user = _AGENT, True
            turn.input = said("user", content(attributes, "prompt"))
        elif (
            name == "codex.agent_response"
            and turn
            and attributes.get("response_truncated") not in (True, "true")
        ):
            turn.output = said("assistant", content(attributes, "response"))
        elif name == "codex.tool_decision" and str(attributes.get("decision")).lower() in ("denied", "abort"):
            refused[label(attributes, "call_id")] = log
        elif name == "codex.tool_result":
            call_id = label(attributes, "call_id")
            dispatches = [
                s for s in _above(log.span_id, spans) if s.span.attributes.get("call_id", 0) == call_id
            ]
            added += [] if dispatches else [logged(log, "tool", _CONTENT_SETTING)]
            _read_tool((dispatches or added)[-1], attributes, denied=refused.pop(call_id, None) is not None)
            if turn and label(attributes, "agent_name") not in (None, "/root"):
                turn.agent = label(attributes, "agent_name")
        elif (tokens := None if has_requests else _tokens(attributes)) or _error(name, attributes):
            added.append(request := logged(log, "model", _CONTENT_SETTING))
            request.model, request.tokens = label(attributes, "model"), tokens
            request.failed, request.error = not tokens, _error(name, attributes)
            request.finish_reason = "completed" if tokens else None
    for log in refused.values():
        added.append(logged(log, "tool", _CONTENT_SETTING))
        _read_tool(added[-1], log.attributes, denied=True)
    _fail_turns(spans, [seen for seen in (*observed, *added) if seen.kind == "model"])
    return added


def _above(span_id: str, spans: _Spans) -> Iterator[Observation]:
    """That span and those around it, up to its turn."""
    for _ in range(_DEEPEST):
        if not span_id or (seen := spans.get(span_id)) is None:
            return
        yield seen
        span_id = "" if seen.kind == "agent" else seen.span.parent_span_id


def _read_tool(seen: Observation, attributes: Attributes, *, denied: bool) -> None:
    seen.kind, seen.denied = "tool", denied
    seen.tool_name, seen.call_id = label(attributes, "tool_name"), label(attributes, "call_id")
    seen.arguments = tool_arguments(content(attributes, "arguments"))
    seen.result = tool_output(output := content(attributes, "output"))
    seen.failed = attributes.get("success") in (False, "false") or has_bad_exit_code(output)


def _tokens(attributes: Attributes) -> TokenCounts | None:
    parts = ("input", "output", "cached", "cache_write", "reasoning")
    return token_counts(*(count(attributes, f"{part}_token_count") for part in parts))


def _error(name: str, attributes: Attributes) -> str | None:
    if name not in ("codex.api_request", "codex.sse_event", "codex.websocket_request"):
        return None
    if not str(attributes.get("endpoint", "/responses")).endswith(("/responses", "/completions")):
        return None
    status = count(attributes, "http.response.status_code") or 200
    return label(attributes, "error.message") or (f"HTTP {status}" if status >= 400 else None)


def _fail_turns(spans: _Spans, requests: list[Observation]) -> None:
    """A turn's span has no status. It has failed if its last request has."""
    last: dict[Observation, Observation] = {}
    for request in sorted(requests, key=lambda seen: seen.span.end_ns):
        last |= {seen: request for seen in _above(request.span.parent_span_id, spans) if seen.kind == "agent"}
    for turn, request in last.items():
        if request.failed:
            turn.failed, turn.error = True, request.error


DIALECT = Dialect(
    marks=frozenset({"codex.turn.reasoning_effort", _TURN + "input_tokens", _USED + "total_tokens"}),
    read=_read,
    read_logs=_read_logs,
    relate=_relate,
)
