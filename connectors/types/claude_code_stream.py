"""Claude Code's `stream-json` output, as steps."""

from typing import Any

from ...model.messages import message_steps
from ...model.usage import Usage
from ...model.values import as_text
from ..chat import text_of
from ..recorder import Recorder
from ..result import AgentFailed
from ..tokens import read_usage, total
from ..transport.decoding import decode_json, mapping, mappings, string


class ClaudeCodeStream:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._subagents: dict[str | None, tuple[str | None, int]] = {}
        self._usages: list[Usage | None] = []
        self._message_ids: set[str | None] = set()
        self._bad_line: AgentFailed | None = None
        self._lines = 0
        self._has_result = False
        self._delegated = False  # Not every message of a sub-agent is shown, so its calls cannot be counted.
        self.session_id: str | None = None
        self.error: str | None = None

    def line(self, line: str) -> None:
        self._lines += 1
        if not line.startswith("{") and (self._bad_line or not line.strip()):
            return
        try:
            event = mapping(decode_json(line, f"line {self._lines} of the output"))
        except AgentFailed as error:  # The agent is at work, and one bad line is no reason to stop it.
            if line.startswith("{") and not self.error:
                self.error = str(error)
            self._bad_line = self._bad_line or error
            return
        if session_id := string(event.get("session_id")):
            self.session_id = session_id
            self._recorder.join_by(conversation_id=session_id)
        kind = event.get("type")
        if kind == "system" and event.get("subtype") == "init":
            self._recorder.trajectory([])
            self._recorder.result.model = string(event.get("model"))
            self._keep(event, "claude_code_version", "permissionMode")
        elif kind == "stream_event" and not event.get("parent_tool_use_id"):
            self._recorder.text(string(mapping(mapping(event.get("event")).get("delta")).get("text")) or "")
        elif kind in ("assistant", "user") and not event.get("is_api_error_message"):
            self._message(event, {"role": kind} | mapping(event.get("message")))
        elif kind == "result":
            self._result(event)

    def require_result(self) -> None:
        """Lines that are not JSON at all, such as a wrapper's greeting, matter only if nothing else came."""
        if not self._has_result:
            raise self._bad_line or AgentFailed("the output was cut off before its result line")

    def _message(self, event: dict[str, Any], message: dict[str, Any]) -> None:
        parent = string(event.get("parent_tool_use_id"))
        agent, depth = self._subagents.get(parent, (None, 1 if parent else 0))
        self._delegated = self._delegated or bool(parent)
        if event["type"] == "assistant":
            self._message_ids.add(string(message.get("id")))
        for step in message_steps(message):
            if step.type == "user":  # Claude Code's own words to its model.
                continue
            step.agent, step.depth = agent, depth
            if step.type == "action":
                name = string(mapping(step.arguments).get("subagent_type")) or step.tool_name
                self._subagents[step.tool_call_id or ""] = (name, depth + 1)
            self._recorder.step(step)

    def _result(self, event: dict[str, Any]) -> None:
        result, self._has_result = self._recorder.result, True
        self._keep(event, "num_turns", "terminal_reason", "permission_denials", "deferred_tool_use")
        refused = {string(denial.get("tool_use_id")) for denial in mappings(event.get("permission_denials"))}
        for step in result.trajectory or () if refused - {None} else ():
            if step.type == "action" and step.tool_call_id in refused:
                step.state = "denied"
        # Only the figures by model take in sub-agents. Those of the whole session take in earlier turns too.
        by_model = mapping(event.get("model_usage_since_last_result"))
        if by_model:
            self._usages += map(read_usage, by_model.values())
        else:
            whole = [read_usage(figures) for figures in mapping(event.get("modelUsage")).values()]
            self._usages = whole or [
                read_usage(mapping(event.get("usage")) | {"cost_usd": event.get("total_cost_usd")})
            ]
        result.usage = total(
            self._usages, llm_calls=None if self._delegated else len(self._message_ids - {None})
        )
        # An API error has the subtype "success".
        if event.get("is_error") or text_of(event.get("subtype")).startswith("error"):
            errors = event["errors"] if isinstance(event.get("errors"), list) else []
            self.error = "; ".join(map(text_of, errors)) or text_of(
                event.get("result") or event.get("subtype")
            )
        else:
            structured = event.get("structured_output")
            answer = event.get("result") if structured is None else structured
            result.output = text_of(answer) if isinstance(answer, str) or answer is None else as_text(answer)

    def _keep(self, event: dict[str, Any], *keys: str) -> None:
        self._recorder.result.metadata |= {key: event[key] for key in keys if event.get(key)}
