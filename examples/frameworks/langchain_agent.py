"""The agent of the three LangChain recipes."""

from langchain.agents import create_agent
from langchain.agents.middleware import ToolRetryMiddleware
from langchain_openai import ChatOpenAI
from travel_tools import convert, get_weather


def answer(question: str) -> str:
    tell_the_model = ToolRetryMiddleware(max_retries=0)
    model = ChatOpenAI(model="gpt-4o-mini")
    agent = create_agent(model, [get_weather, convert], name="travel", middleware=[tell_the_model])
    config = {"metadata": {"session_id": "chat-7", "user_id": "ada"}}
    return agent.invoke({"messages": [("user", question)]}, config)["messages"][-1].text
