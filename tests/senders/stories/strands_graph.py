import shop
import tracing  # noqa: F401
from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder


def member(name, system_prompt, tools=()):
    return Agent(
        OpenAIModel(model_id="gpt-4o-mini"),
        name=name,
        system_prompt=system_prompt,
        tools=[*map(tool, tools)],
        trace_attributes={"session.id": "chat-7", "user.id": "ada"},
        callback_handler=None,
    )


builder = GraphBuilder()
builder.add_node(member("mechanic", "You mend bikes.", [shop.find_ticket, shop.send_text]), "mechanic")
builder.add_node(member("clerk", "You write the reply."), "clerk")
builder.add_edge("mechanic", "clerk")
builder.set_max_node_executions(4)
print(builder.build()(shop.QUESTION).results["clerk"].result)
