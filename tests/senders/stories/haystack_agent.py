import shop
import tracing  # noqa: F401
from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.haystack import HaystackInstrumentor

HaystackInstrumentor().instrument()

tools = [tool(shop.find_ticket), tool(shop.send_text)]
agent = Agent(chat_generator=OpenAIChatGenerator(model="gpt-4o-mini"), tools=tools)
with using_attributes(session_id="chat-7", user_id="ada"):
    print(agent.run(messages=[ChatMessage.from_user(shop.QUESTION)])["last_message"].text)
