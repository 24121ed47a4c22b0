"""A Pydantic AI agent on Anthropic's API, with structured output."""

import sys

import shop
import tracing  # noqa: F401
from pydantic import BaseModel
from pydantic_ai import Agent

Agent.instrument_all()


class Outcome(BaseModel):
    text: str


agent = Agent(
    "anthropic:claude-haiku-4-5",
    name="shop",
    instructions=shop.PROMPT,
    tools=[shop.get_order, shop.refund],
    output_type=Outcome,
)
print(agent.run_sync(sys.stdin.read()).output.text)
