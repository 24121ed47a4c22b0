"""LangChain's models and tools."""

# mypy: disable-error-code="import-not-found"

import asyncio
import importlib
import inspect
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage, ToolMessage
from langchain_core.tools import BaseTool, StructuredTool

from ..runtime.messages import Reply, Tokens, ToolRequest
from ..runtime.prompts import Agent
from ..runtime.providers import IMPORTING, Model
from ..runtime.routing import TURNS, turns_taken
from ..runtime.tools import Tool
from ..runtime.turns import Turn
from ..runtime.workflow import Framework, Workflow

PACKAGES = {
    "gemini": ("langchain_google_genai", "langchain-google-genai"),
    "openai": ("langchain_openai", "langchain-openai"),
    "anthropic": ("langchain_anthropic", "langchain-anthropic"),
}
CHAT_CLASSES = {"gemini": "ChatGoogleGenerativeAI", "openai": "ChatOpenAI", "anthropic": "ChatAnthropic"}


def take_turn(workflow: Workflow, agent: Agent, state: Mapping[str, Any]) -> dict[str, Any]:
    with workflow.turn(agent, state) as turn:
        converse(turn)
    return {**turn.update, TURNS: {agent.name: turns_taken(state, agent.name) + 1}}


def converse(turn: Turn) -> None:
    """Asks the model, and runs the tools that it calls, until it answers."""
    llm = chat_model(turn.model)
    if turn.tools:
        llm = llm.bind_tools([tool.schema for tool in turn.tools.values()])
    messages: list[Any] = [SystemMessage(turn.agent.instructions), HumanMessage(turn.prompt)]
    while True:
        with turn.model_call() as hear:
            message = llm.invoke(messages)
            hear(reply := reply_in(message))
        if not reply.calls:
            return
        turn.call_tools()
        messages.append(message)
        for written, call in zip(calls_in(message), reply.calls, strict=True):
            written["id"] = call.id
            status = "error" if call.failed else "success"
            messages.append(ToolMessage(call.result, tool_call_id=call.id, name=call.name, status=status))


def chat_model(model: Model) -> Any:
    options = {"model": model.name, "temperature": model.temperature}
    if model.base_url:
        options |= {"base_url": model.base_url, "api_key": model.key}
    with IMPORTING:
        package = importlib.import_module(PACKAGES[model.provider][0])
        return getattr(package, CHAT_CLASSES[model.provider])(**options)


def calls_in(message: Any) -> list[dict[str, Any]]:
    return [*message.tool_calls, *message.invalid_tool_calls]


def reply_in(message: Any) -> Reply:
    usage, details = message.usage_metadata or {}, message.response_metadata
    inputs, outputs = usage.get("input_token_details", {}), usage.get("output_token_details", {})
    thoughts = [block for block in message.content_blocks if block["type"] == "reasoning"]
    return Reply(
        text=str(message.text),
        thinking="\n".join(block.get("reasoning", "") for block in thoughts),
        calls=[ToolRequest(call.get("id") or "", call["name"], call["args"]) for call in calls_in(message)],
        tokens=Tokens(
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            cache_read_tokens=inputs.get("cache_read"),
            cache_write_tokens=inputs.get("cache_creation"),
            reasoning_tokens=outputs.get("reasoning"),
        ),
        id=details.get("id"),
        model=details.get("model_name") or details.get("model"),
        finish_reason=details.get("finish_reason") or details.get("stop_reason"),
    )


def as_tool(name: str, function: Any) -> Tool:
    if isinstance(function, BaseTool):
        tool = function.model_copy(update={"name": name})
    else:
        given: Any = {"coroutine" if inspect.iscoroutinefunction(function) else "func": function}
        tool = StructuredTool.from_function(name=name, description=inspect.getdoc(function) or name, **given)
    if getattr(tool, "coroutine", None) and not getattr(tool, "func", None):
        return Tool(name, tool.description, tool, lambda arguments: asyncio.run(tool.ainvoke(arguments)))
    return Tool(name, tool.description, tool, tool.invoke)


FRAMEWORK = Framework(PACKAGES, chat_model, BaseTool, as_tool)
