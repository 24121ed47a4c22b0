"""A LangGraph agent asks before it texts. Only the pause, or only the resumption, is traced."""

import sys

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

sdk, part = sys.argv[1:]
config = {"configurable": {"thread_id": shop.SESSION}}


def send_text(text: str) -> str:
    """Send the customer a text message."""
    return "sent"


def traced():
    if sdk == "mlflow":
        import mlflow

        mlflow.langchain.autolog()
        return config
    from langfuse.langchain import CallbackHandler

    return config | {"callbacks": [CallbackHandler()]}


ask = HumanInTheLoopMiddleware({"send_text": True})
agent = create_agent(
    ChatOpenAI(model="gpt-4o-mini"), [send_text], name="clerk", middleware=[ask], checkpointer=InMemorySaver()
)
agent.invoke({"messages": [("user", shop.QUESTION)]}, traced() if part == "pause" else config)
if part == "resume":
    print(agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), traced())["messages"][-1].text)
