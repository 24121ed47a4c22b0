"""An agent's turn. The framework's agent asks the model and calls the tools, and does both through a Turn."""

import contextlib
import uuid
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from .messages import Reply, ToolRequest, reply_message, result_message, text_message
from .prompts import Agent
from .providers import Model, is_outage
from .reporting import Outage, RunError, as_text, described, report
from .tools import Tool
from .tracing import record_content, record_failure, record_reply, span

MAX_MODEL_CALLS = 25  # In one turn.


@dataclass
class Turn:
    """`update` has the agent's outputs, once the turn is over."""

    agent: Agent
    prompt: str
    model: Model
    tools: dict[str, Tool]
    replies: list[Reply] = field(default_factory=list)
    update: dict[str, Any] = field(default_factory=dict)

    @property
    def calls(self) -> list[ToolRequest]:
        return [call for reply in self.replies for call in reply.calls]

    @contextlib.contextmanager
    def model_call(self) -> Iterator[Callable[[Reply], None]]:
        """Goes around each request to the model, and gives the function that takes its reply."""
        self.call_tools()  # A framework never brings us a call that it cannot match to a tool.
        if len(self.replies) >= MAX_MODEL_CALLS:
            raise RunError(f"the model was still calling tools after {MAX_MODEL_CALLS} replies")
        model = self.model
        attributes = {
            "gen_ai.agent.name": self.agent.name,
            "gen_ai.provider.name": "gcp.gemini" if model.provider == "gemini" else model.provider,
            "gen_ai.request.model": model.name,
            "gen_ai.request.temperature": float(model.temperature),
        }
        with span("chat", model.name, attributes) as current:
            record_content(current, self._request())
            try:
                yield self._hear
            except Exception as error:
                failure = Outage if is_outage(error) else RunError
                raise failure(f"the model {model.name} gave no answer: {described(error)}") from error
            reply = self.replies[-1]
            record_reply(current, reply)
        facts = {"text": reply.text, "thinking": reply.thinking, "usage": asdict(reply.tokens)}
        report("reply", None, agent=self.agent.name, model=model.name, **facts)

    def call_tools(self, last: ToolRequest | None = None) -> None:
        """Runs the calls that have no result yet, in the model's order, up to `last`."""
        for call in self.calls:
            if call.result is None:
                self._call_tool(call)
            if call is last:
                return

    def refusal(self, call: ToolRequest) -> Exception | None:
        if call.name not in self.tools:
            return LookupError(f"there is no tool {call.name}; there are: {', '.join(self.tools) or 'none'}")
        return None if isinstance(call.arguments, dict) else ValueError("the arguments are not a JSON object")

    def _hear(self, reply: Reply) -> None:
        taken = {call.id for call in self.calls}
        for call in reply.calls:
            if not call.id or call.id in taken:
                call.id = f"call_{uuid.uuid4().hex[:12]}"
            taken.add(call.id)
        self.replies.append(reply)

    def _request(self) -> dict[str, Any]:
        messages = [text_message("user", self.prompt)]
        for reply in self.replies:
            messages += [reply_message(reply), *map(result_message, reply.calls)]
        instructions = [{"type": "text", "content": self.agent.instructions}]
        return {"gen_ai.system_instructions": instructions, "gen_ai.input.messages": messages}

    def _call_tool(self, call: ToolRequest) -> None:
        """The model is told of a failure, so that it can try another way."""
        agent, name = self.agent.name, call.name
        facts = {"agent": agent, "id": call.id, "name": name}
        report("tool_call", f"{agent}: calls {name}", arguments=call.arguments, **facts)
        attributes = {
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call.id,
            "gen_ai.tool.type": "function",
        }
        with span("execute_tool", name, attributes | {"gen_ai.agent.name": agent}) as current:
            record_content(current, {"gen_ai.tool.call.arguments": call.arguments})
            try:
                if refusal := self.refusal(call):
                    raise refusal
                call.result = as_text(self.tools[name].invoke(call.arguments))
                record_content(current, {"gen_ai.tool.call.result": call.result})
            except (Exception, SystemExit) as error:
                call.result, call.failed = described(error), True
                record_failure(current, error)
        complaint = f"{agent}: {name} failed: {call.result}" if call.failed else None
        report("tool_result", complaint, result=call.result, failed=call.failed, **facts)
