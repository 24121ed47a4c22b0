import asyncio

import shop
import tracing
from agent_framework import Agent
from agent_framework.observability import enable_instrumentation
from agent_framework.openai import OpenAIChatCompletionClient

enable_instrumentation(enable_sensitive_data=True)

client = OpenAIChatCompletionClient(model="gpt-4o-mini")
agent = Agent(client, "You work in a bicycle shop.", name="clerk", tools=[shop.find_ticket, shop.send_text])
ids = {"session.id": "chat-7", "user.id": "ada"}
with tracing.provider.get_tracer("shop").start_as_current_span("front_desk", attributes=ids):
    print(asyncio.run(agent.run(shop.QUESTION)).text)
