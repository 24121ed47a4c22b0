"""Claude Code. Its spans hold the timing and its logs most of the content, and either may come alone."""

from bisect import bisect_right
from collections import defaultdict, deque

from ...model.telemetry import Attributes, Log
from ..attributes import amount, content, count, label, mapping
from ..observation import Dialect, Observation, TokenCounts, log_name
from .logged import logged, said

_PREFIX = "claude_code."
_CONTENT_SETTING = (
    "set OTEL_LOGS_EXPORTER=otlp, CLAUDE_CODE_ENHANCED_TELEMETRY_BETA=1 and "
    "OTEL_LOG_{USER_PROMPTS,TOOL_DETAILS,TOOL_CONTENT,ASSISTANT_RESPONSES}=1"
)


def _read(seen: Observation) -> None:
    if not seen.span.name.startswith(_PREFIX):
        return
    attributes, kind = seen.span.attributes, seen.span.attributes["span.type"]
    seen.content_setting = _CONTENT_SETTING
    if kind == "interaction":
        seen.kind, seen.input = "agent", said("user", content(attributes, "user_prompt"))
        seen.from_user = True
    elif kind == "llm_request":
        seen.kind = "model"
        _read_request(seen, attributes)
    elif kind == "tool":
        seen.kind = "tool"
        _read_tool(seen, attributes)
        for event in seen.events:
            if event.name == "tool.output":
                seen.result = content(event.attributes, "output", "content", "diff")
    else:  # The wait for permission and the execution are parts of the tool's span.
        seen.kind = None


def _read_request(seen: Observation, attributes: Attributes) -> None:
    seen.model, seen.provider = seen.model or label(attributes, "model"), "anthropic"
    seen.finish_reason = seen.finish_reason or attributes.get("stop_reason")
    seen.aside = _is_side_call(attributes)
    seen.billed_usd = amount(attributes, "cost_usd")
    if (fresh := count(attributes, "input_tokens")) is not None:  # Anthropic's figure leaves the cache out.
        read, written = count(attributes, "cache_read_tokens"), count(attributes, "cache_creation_tokens")
        total = fresh + (read or 0) + (written or 0)
        seen.tokens = TokenCounts(total, count(attributes, "output_tokens"), read, written)
    _read_outcome(seen, attributes)


def _is_side_call(attributes: Attributes) -> bool:
    """Such as `compact` or `prompt_suggestion`."""
    source = label(attributes, "query_source", "query_source_safe")
    return source is not None and not source.startswith(
        ("repl_main_thread", "sdk", "main", "agent", "subagent")
    )


def _read_tool(seen: Observation, attributes: Attributes) -> None:
    seen.tool_name = label(attributes, "tool_name") or seen.tool_name
    seen.call_id = seen.call_id or label(attributes, "tool_use_id")
    if "tool_input" in attributes:
        seen.arguments = mapping(attributes["tool_input"]) or content(attributes, "tool_input")
        seen.arguments = {} if seen.arguments == "{}" else seen.arguments
    # The agent that this call starts, which has no span of its own.
    seen.function = seen.function or label(attributes, "subagent_type")
    if isinstance(seen.arguments, dict):
        seen.function = seen.function or label(seen.arguments, "subagent_type")
    _read_outcome(seen, attributes)


def _read_outcome(seen: Observation, attributes: Attributes) -> None:
    if attributes.get("success") in (False, "false"):
        seen.failed = True
        seen.error = seen.error or label(attributes, "error", "error_type", "error_class")
    if attributes.get("decision") == "reject":
        seen.denied = True


def _read_logs(logs: list[Log], observed: list[Observation]) -> list[Observation]:
    own = [seen for seen in observed if seen.span.name.startswith(_PREFIX)]
    events: defaultdict[str, list[Log]] = defaultdict(list)
    for log in logs:
        if log.scope.name.startswith("com.anthropic.claude_code") or str(log.body)[:12] == _PREFIX:
            events[log_name(log).removeprefix(_PREFIX)].append(log)
    if not own and not events:
        return []
    added = _tools(events, own) + _requests(events, own) + _prompts(events, own)
    _add_replies(events["assistant_response"], [seen for seen in own + added if seen.kind == "model"])
    return added


def _tools(events: dict[str, list[Log]], own: list[Observation]) -> list[Observation]:
    spans = {seen.span.span_id: seen for seen in own if seen.kind == "tool"}
    for part in own:
        if part.kind is None and (tool := spans.get(part.span.parent_span_id)):
            tool.call_id = tool.call_id or label(part.span.attributes, "tool_use_id")
            _read_outcome(tool, part.span.attributes)
    waiting: defaultdict[str | None, deque[Observation]] = defaultdict(deque)
    for tool in spans.values():
        waiting[tool.call_id or tool.tool_name].append(tool)
    decided = {label(log.attributes, "tool_use_id"): log for log in events["tool_decision"]}
    finished = {label(log.attributes, "tool_use_id") for log in events["tool_result"]}
    refused = [
        log
        for call_id, log in decided.items()
        if log.attributes.get("decision") == "reject" and call_id not in finished
    ]
    added = []
    for log in events["tool_result"] + refused:
        call_id = label(log.attributes, "tool_use_id")
        if twins := waiting[call_id] or waiting[label(log.attributes, "tool_name")]:
            tool = twins.popleft()
        else:
            added.append(tool := logged(log, "tool", _CONTENT_SETTING))
            if call_id in decided and call_id:  # Decisions come in the order of the calls. Results do not.
                tool.span.start_ns = min(decided[call_id].timestamp_ns, tool.span.end_ns)
        _read_tool(tool, log.attributes)
    return added


def _requests(events: dict[str, list[Log]], own: list[Observation]) -> list[Observation]:
    """A request's span and log share no id, so they are told to be one by their tokens."""
    spans: defaultdict[int | None, deque[Observation]] = defaultdict(deque)
    for seen in sorted((seen for seen in own if seen.kind == "model"), key=lambda seen: seen.span.end_ns):
        spans[seen.tokens.input if seen.tokens else None].append(seen)
    added = []
    for log in events["api_request"] + events["api_error"]:
        call = logged(log, "model", _CONTENT_SETTING)
        _read_request(call, log.attributes)
        if log_name(log).endswith("api_error"):
            call.failed, call.error = True, label(log.attributes, "error")
        read = call.tokens.input if call.tokens else None
        if twins := spans[read] or spans[None]:
            twin = twins.popleft()
            twin.billed_usd = call.billed_usd if twin.billed_usd is None else twin.billed_usd
        else:
            added.append(call)
    return added


def _prompts(events: dict[str, list[Log]], own: list[Observation]) -> list[Observation]:
    interactions = {seen.span.span_id: seen for seen in own if seen.kind == "agent"}
    added = []
    for log in events["user_prompt"]:
        if (interaction := interactions.get(log.span_id)) is None:
            added.append(interaction := logged(log, "agent", _CONTENT_SETTING))
        interaction.from_user = True
        interaction.input = interaction.input or said("user", content(log.attributes, "prompt"))
    return added


def _add_replies(replies: list[Log], calls: list[Observation]) -> None:
    """A reply is logged as its request ends."""
    calls = sorted(calls, key=lambda call: call.span.end_ns)
    ends = [call.span.end_ns for call in calls]
    for log in replies:
        place = bisect_right(ends, log.timestamp_ns)
        near = calls[max(0, place - 1) : place + 1]
        if near and (words := said("assistant", content(log.attributes, "response"))):
            begun = [call for call in near if call.span.start_ns < log.timestamp_ns] or near
            call = min(begun, key=lambda call: abs(call.span.end_ns - log.timestamp_ns))
            call.aside = call.aside or _is_side_call(log.attributes)
            call.output = (call.output if isinstance(call.output, list) else []) + words


DIALECT = Dialect(
    marks=frozenset({"span.type"}),
    read=_read,
    read_logs=_read_logs,
    denials=("The user doesn't want to proceed with this tool use", "Claude requested permissions to "),
    own_prompts=("This session is being continued from a previous conversation",),
)
