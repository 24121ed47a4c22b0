"""Strands Agents."""

from contextlib import suppress

import strands
from pydantic import BaseModel
from strands.hooks import BeforeToolCallEvent
from strands.models.openai import OpenAIModel
from strands.multiagent import Swarm
from telling import ANSWER, LOOK_UP, QUESTION, REFUND, Reply, get_order, given_up, refund, slow_lookup, tell


def agent(*tools, name="billing", **options):
    options |= {"name": name, "system_prompt": f"You do {name}.", "callback_handler": None}
    return strands.Agent(OpenAIModel(model_id="gpt-4o-mini"), tools=[*map(strands.tool, tools)], **options)


def _reviewed(say, decision, answer):
    def review(event):
        if event.interrupt("review", reason="Refund 20?") != "yes":
            event.cancel_tool = "The refund was refused."

    say(REFUND, answer)
    billing = agent(refund)
    billing.hooks.add_callback(BeforeToolCallEvent, review)
    (asked,) = billing(QUESTION).interrupts
    billing([{"interruptResponse": {"interruptId": asked.id, "response": decision}}])


def approved(say):
    _reviewed(say, "yes", ANSWER)


def denied(say):
    _reviewed(say, "no", "I cannot refund it.")


def handoff(say):
    passes_on = Reply(calls=[("handoff_to_agent", {"agent_name": "billing", "message": "Pay back 20"})])
    say(passes_on, "Passed on.", REFUND, ANSWER)
    Swarm([agent(name="front"), agent(refund)])(QUESTION)


def agent_as_tool(say):
    def ask_billing(task: str) -> str:
        """Ask the billing agent."""
        return str(agent(refund)(task))

    say(Reply(calls=[("ask_billing", {"task": "Pay back 20"})]), REFUND, "Paid.", ANSWER)
    agent(ask_billing, name="front")(QUESTION)


class Ticket(BaseModel):
    order: int
    refunded: bool


def structured(say):
    say(REFUND, Reply(calls=[("Ticket", {"order": 7, "refunded": True})]))
    agent(refund)(QUESTION, structured_output_model=Ticket)


def picture(say):
    say("Hello!", "A tulip.")
    billing = agent()
    billing("Hello")
    billing([{"image": {"format": "png", "source": {"bytes": b"ABC" * 1000}}}])


async def cancelled(say):
    say(Reply("Let me see.", calls=[("slow_lookup", {"order": 7})]))
    await given_up(agent(slow_lookup).invoke_async(QUESTION))


def model_fails(say):
    say(LOOK_UP, Reply("no such model", status=400))
    with suppress(Exception):
        agent(get_order)(QUESTION)


tell("strands", [approved, denied, handoff, agent_as_tool, structured, picture, cancelled, model_fails])
