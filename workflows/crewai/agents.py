"""CrewAI's agents, models and tools."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

import contextvars
import functools
import importlib
import logging
import sys
from typing import Any

import crewai
from crewai.tools import BaseTool
from crewai.utilities.agent_utils import extract_tool_call_info
from crewai_core.printer import set_suppress_console_output
from pydantic import BaseModel, Field

from ..runtime.messages import Reply, ToolRequest
from ..runtime.providers import IMPORTING, Model
from ..runtime.reporting import as_text
from ..runtime.responses import read_arguments, read_response
from ..runtime.tools import Tool, function_tool
from ..runtime.turns import MAX_MODEL_CALLS, Turn
from ..runtime.workflow import Framework

PACKAGES = {
    "gemini": ("google.genai", "crewai[google-genai]"),
    "openai": ("openai", "crewai"),
    "anthropic": ("anthropic", "crewai[anthropic]"),
}
# The latest HTTP response. CrewAI's own result lacks the words that come with tool calls.
RESPONSE: contextvars.ContextVar[Any] = contextvars.ContextVar("response")


def converse(turn: Turn) -> None:
    set_suppress_console_output(True)  # Or CrewAI draws a panel for each event.
    llm = TurnLLM(model=turn.model.name, turn=turn, client=native_llm(turn.model, turn.agent.name))
    crew_agent = crewai.Agent(
        role=turn.agent.name,
        goal="Follow your instructions.",
        backstory=turn.agent.instructions,
        llm=llm,
        tools=[
            TurnTool(name=tool.name, description=tool.description, args_schema=tool.schema, turn=turn)
            for tool in turn.tools.values()
        ],
        max_iter=MAX_MODEL_CALLS + 1,  # The turn's own limit comes first.
        cache=False,
        respect_context_window=False,
    )
    # CrewAI downloads the spreadsheets that a task links to, so it is TurnLLM that adds the prompt.
    crew_agent.kickoff("Take your turn.")
    if llm.failure:
        raise llm.failure


@functools.cache
def native_llm(model: Model, agent: str = "") -> Any:
    """One for each agent: a client is slow to make, and remembers the tools of its last call."""
    options: dict[str, Any] = {"model": model.name, "temperature": model.temperature, "api_key": model.key}
    hooks = {"response": [RESPONSE.set]}
    with IMPORTING:
        if model.provider == "gemini":
            client_params = {"http_options": {"client_args": {"event_hooks": hooks}}}
            llm: Any = crewai.LLM(provider="gemini", client_params=client_params, **options)
            llm.supports_tools = True  # For a name without a version, CrewAI would leave the tools out.
        else:
            llm = crewai.LLM(provider=model.provider, base_url=model.base_url, **options)
            if model.provider == "openai":
                importlib.import_module("openai.resources.chat")  # Or the first request would wait for it.
            # CrewAI's public hook, an interceptor, makes the client ignore HTTPS_PROXY.
            llm._get_sync_client()._client.event_hooks = hooks
    return llm


class Answer(BaseModel):
    """A reply that CrewAI takes as final. It would search plain text for "Action:", and retry if empty."""

    text: str


class TurnLLM(crewai.BaseLLM):
    """Stands between CrewAI's agent and its client, so that the model reads what the workflow says."""

    turn: Any = Field(exclude=True)
    client: Any = Field(exclude=True)
    failure: Any = Field(default=None, exclude=True)

    def supports_function_calling(self) -> bool:
        return True

    def call(self, messages: Any, tools: Any = None, *args: Any, **kwargs: Any) -> Any:
        try:
            while True:
                with self.turn.model_call() as hear:
                    answer = self.client.call(self._as_written(messages), tools=tools)
                    hear(reply := self._reply(answer))
                if not reply.calls:
                    return Answer(text=reply.text)
                if tools and self.turn.model.provider == "gemini":
                    return answer  # Gemini must get its own parts back, with their signatures.
                if tools:
                    return list(map(openai_call, reply.calls))
                # CrewAI's agent expects no call when it has no tools, so the refusals go back from here.
                messages = [*messages, *unexpected(reply)]
        except Exception as error:
            # CrewAI would answer an error with more requests, or with tools described in the prompt.
            self.failure = error
            return Answer(text="")

    def _as_written(self, messages: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """CrewAI wraps both texts in its own words, and fills in any `{role}` or `{tools}` in them."""
        turn = self.turn
        contents = {
            "assistant": (reply.text or None for reply in turn.replies),
            "tool": (call.result for call in turn.calls),
        }
        return [
            {"role": "system", "content": turn.agent.instructions},
            {"role": "user", "content": turn.prompt},
            *(m | {"content": next(contents[m["role"]])} for m in messages if m["role"] in contents),
        ]

    def _reply(self, answer: Any) -> Reply:
        reply = read_response(RESPONSE.get().json())
        if isinstance(answer, list):
            found = filter(None, map(extract_tool_call_info, answer))
            reply.calls = [ToolRequest(id, name, read_arguments(arguments)) for id, name, arguments in found]
        elif not reply.finish_reason:
            reply.text = str(answer)
        return reply


def openai_call(call: ToolRequest) -> dict[str, Any]:
    function = {"name": call.name, "arguments": as_text(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def unexpected(reply: Reply) -> list[dict[str, Any]]:
    """The messages for calls that no tool will answer. Their content is added when they are sent."""
    asking = {"role": "assistant", "tool_calls": list(map(openai_call, reply.calls))}
    return [asking, *({"role": "tool", "tool_call_id": call.id, "name": call.name} for call in reply.calls)]


class TurnTool(BaseTool):
    turn: Any = Field(exclude=True)
    max_usage_count: int | None = sys.maxsize  # With a limit, CrewAI makes a reply's calls one by one.

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Overridden, so that arguments of the wrong type fail inside the call's span."""
        return self._run()

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        call = next(c for c in self.turn.calls if c.result is None and not self.turn.refusal(c))
        self.turn.call_tools(call)
        return call.result


def as_tool(name: str, tool: Any) -> Tool:
    if isinstance(tool, BaseTool):
        return Tool(name, tool.description, tool.args_schema, lambda arguments: tool.run(**arguments))
    return function_tool(name, tool)


# CrewAI ends a turn after five equal calls, but a workflow's agent may be polling.
crewai.utilities.agent_utils.MAX_REPEATED_TOOL_CALLS = sys.maxsize
# It also logs each failure, often several times, and the script reports them itself.
logging.getLogger("crewai").setLevel(logging.CRITICAL)
logging.getLogger().addFilter(lambda record: not record.pathname.startswith(crewai.__path__[0]))

FRAMEWORK = Framework(PACKAGES, native_llm, BaseTool, as_tool)
