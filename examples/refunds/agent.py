"""A LangGraph agent that asks for approval before it refunds. It needs no spanjudge.

pip install langchain langchain-openai openinference-instrumentation-langchain opentelemetry-exporter-otlp
"""

import json
import os
import sys
from pathlib import Path

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
LangChainInstrumentor().instrument()

PROMPT = os.environ.get("REFUND_PROMPT", "You handle refunds. Look the order up, then refund it.")
MEMORY = InMemorySaver()


def get_order(order: int) -> dict:
    """The order's total, and what has been refunded of it."""
    _touch(f"get_order {order}")
    return {"order": order, "total": 40, "refunded": 15}


def refund(order: int, amount: int) -> str:
    """Pays money back to the customer."""
    _touch(f"refund {order} {amount}")
    return f"refunded {amount}"


def _touch(line):
    """Stands for the shop's real systems."""
    with Path("shop.log").open("a") as log:
        print(line, file=log)


def chat(thread, text, history=(), recorded=None):
    """One turn. `text` is a message, or "yes" or "no" while the agent waits for approval."""
    tools = [recorded.wrap(tool) if recorded else tool for tool in (get_order, refund)]
    approval = HumanInTheLoopMiddleware(interrupt_on={"refund": True})
    graph = create_agent(
        "openai:gpt-4o-mini",
        tools,
        system_prompt=PROMPT,
        middleware=[approval],
        checkpointer=MEMORY,
        name="refunds",
    )
    config = {"configurable": {"thread_id": thread}}
    state = graph.get_state(config)
    if state.interrupts:
        decision = json.loads(text) if text.startswith("{") else None
        decision = decision or {"decisions": [{"type": "approve" if text == "yes" else "reject"}]}
        return graph.invoke(Command(resume=decision), config)
    said = [] if text is None else [{"role": "user", "content": text}]
    return graph.invoke({"messages": said if state.values else [*history, *said]}, config)


def answer(prompt, context):
    """What spanjudge calls."""
    text = None if context.continues else prompt
    return chat(context.conversation_id, text, context.history, context.recorded_tools)


if __name__ == "__main__":
    for line in sys.argv[1:]:
        print(chat("customer-1", line)["messages"][-1].content)
