"""Pydantic AI."""

from contextlib import suppress

import pydantic_ai
from pydantic import BaseModel
from pydantic_ai import BinaryContent, DeferredToolRequests, DeferredToolResults, Tool
from telling import ANSWER, LOOK_UP, QUESTION, REFUND, Reply, get_order, given_up, refund, slow_lookup, tell

pydantic_ai.Agent.instrument_all()


def agent(*tools, name="billing", **options):
    model = "openai-chat:gpt-4o-mini"
    return pydantic_ai.Agent(model, name=name, instructions=f"You do {name}.", tools=tools, **options)


async def _reviewed(say, decision, answer):
    say(REFUND, answer)
    billing = agent(Tool(refund, requires_approval=True), output_type=[str, DeferredToolRequests])
    paused = await billing.run(QUESTION)
    decided = DeferredToolResults(approvals={call.tool_call_id: decision for call in paused.output.approvals})
    await billing.run(message_history=paused.all_messages(), deferred_tool_results=decided)


def approved(say):
    return _reviewed(say, True, ANSWER)


def denied(say):
    return _reviewed(say, False, "I cannot refund it.")


async def agent_as_tool(say):
    async def ask_billing(task: str) -> str:
        """Ask the billing agent."""
        return (await agent(refund).run(task)).output

    say(Reply(calls=[("ask_billing", {"task": "Pay back 20"})]), REFUND, "Paid.", ANSWER)
    await agent(ask_billing, name="front").run(QUESTION, metadata={"tenant": "acme"})


class Ticket(BaseModel):
    order: int
    refunded: bool


async def structured(say):
    say(REFUND, Reply(calls=[("final_result", {"order": 7, "refunded": True})]))
    await agent(refund, output_type=Ticket).run(QUESTION)


async def picture(say):
    say("Hello!", "A tulip.")
    earlier = (await agent().run("Hello")).all_messages()
    await agent().run([BinaryContent(b"ABC" * 1000, media_type="image/png")], message_history=earlier)


async def streamed(say):
    say(REFUND, ANSWER)
    async with agent(refund).run_stream(QUESTION) as result:
        await result.get_output()


async def cancelled(say):
    say(Reply("Let me see.", calls=[("slow_lookup", {"order": 7})]))
    await given_up(agent(slow_lookup).run(QUESTION))


async def model_fails(say):
    say(LOOK_UP, Reply("no such model", status=400))
    with suppress(Exception):
        await agent(get_order).run(QUESTION)


tell("pydantic-ai", [approved, denied, agent_as_tool, structured, picture, streamed, cancelled, model_fails])
