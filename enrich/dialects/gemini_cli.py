"""Gemini CLI. Its spans hold content only if `telemetry.traces` is set. Only its logs count every token."""

from functools import partial
from typing import Any

from ...model.exit_codes import has_bad_exit_code
from ...model.telemetry import Attributes, Log
from ...model.values import as_text
from ..attributes import content, count, first, label, mapping, structure
from ..content.chat import tool_arguments, tool_output
from ..observation import Dialect, Extras, Observation, token_counts
from .logged import logged, said

SCOPE = "gemini-cli"
_PREFIX = "gemini_cli."
_CONTENT_SETTING = "set telemetry.logPrompts and telemetry.traces in Gemini CLI's settings"
_WITHOUT_LOG = Extras(
    unknown="Gemini CLI counts thinking and cached tokens only in its logs, and none arrived"
)
_CLOCK_TICK_NS = 50_000_000


def _read(seen: Observation) -> None:
    attributes = seen.span.attributes
    operation = label(attributes, "gen_ai.operation.name") or seen.span.name
    given, produced = seen.input, seen.output
    seen.content_setting = _CONTENT_SETTING
    if operation == "llm_call":
        seen.kind, seen.output, seen.extras = "model", partial(_reply, produced), _WITHOUT_LOG
    elif operation == "tool_call":
        seen.kind, seen.tool_name = "tool", label(attributes, "gen_ai.tool.name")
        seen.call_id = _call_id(label(attributes, "gen_ai.tool.call_id"), seen.tool_name)
        seen.arguments = mapping(given).get("args")
        _read_outcome(seen, mapping(produced))
    elif operation == "agent_call":
        seen.kind, seen.input, seen.output = "agent", None, None
        seen.agent = label(mapping(given), "agent_name") or (None if seen.agent == SCOPE else seen.agent)
    elif operation in ("user_prompt", "system_prompt", "schedule_tool_calls"):
        seen.kind, seen.input, seen.output, seen.is_repeat = None, None, None, True


def _reply(chunks: Any) -> Any:
    """A stream is recorded as a message for each chunk, or in a log as a response for each."""
    listed = structure(chunks)
    parts: list[Any] = []
    for chunk in [listed] if isinstance(listed, dict) else listed if isinstance(listed, list) else ():
        candidates = mapping(chunk).get("candidates")
        message = (
            mapping(candidates[0]).get("content") if isinstance(candidates, list) and candidates else chunk
        )
        for part in map(mapping, own if isinstance(own := mapping(message).get("parts"), list) else ()):
            last = parts[-1] if parts else {}
            is_text = isinstance(part.get("text"), str) and isinstance(last.get("text"), str)
            if is_text and part.get("thought") == last.get("thought"):
                parts[-1] = last | {"text": last["text"] + part["text"]}
            elif call := mapping(part.get("functionCall")):
                parts.append(
                    {"functionCall": call | {"id": _call_id(label(call, "id"), label(call, "name"))}}
                )
            else:
                parts.append(part)
    return [{"role": "assistant", "parts": parts}] if parts else chunks


def _call_id(call_id: str | None, name: str | None) -> str | None:
    """As the history has it. Elsewhere the tool's name comes first."""
    return call_id and call_id.removeprefix(f"{name}__")


def _read_outcome(seen: Observation, completed: Attributes) -> None:
    parts = mapping(completed.get("response")).get("responseParts")
    answer = mapping(mapping(parts[0]).get("functionResponse")) if isinstance(parts, list) and parts else {}
    response = mapping(answer.get("response"))
    result = first(response, "output", "error")
    seen.result = tool_output(result if result is not None else response or None)
    seen.denied = completed.get("status") == "cancelled" and completed.get("outcome") == "cancel"
    if completed.get("status") in ("error", "cancelled") or has_bad_exit_code(result):
        seen.failed, seen.error = True, seen.error or (as_text(result) if result else None)


def _read_logs(logs: list[Log], observed: list[Observation]) -> list[Observation]:
    own = [(str(name), log) for log in logs if str(name := log.attributes.get("event.name"))[:11] == _PREFIX]
    if not own:
        return []
    spans = {seen.span.span_id: seen for seen in observed}
    # A span leaves its list when its log has been read.
    requests, tools = ([seen for seen in observed if seen.kind == kind] for kind in ("model", "tool"))
    has_requests, asked = bool(requests), None
    added: list[Observation] = []
    for name, log in own:
        attributes, event, around = log.attributes, name.removeprefix(_PREFIX), spans.get(log.span_id)
        if event == "user_prompt":
            added.append(turn := logged(log, "agent", _CONTENT_SETTING))
            turn.agent, turn.from_user, turn.input = SCOPE, True, said("user", content(attributes, "prompt"))
        elif event == "agent.start" and around and around.kind == "agent":
            around.agent = label(attributes, "agent_name")
        elif event == "api_request":
            asked = content(attributes, "request_text")
            if around and around.kind == "model":
                around.input, around.aside = around.input or asked, _is_side_call(attributes)
        elif event in ("api_response", "api_error"):
            running = [seen for seen in requests if _was_running(seen, log)]
            if request := min(running, key=lambda seen: _distance(seen, log), default=None):
                requests.remove(request)
            else:
                added.append(request := logged(log, "model", _CONTENT_SETTING))
                request.input, request.agent = asked, SCOPE
            _read_response(request, attributes, failed=event == "api_error")
            has_requests = True
        elif event == "tool_call":
            named = (seen for seen in tools if seen.tool_name == attributes.get("function_name"))
            if tool := next((seen for seen in named if seen.span.parent_span_id == log.span_id), None):
                tools.remove(tool)
            else:
                added.append(tool := logged(log, "tool", _CONTENT_SETTING))
            _read_logged_tool(tool, attributes)
    return added if has_requests else []


def _was_running(seen: Observation, log: Log) -> bool:
    is_same = seen.span.attributes.get("gen_ai.prompt.name") in (None, log.attributes.get("prompt_id"))
    return is_same and seen.span.start_ns <= log.timestamp_ns <= seen.span.end_ns + _CLOCK_TICK_NS


def _distance(seen: Observation, log: Log) -> tuple[bool, int]:
    return seen.span.span_id != log.span_id, abs(seen.span.end_ns - log.timestamp_ns)


def _is_side_call(attributes: Attributes) -> bool:
    """Such as the choice of a model, or a summary."""
    return str(attributes.get("role")).startswith("utility")


def _read_response(seen: Observation, attributes: Attributes, *, failed: bool) -> None:
    seen.model, seen.extras = seen.model or label(attributes, "model"), None
    seen.aside = seen.aside or _is_side_call(attributes)
    if failed:
        seen.failed, seen.error = True, seen.error or label(attributes, "error.message", "error")
        return
    if not content(seen.span.attributes, "gen_ai.output.messages"):
        seen.output = partial(_reply, content(attributes, "response_text"))
    reasons = attributes.get("finish_reasons")
    seen.finish_reason = reasons[-1] if isinstance(reasons, list) and reasons else seen.finish_reason
    parts = ("input", "output", "cached_content", "thoughts", "tool")
    read, written, cached, thought, by_tools = (count(attributes, f"{part}_token_count") for part in parts)
    if read is not None and written is not None:  # Gemini counts thoughts and tools' prompts apart.
        seen.tokens = token_counts(read + (by_tools or 0), written + (thought or 0), cached, None, thought)


def _read_logged_tool(seen: Observation, attributes: Attributes) -> None:
    seen.tool_name = label(attributes, "function_name")
    if seen.arguments is None:
        seen.arguments = tool_arguments(content(attributes, "function_args"))
    seen.denied = seen.denied or attributes.get("decision") == "reject"
    if attributes.get("success") in (False, "false") or mapping(attributes.get("metadata")).get("isError"):
        seen.failed, seen.error = True, seen.error or label(attributes, "error")


DIALECT = Dialect(marks=frozenset({SCOPE}), read=_read, read_logs=_read_logs)
