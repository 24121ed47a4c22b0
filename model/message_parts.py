"""The parts of a chat message: text, reasoning, calls, results, approvals and media."""

import re
from typing import Any

from .approvals import decisions
from .draft import Draft, DraftType, Unread, UnreadCode
from .lookup import first, label
from .media import media_mark, read_media
from .unspoken import LONGEST_MARK, is_hidden
from .values import as_text, parse_json
from .wording import brief

_TEXTS = {"text", "input_text", "output_text", "summary_text", "refusal", "plain"}
_THOUGHTS = {"reasoning", "thinking", "redacted_thinking", "reasoning_content", "text_reasoning"}
_CALLS = {"tool_call", "tool-call", "tool_use", "function_call", "function", "invalid_tool_call"}
_RESULTS = {"tool_call_response", "tool-result", "tool_result", "function_call_output", "function_result"}
_OTHER_RESULTS = ("_tool_result", "_call_output", "_call_response", "_call_result", "_interpreter_result")
_OTHER_CALLS = ("_call", "_tool_use", "_call_chunk")
# These say nothing and do nothing.
_SILENT = {
    *("mcp_list_tools", "item_reference", "step-start", "source", "source-url", "source-document", "usage"),
    *("citation", "cache_point", "cache-point", "compaction", "tool_reference", "search_result"),
}
# Bedrock and Gemini name a part's type by its key.
_CALL_KEYS = ("toolUse", "function_call", "functionCall", "toolRequest")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse", "toolResponse")
_SILENT_KEYS = {"cachePoint", "thought_signature", "thoughtSignature"}
_MCP_KEYS = {"content", "isError", "is_error", "structuredContent", "structured_content", "_meta", "meta"}
_NO_ARGUMENTS = {"type", "id", "call_id", "status", "outputs", "output", "results", "result", "container_id"}
_PRINTED_CALL = re.compile(r"\[?\w*(?:ToolCall|FunctionCall|ToolUse|McpCall|WebSearch)\w*\(\w+=")
_PRINTED_MESSAGE = re.compile(
    r"""\[?(?:\w*Message(?:Chunk)?\((?:content|role|_role|id|source)=|content=['"\[].*additional_kwargs=\{)""",
    re.DOTALL,
)


def spoken(text: str | None, role: str) -> Draft:
    """Text as its speaker's step, unless it is only a redaction's mark, or a printed message or call."""
    if text and len(text) <= LONGEST_MARK and is_hidden(text):
        return unread(f"the mark of a redaction, {brief(text, 60)}", role, "hidden")
    if text and "=" in text[:80] and (_PRINTED_CALL.match(text) or _PRINTED_MESSAGE.match(text)):
        return unread(f"a printed Python object, {brief(text, 60)}", role)
    kind: DraftType = "user" if role == "user" else "system" if role == "system" else "assistant"
    return Draft(kind, text)


def unread(what: str, role: str, code: UnreadCode = "other") -> Draft:
    return Unread("unread", what, name=role, code=code)


def part_text(part: Any) -> str | None:
    text = first(part, "content", "text", "refusal") if isinstance(part, dict) else part
    return text if isinstance(text, str) else None


def read_part(part: dict[str, Any], role: str) -> list[Draft]:
    kind = kind if type(kind := part.get("type")) is str else label(part, "block_type")
    if kind in _TEXTS:
        return [spoken(text if type(text := part.get("content")) is str else part_text(part), role)]
    if kind in _CALLS:
        return [read_call(part)]
    if is_result(part):
        return [_result_part(inner if isinstance(inner := first(part, *_RESULT_KEYS), dict) else part)]
    if kind in _THOUGHTS or "reasoningContent" in part:
        return [Draft("thinking", _thought(part))]
    if media := read_media(part):
        draft = spoken(media_mark(media), role)
        draft.media = [media]
        return [draft]
    return _keyed_part(part, role) if kind in (None, "Generation") else _other_part(kind or "", part, role)


def is_result(part: dict[str, Any]) -> bool:
    if kind := label(part, "type"):
        return kind in _RESULTS or kind.endswith(_OTHER_RESULTS)
    return isinstance(first(part, *_RESULT_KEYS), dict)


def is_bare_call(part: dict[str, Any]) -> bool:
    """Whether it is a call that has no `type`, as in the AI SDK's and Mastra's lists of calls."""
    return "toolCallId" in part and "toolName" in part and first(part, "result", "output") is None


def read_call(call: dict[str, Any]) -> Draft:
    function = inner if isinstance(inner := first(call, "function", "custom"), dict) else call
    # While LangChain streams, the arguments gather beside an empty `input`.
    arguments = function.get("partial_json") or first(
        function, "arguments", "args", "input", "tool_kwargs", "server_tool_call"
    )
    return called(
        label(function, "name", "toolName", "tool_name", "function"),
        label(call, "call_id", "id", "toolCallId", "toolUseId", "tool_call_id", "ref"),
        arguments,
    )


def called(name: str | None, call_id: str | None, arguments: Any) -> Draft:
    data = {} if arguments == "" else parse_json(arguments)
    return Draft("action", None, name, call_id, None if is_hidden(data) else data)


def answered(call_id: str | None, name: str | None, value: Any, failed: bool | None) -> Draft:
    result = unwrapped_result(value)
    error = as_text(result) if failed and result else None
    return Draft("tool_result", None, name, call_id, result=result, failed=failed, error=error)


def flagged_failure(fields: dict[str, Any]) -> bool | None:
    """None if the message has no flag for a failure."""
    status, flag = fields.get("status"), first(fields, "is_error", "isError")
    if fields.get("error"):
        return True
    return None if status is None and flag is None else status in ("error", "failed") or flag is True


def unwrapped_result(value: Any) -> Any:
    """What a tool returned, out of the content blocks that carried it to the model."""
    if type(value) is str:
        return None if is_hidden(value) else value
    blocks = value.get("content") if isinstance(value, dict) and value.keys() <= _MCP_KEYS else value
    if not isinstance(blocks, list) or not blocks or not all(isinstance(block, dict) for block in blocks):
        return value
    if len(blocks) == 1 and [*blocks[0]] == ["json"]:
        return blocks[0]["json"]
    texts = []
    for block in blocks:
        if isinstance(block.get("text"), str) and (len(block) == 1 or label(block, "type") in _TEXTS):
            texts.append(block["text"])
        elif (media := read_media(block)) and (media.size_bytes or len(block) == 1):
            texts.append(media_mark(media))
        else:
            return value
    return unwrapped_result("\n".join(texts))


def _thought(part: dict[str, Any]) -> str | None:
    thought = first(part, "thinking", "reasoning", "summary") or first(part, "content", "text")
    if isinstance(held := first(part, "reasoningContent", "reasoning_content"), dict):
        thought = held.get("reasoningText", held)
    return (
        "\n".join(filter(None, map(part_text, thought if isinstance(thought, list) else [thought]))) or None
    )


def _result_part(part: dict[str, Any]) -> Draft:
    call_id = label(part, "call_id", "tool_use_id", "toolCallId", "toolUseId", "tool_call_id", "id", "ref")
    value = first(part, "response", "result", "output", "content", "server_tool_call_response")
    failed, denied = flagged_failure(part), False
    if part.get("type") == "tool-result" and isinstance(value, dict) and isinstance(value.get("type"), str):
        denied = value["type"] == "execution-denied"
        if denied or "value" in value:
            failed, value = value["type"].startswith("error"), first(value, "value", "reason")
    result = answered(call_id, label(part, "name", "toolName"), value, failed)
    result.outcome = "denied" if denied else None
    return result


def _keyed_part(part: dict[str, Any], role: str) -> list[Draft]:
    if isinstance(call := first(part, *_CALL_KEYS), dict):
        return [read_call(call)]
    if is_bare_call(part):
        return [read_call(part)]
    if isinstance(text := part.get("text"), str):
        return [Draft("thinking", text) if part.get("thought") else spoken(text, role)]
    if code := first(part, "executable_code", "executableCode"):
        return [called("code_execution", None, code)]
    if isinstance(ran := first(part, "code_execution_result", "codeExecutionResult"), dict):
        return [
            answered(None, "code_execution", ran.get("output"), not str(ran.get("outcome")).endswith("OK"))
        ]
    if isinstance(reply := part.get("interruptResponse"), dict):
        return _decided(reply.get("response"), None)
    if isinstance(held := first(part, "guardContent", "citationsContent"), dict):
        pieces = held["content"] if isinstance(held.get("content"), list) else [held.get("text")]
        return [spoken("".join(filter(None, map(part_text, pieces))) or None, role)]
    keys = [key for key, value in part.items() if value is not None and key not in _SILENT_KEYS]
    return (
        [unread(f"a part with the keys {brief(', '.join(keys), 60)}", role, "unknown_part")] if keys else []
    )


def _other_part(kind: str, part: dict[str, Any], role: str) -> list[Draft]:
    if kind in _SILENT:
        return []
    if kind.endswith(("approval_request", "approval-request")):
        call = read_call(inner if isinstance(inner := part.get("function_call"), dict) else part)
        asking = Draft("approval", None, call.tool_name, call.tool_call_id, outcome="pending")
        return [call, asking] if call.tool_name else [asking]
    if kind.endswith(("approval_response", "approval-response")):
        return _decided(first(part, "approved", "approve"), label(part, "approval_request_id"))
    if kind == "interrupt_response":
        return _decided(part.get("response"), None)
    if kind.endswith(_OTHER_CALLS):
        return _hosted_call(kind, part)
    return [unread(f"a part of the type {brief(kind, 60)}", role, "unknown_part")]


def _decided(reply: Any, call_id: str | None) -> list[Draft]:
    return [
        Draft("approval", None if said is None else as_text(said), None, call_id, outcome=outcome)
        for outcome, said in decisions(reply)
    ]


def _hosted_call(kind: str, part: dict[str, Any]) -> list[Draft]:
    """A tool that the model's vendor runs, such as a web search. One item may hold its result too."""
    call = read_call(part)
    call.tool_name = call.tool_name or kind.removesuffix("_call")
    if call.arguments is None:
        rest = {key: value for key, value in part.items() if key not in _NO_ARGUMENTS and value is not None}
        call.arguments = rest.get("action", rest) or None
    value, failed = first(part, "output", "outputs", "results", "result", "error"), flagged_failure(part)
    # A call with a `call_id` is the client's to run, however complete the request for it is.
    if value is None and ("call_id" in part or part.get("status") not in ("completed", "failed")):
        return [call]
    return [call, answered(call.tool_call_id, call.tool_name, value, bool(failed))]
