import sys

import tracing  # noqa: F401
from agents import Agent, Runner, function_tool, set_default_openai_api
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from travel_tools import convert, get_weather

OpenAIAgentsInstrumentor().instrument()

set_default_openai_api("chat_completions")
agent = Agent("travel", model="gpt-4o-mini", tools=[function_tool(get_weather), function_tool(convert)])
with using_attributes(session_id="chat-7", user_id="ada"):
    print(Runner.run_sync(agent, sys.argv[1]).final_output)
