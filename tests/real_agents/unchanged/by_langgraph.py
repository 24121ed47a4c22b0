"""A LangGraph agent whose `refund` is on an MCP server."""

import os
import sys

import shop
import tracing  # noqa: F401
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from mcp import Client, StdioServerParameters
from openinference.instrumentation.langchain import LangChainInstrumentor

LangChainInstrumentor().instrument()


async def answer(prompt):
    server = StdioServerParameters(command=sys.executable, args=[shop.__file__], env=dict(os.environ))
    async with Client(server) as client:
        (listed,) = (await client.list_tools()).tools

        async def call(**arguments):
            return (await client.call_tool(listed.name, arguments)).content[0].text

        refund = StructuredTool(
            name=listed.name, description=listed.description, args_schema=listed.input_schema, coroutine=call
        )
        model = ChatOpenAI(model="gpt-4o-mini", streaming=True, stream_usage=True)
        agent = create_agent(model, [shop.get_order, refund], system_prompt=shop.PROMPT, name="shop")
        return await agent.ainvoke({"messages": [("user", prompt)]})
