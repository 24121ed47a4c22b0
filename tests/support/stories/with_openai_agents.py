"""The OpenAI Agents SDK under OpenInference."""

from contextlib import suppress

import agents
from agents import GuardrailFunctionOutput, Runner, function_tool
from openinference.instrumentation import using_attributes
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor
from pydantic import BaseModel
from telling import ANSWER, LOOK_UP, QUESTION, REFUND, Reply, get_order, given_up, refund, slow_lookup, tell

OpenAIAgentsInstrumentor().instrument()
agents.set_default_openai_api("chat_completions")


def agent(*tools, name="billing", **options):
    listed = [function_tool(tool) if callable(tool) and not hasattr(tool, "name") else tool for tool in tools]
    return agents.Agent(name, instructions=f"You do {name}.", model="gpt-4o-mini", tools=listed, **options)


async def _reviewed(say, decide, answer):
    say(REFUND, answer)
    billing = agent(function_tool(refund, needs_approval=True))
    paused = await Runner.run(billing, QUESTION)
    state = paused.to_state()
    getattr(state, decide)(paused.interruptions[0])
    with agents.trace("Agent workflow"):  # Otherwise the resumed run is sent no spans.
        await Runner.run(billing, state)


def approved(say):
    return _reviewed(say, "approve", ANSWER)


def denied(say):
    return _reviewed(say, "reject", "I cannot refund it.")


async def _checked(context, guarded, text):
    verdict = (await Runner.run(agent(name="checker"), text)).final_output
    return GuardrailFunctionOutput(verdict, tripwire_triggered=verdict == "UNSAFE")


async def _guarded(say, script, **guardrails):
    say(*script)
    with suppress(agents.AgentsException):
        await Runner.run(agent(refund, **guardrails), QUESTION)


ON_INPUT = [agents.InputGuardrail(_checked, "topic", run_in_parallel=False)]
ON_OUTPUT = [agents.OutputGuardrail(_checked, "tone")]


def guardrails_pass(say):
    script = ["SAFE", REFUND, ANSWER, "SAFE"]
    return _guarded(say, script, input_guardrails=ON_INPUT, output_guardrails=ON_OUTPUT)


def input_blocked(say):
    return _guarded(say, ["UNSAFE"], input_guardrails=ON_INPUT)


def output_blocked(say):
    return _guarded(say, ["Go away.", "UNSAFE"], output_guardrails=ON_OUTPUT)


async def handoff(say):
    say(Reply(calls=[("transfer_to_billing", {})]), REFUND, ANSWER)
    labels = {"session_id": "s-1", "user_id": "u-1", "tags": ["beta"], "metadata": {"tenant": "acme"}}
    with using_attributes(**labels), agents.trace("desk"):
        await Runner.run(agent(name="front", handoffs=[agent(refund)]), QUESTION)


async def agent_as_tool(say):
    say(Reply(calls=[("ask_billing", {"input": "Pay back 20"})]), REFUND, "Paid.", ANSWER)
    await Runner.run(agent(agent(refund).as_tool("ask_billing", "Ask billing."), name="front"), QUESTION)


class Ticket(BaseModel):
    order: int
    refunded: bool


async def structured(say):
    say(REFUND, '{"order": 7, "refunded": true}')
    await Runner.run(agent(refund, output_type=Ticket), QUESTION)


async def streamed(say):
    say(REFUND, ANSWER)
    async for _ in Runner.run_streamed(agent(refund), QUESTION).stream_events():
        pass


async def cancelled(say):
    say(Reply("Let me see.", calls=[("slow_lookup", {"order": 7})]))
    await given_up(Runner.run(agent(slow_lookup), QUESTION))


async def model_fails(say):
    say(LOOK_UP, Reply("no such model", status=400))
    with suppress(Exception):
        await Runner.run(agent(get_order), QUESTION)


STORIES = [approved, denied, guardrails_pass, input_blocked, output_blocked, handoff, agent_as_tool]
tell("openai-agents", [*STORIES, structured, streamed, cancelled, model_fails])
