import shop
import tracing  # noqa: F401
from openinference.instrumentation import using_attributes
from openinference.instrumentation.smolagents import SmolagentsInstrumentor
from smolagents import OpenAIServerModel, ToolCallingAgent, tool

SmolagentsInstrumentor().instrument()

tools = [tool(shop.find_ticket), tool(shop.send_text)]
agent = ToolCallingAgent(tools, OpenAIServerModel("gpt-4o-mini"), name="clerk", verbosity_level=-1)
with using_attributes(session_id="chat-7", user_id="ada"):
    print(agent.run(shop.QUESTION))
