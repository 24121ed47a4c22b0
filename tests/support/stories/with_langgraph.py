"""LangGraph. INSTRUMENTATION is openinference, openllmetry or langsmith."""

import os
from contextlib import suppress
from typing import TypedDict

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.agents.structured_output import ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables import RunnablePassthrough
from langchain_core.tracers.langchain import wait_for_all_tracers
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from pydantic import BaseModel
from telling import ANSWER, LOOK_UP, QUESTION, REFUND, Reply, get_order, given_up, refund, slow_lookup, tell

ASKED = {"messages": [("user", QUESTION)]}
THREAD = {"configurable": {"thread_id": "t-1"}}


def model():
    return ChatOpenAI(model="gpt-4o-mini", max_retries=0)


def agent(*tools, name="billing", **options):
    return create_agent(model(), list(tools), name=name, system_prompt=f"You do {name}.", **options)


def _reviewed(say, decision, answer):
    say(Reply(calls=LOOK_UP.calls + REFUND.calls), answer)
    review = HumanInTheLoopMiddleware({"refund": True})
    billing = agent(refund, get_order, middleware=[review], checkpointer=InMemorySaver())
    billing.invoke(ASKED, THREAD)
    billing.invoke(Command(resume={"decisions": [decision]}), THREAD)


def approved(say):
    _reviewed(say, {"type": "approve"}, ANSWER)


def denied(say):
    _reviewed(say, {"type": "reject", "message": "Too late."}, "I cannot refund it.")


def _asked_by_the_tool(say, decision, answer):
    @tool("refund")
    def careful_refund(order: int, amount: int) -> str:
        """Refund an order."""
        return refund(order, amount) if interrupt("Refund 20?") else "not refunded"

    say(REFUND, answer)
    billing = agent(careful_refund, checkpointer=InMemorySaver())
    billing.invoke(ASKED, THREAD)
    billing.invoke(Command(resume=decision), THREAD)


def approved_in_tool(say):
    _asked_by_the_tool(say, True, ANSWER)


def denied_in_tool(say):
    _asked_by_the_tool(say, False, "I cannot refund it.")


def question_to_person(say):
    def ask(state):
        return {"messages": [("user", interrupt("Which account?"))]}

    def answer(state):
        return {"messages": [model().invoke(state["messages"])]}

    say(ANSWER)
    graph = StateGraph(MessagesState).add_sequence([ask, answer]).add_edge(START, "ask")
    desk = graph.compile(InMemorySaver(), name="desk")
    desk.invoke(ASKED, THREAD)
    desk.invoke(Command(resume="The savings account"), THREAD)


class Policies(BaseRetriever):
    def _get_relevant_documents(self, query):
        return [Document("Refunds take 3 days.", id="d1", metadata={"source": "kb/refunds", "score": 0.9})]


def rag_chain(say):
    say("3 days.")
    prompt = ChatPromptTemplate.from_template("Answer from {context}. Question: {question}")
    chain = {"context": Policies(), "question": RunnablePassthrough()} | prompt | model() | StrOutputParser()
    labels = {"tags": ["beta"], "metadata": {"tenant": "acme", "user_id": "u-1", "session_id": "s-1"}}
    chain.invoke("How long do refunds take?", labels)


def handoff(say):
    @tool
    def pass_on(runtime: ToolRuntime) -> Command:
        """Hand over to billing."""
        told = ToolMessage("Over to billing.", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], told]}
        return Command(goto="billing", update=update, graph=Command.PARENT)

    say(Reply(calls=[("pass_on", {})]), REFUND, ANSWER)
    graph = StateGraph(MessagesState).add_node("front", agent(pass_on, name="front"))
    graph.add_node("billing", agent(refund)).add_edge(START, "front").compile(name="desk").invoke(ASKED)


def agent_as_tool(say):
    @tool
    def ask_billing(task: str) -> str:
        """Ask the billing agent."""
        return agent(refund).invoke({"messages": [("user", task)]})["messages"][-1].text

    say(Reply(calls=[("ask_billing", {"task": "Pay back 20"})]), REFUND, "Paid.", ANSWER)
    agent(ask_billing, name="front").invoke(ASKED)


class Ticket(BaseModel):
    order: int
    refunded: bool


def structured(say):
    say(REFUND, Reply(calls=[("Ticket", {"order": 7, "refunded": True})]))
    agent(refund, response_format=ToolStrategy(Ticket)).invoke(ASKED)


class Letter(TypedDict, total=False):
    complaint: str
    draft: str
    verdict: str


def own_state(say):
    def write(state):
        return {"draft": model().invoke(f"Reply to: {state['complaint']}").text}

    def check(state):
        return {"verdict": model().invoke(f"Is this polite? {state['draft']}").text}

    say(ANSWER, "POLITE")
    graph = StateGraph(Letter).add_sequence([write, check]).add_edge(START, "write")
    graph.compile(name="letters").invoke({"complaint": QUESTION})


def picture(say):
    say("A tulip.")
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "QUJD" * 1000}}
    earlier = [("user", "Hello"), ("assistant", "Hello!")]
    agent().invoke({"messages": [*earlier, {"role": "user", "content": [image]}]})


async def cancelled(say):
    say(Reply("Let me see.", calls=[("slow_lookup", {"order": 7})]))
    await given_up(agent(slow_lookup).ainvoke(ASKED))


def left_stream(say):
    say(Reply("Let me see.", calls=LOOK_UP.calls), ANSWER)
    stream = agent(get_order).stream(ASKED)
    next(stream)
    stream.close()


def model_fails(say):
    say(LOOK_UP, Reply("no such model", status=400))
    with suppress(Exception):
        agent(get_order).invoke(ASKED)


if (instrumentation := os.environ["INSTRUMENTATION"]) == "openinference":
    from openinference.instrumentation.langchain import LangChainInstrumentor

    LangChainInstrumentor().instrument()
elif instrumentation == "openllmetry":
    from opentelemetry.instrumentation.langchain import LangchainInstrumentor

    LangchainInstrumentor().instrument()
else:
    os.environ.update(LANGSMITH_TRACING="true", LANGSMITH_TRACING_MODE="otel")

STORIES = [approved, denied, approved_in_tool, denied_in_tool, question_to_person, rag_chain, handoff]
STORIES += [agent_as_tool, structured, own_state, picture, cancelled, left_stream, model_fails]
tell(f"langgraph-{instrumentation}", STORIES, wait_for_all_tracers)
