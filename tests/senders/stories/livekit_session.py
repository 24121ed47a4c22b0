import asyncio

import shop
import tracing
from livekit.agents import Agent, AgentSession, ToolError, function_tool
from livekit.agents.telemetry import set_tracer_provider
from livekit.plugins import openai

set_tracer_provider(tracing.provider, metadata={"session.id": "chat-7", "user.id": "ada"})


class Clerk(Agent):
    @function_tool
    async def find_ticket(self, ticket: int) -> str:
        """Look a repair up."""
        return shop.find_ticket(ticket)

    @function_tool
    async def send_text(self, text: str) -> str:
        """Send the customer a text message."""
        raise ToolError(shop.NO_TEXTS)


async def main():
    model = openai.LLM(model="gpt-4o-mini")
    async with AgentSession(llm=model, vad=None, turn_handling={"turn_detection": "manual"}) as session:
        await session.start(Clerk(instructions="You work in a bicycle shop."))
        result = await session.run(user_input=shop.QUESTION)
        print(result.events[-1].item.text_content)


asyncio.run(main())
