"""AutoGen, whose model client is instrumented by OpenInference."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient
from openinference.instrumentation.openai import OpenAIInstrumentor
from telling import ANSWER, QUESTION, REFUND, Reply, provider, refund, tell

OpenAIInstrumentor().instrument()
DONE = TextMentionTermination(ANSWER)


def agent(*tools, name="billing", **options):
    model = OpenAIChatCompletionClient(model="gpt-4o-mini")
    options |= {"system_message": f"You do {name}.", "max_tool_iterations": 5}
    return AssistantAgent(name, model, tools=list(tools), **options)


async def _served(team):
    with provider.get_tracer("shop").start_as_current_span("POST /ask"):
        await team.run(task=QUESTION)


async def handoff(say):
    say(Reply(calls=[("transfer_to_billing", {})]), REFUND, ANSWER)
    await _served(
        Swarm([agent(name="front", handoffs=["billing"]), agent(refund)], termination_condition=DONE)
    )


async def in_sequence(say):
    say("It is a refund.", REFUND, ANSWER)
    await _served(RoundRobinGroupChat([agent(name="front"), agent(refund)], termination_condition=DONE))


tell("autogen", [handoff, in_sequence])
