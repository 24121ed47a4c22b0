"""A team of OpenAI Agents on the Responses API: a handoff, and an agent as a tool."""

import asyncio
import sys

import shop
import tracing  # noqa: F401
from agents import Agent, Runner, function_tool, set_trace_processors
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

set_trace_processors([])
OpenAIAgentsInstrumentor().instrument()

MODEL = "gpt-4o-mini"
clerk = Agent("clerk", model=MODEL, instructions="You look up.", tools=[function_tool(shop.get_order)])
tools = [clerk.as_tool("ask_clerk", "Ask the clerk."), function_tool(shop.refund)]
billing = Agent("billing", model=MODEL, instructions=shop.PROMPT, tools=tools)
desk = Agent("shop", model=MODEL, instructions="You hand over.", handoffs=[billing])


async def main():
    result = Runner.run_streamed(desk, sys.stdin.read())
    async for _ in result.stream_events():
        pass
    print(result.final_output)


asyncio.run(main())
