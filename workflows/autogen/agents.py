"""AutoGen's agents, models and tools."""

# mypy: disable-error-code="import-not-found", allow-subclassing-any

import asyncio
import contextvars
import importlib
import logging
import os
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.messages import TextMessage
from autogen_core import EVENT_LOGGER_NAME, CancellationToken, FunctionCall
from autogen_core.logging import LLMCallEvent
from autogen_core.models import FunctionExecutionResultMessage, ModelInfo
from autogen_core.tools import BaseTool

from ..runtime.messages import ToolRequest
from ..runtime.providers import Model
from ..runtime.reporting import as_text
from ..runtime.responses import read_arguments, read_response
from ..runtime.tools import Tool, function_tool
from ..runtime.turns import MAX_MODEL_CALLS, Turn
from ..runtime.workflow import Framework

# AutoGen reaches Gemini through Google's OpenAI-compatible API.
PACKAGES = {
    "gemini": ("openai", "autogen-ext[openai]"),
    "openai": ("openai", "autogen-ext[openai]"),
    "anthropic": ("anthropic", "autogen-ext[anthropic]"),
}
GEMINI_URL = "https://generativelanguage.googleapis.com"
# Without this AutoGen refuses a model that it does not know, and trims the instructions.
MODEL_INFO = ModelInfo(
    family="unknown",
    function_calling=True,
    json_output=False,
    structured_output=False,
    vision=False,
    multiple_system_messages=True,
)
RESPONSE: contextvars.ContextVar[dict[str, Any]] = contextvars.ContextVar("response")


async def converse(turn: Turn) -> None:
    client, one_at_a_time = model_client(turn.model, turn.agent.instructions), asyncio.Lock()
    assistant = AssistantAgent(
        "assistant",
        model_client=reporting_to(turn, client),
        system_message=turn.agent.instructions,
        tools=[TurnTool(turn, tool, one_at_a_time) for tool in turn.tools.values()],
        max_tool_iterations=MAX_MODEL_CALLS + 1,  # The turn's own limit comes first.
    )
    try:
        await assistant.on_messages([TextMessage(content=turn.prompt, source="user")], CancellationToken())
    finally:
        await client.close()


def model_client(model: Model, instructions: str = "") -> Any:
    if model.provider == "anthropic":
        return anthropic_client(model, instructions)
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    importlib.import_module("openai.resources.chat")  # Or the first request would wait for it.
    gemini = f"{(os.environ.get('GOOGLE_GEMINI_BASE_URL') or GEMINI_URL).rstrip('/')}/v1beta/openai/"
    # Always given, because AutoGen would choose the server by the model's name, and send it our key.
    base_url: Any = gemini if model.provider == "gemini" else model.base_url
    return OpenAIChatCompletionClient(
        model=model.name,
        temperature=model.temperature,
        api_key=str(model.key),
        base_url=base_url,
        model_info=MODEL_INFO,
        include_name_in_message=False,
    )


def anthropic_client(model: Model, instructions: str) -> Any:
    from anthropic import AsyncAnthropic
    from autogen_ext.models.anthropic import BaseAnthropicChatCompletionClient

    sdk: Any = AsyncAnthropic(api_key=model.key)
    create = sdk.messages.create

    def send(*, temperature: float, **request: Any) -> Any:
        """AutoGen trims the instructions, and passes the temperature in a way that newer SDKs refuse."""
        return create(**request | {"system": instructions}, extra_body={"temperature": temperature})

    sdk.messages.create = send
    arguments = {"model": model.name, "temperature": model.temperature}
    return BaseAnthropicChatCompletionClient(sdk, create_args=arguments, model_info=MODEL_INFO)


def reporting_to(turn: Turn, client: Any) -> Any:
    """The client, with each of its requests as a model call of the turn."""
    create = client.create

    async def create_in_turn(messages: Sequence[Any], **options: Any) -> Any:
        with turn.model_call() as hear:
            RESPONSE.set({})
            result = await create(with_results(messages, turn.calls), **options)
            reply = read_response(RESPONSE.get())
            if isinstance(result.content, str):
                reply.text = result.content
            else:
                reply.calls = [ToolRequest(c.id, c.name, read_arguments(c.arguments)) for c in result.content]
            hear(reply)
        if reply.calls:
            result.content = [FunctionCall(c.id, as_text(c.arguments), c.name) for c in reply.calls]
        return result

    client.create = create_in_turn
    return client


def with_results(messages: Sequence[Any], calls: list[ToolRequest]) -> Sequence[Any]:
    """Tells the model of a failed call in the words that the run records, and not in AutoGen's."""
    by_id = {call.id: call for call in calls}
    for message in messages:
        if isinstance(message, FunctionExecutionResultMessage):
            for result in message.content:
                call = by_id[result.call_id]
                result.content, result.is_error = str(call.result), call.failed
    return messages


class TurnTool(BaseTool[Any, Any]):
    def __init__(self, turn: Turn, tool: Tool, one_at_a_time: asyncio.Lock) -> None:
        super().__init__(tool.schema, str, tool.name, tool.description)
        self._turn, self._one_at_a_time = turn, one_at_a_time

    async def run_json(
        self, args: Mapping[str, Any], cancellation_token: Any, call_id: str | None = None
    ) -> Any:
        """Overridden, so that arguments of the wrong type fail inside the call's span."""
        call = next(call for call in self._turn.calls if call.id == call_id)
        async with self._one_at_a_time:
            await asyncio.to_thread(self._turn.call_tools, call)
        return call.result

    async def run(self, args: Any, cancellation_token: Any) -> Any:
        raise NotImplementedError("an agent calls run_json")


def as_tool(name: str, tool: Any) -> Tool:
    if not isinstance(tool, BaseTool):
        return function_tool(name, tool)

    def invoke(arguments: dict[str, Any]) -> Any:
        result = asyncio.run(tool.run_json(arguments, CancellationToken()))
        return result if isinstance(result, dict | list) else tool.return_value_as_string(result)

    return Tool(name, tool.description, tool.args_type(), invoke)


class ResponseKeeper(logging.Handler):
    """AutoGen shows a provider's whole response only in its event log."""

    def emit(self, record: logging.LogRecord) -> None:
        if isinstance(record.msg, LLMCallEvent):
            RESPONSE.set(record.msg.kwargs["response"])


EVENT_LOG = logging.getLogger(EVENT_LOGGER_NAME)
EVENT_LOG.addHandler(ResponseKeeper())
EVENT_LOG.setLevel(logging.INFO)
EVENT_LOG.propagate = False
warnings.filterwarnings("ignore", "Resolved model mismatch|Finish reason mismatch")

FRAMEWORK = Framework(PACKAGES, model_client, BaseTool, as_tool)
