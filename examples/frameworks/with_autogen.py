import asyncio
import sys

import tracing  # noqa: F401
from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai import OpenAIInstrumentor
from travel_tools import convert, get_weather

OpenAIInstrumentor().instrument()

model = OpenAIChatCompletionClient(model="gpt-4o-mini")
agent = AssistantAgent("travel", model, tools=[get_weather, convert], max_tool_iterations=10)
with using_attributes(session_id="chat-7", user_id="ada"):
    print(asyncio.run(agent.run(task=sys.argv[1])).messages[-1].to_text())
