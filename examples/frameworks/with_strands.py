import sys

import tracing  # noqa: F401
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from travel_tools import convert, get_weather

model = OpenAIModel(model_id="gpt-4o-mini")
tools = [tool(get_weather), tool(convert)]
ids = {"session.id": "chat-7", "user.id": "ada"}
agent = Agent(model, name="travel", tools=tools, trace_attributes=ids, callback_handler=None)
print(agent(sys.argv[1]))
