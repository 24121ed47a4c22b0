"""Google's Agent Development Kit."""

import os
from contextlib import suppress

from google.adk.agents import Agent, SequentialAgent
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import AgentTool, FunctionTool
from google.genai import types
from telling import ANSWER, LOOK_UP, QUESTION, REFUND, Reply, get_order, given_up, refund, slow_lookup, tell

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"
ASKED = types.Part(text=QUESTION)


def agent(*tools, name="billing", **options):
    model = AnthropicLlm(model="claude-sonnet-4-5")
    return Agent(name=name, model=model, instruction=f"You do {name}.", tools=list(tools), **options)


async def chat(root):
    runner = InMemoryRunner(root)
    session = await runner.session_service.create_session(app_name=runner.app_name, user_id="u-1")

    async def send(part):
        message = types.Content(role="user", parts=[part])
        return [e async for e in runner.run_async(user_id="u-1", session_id=session.id, new_message=message)]

    return send


async def _reviewed(say, confirmed, answer):
    say(REFUND, answer)
    send = await chat(agent(FunctionTool(refund, require_confirmation=True)))
    calls = [call for event in await send(ASKED) for call in event.get_function_calls()]
    asked = next(call for call in calls if call.name == "adk_request_confirmation")
    decision = types.FunctionResponse(id=asked.id, name=asked.name, response={"confirmed": confirmed})
    await send(types.Part(function_response=decision))


def approved(say):
    return _reviewed(say, True, ANSWER)


def denied(say):
    return _reviewed(say, False, "I cannot refund it.")


async def handoff(say):
    say(Reply(calls=[("transfer_to_agent", {"agent_name": "billing"})]), REFUND, ANSWER)
    await (await chat(agent(name="front", sub_agents=[agent(refund)])))(ASKED)


async def in_sequence(say):
    say("It is a refund.", REFUND, ANSWER)
    await (await chat(SequentialAgent(name="desk", sub_agents=[agent(name="front"), agent(refund)])))(ASKED)


async def agent_as_tool(say):
    say(Reply(calls=[("billing", {"request": "Pay back 20"})]), REFUND, "Paid.", ANSWER)
    await (await chat(agent(AgentTool(agent(refund)), name="front")))(ASKED)


async def picture(say):
    say("Hello!", "A tulip.")
    send = await chat(agent())
    await send(types.Part(text="Hello"))
    await send(types.Part.from_bytes(data=b"ABC" * 1000, mime_type="image/png"))


async def cancelled(say):
    say(Reply("Let me see.", calls=[("slow_lookup", {"order": 7})]))
    await given_up((await chat(agent(slow_lookup)))(ASKED))


async def model_fails(say):
    say(LOOK_UP, Reply("no such model", status=400))
    with suppress(Exception):
        await (await chat(agent(get_order)))(ASKED)


tell("google-adk", [approved, denied, handoff, in_sequence, agent_as_tool, picture, cancelled, model_fails])
