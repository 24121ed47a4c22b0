import asyncio

import shop
import tracing
from livekit.agents import Agent, AgentSession, function_tool
from livekit.agents.telemetry import set_tracer_provider
from livekit.plugins import openai

set_tracer_provider(tracing.provider, metadata={"session.id": "chat-7", "user.id": "ada"})


class Mechanic(Agent):
    async def on_enter(self):
        await self.session.generate_reply()

    @function_tool
    async def find_ticket(self, ticket: int) -> str:
        """Look a repair up."""
        return shop.find_ticket(ticket)


class Clerk(Agent):
    @function_tool
    async def to_mechanic(self):
        """Hand the customer to the mechanic."""
        return Mechanic(instructions="You mend bikes.", chat_ctx=self.chat_ctx)


async def main():
    model = openai.LLM(model="gpt-4o-mini")
    async with AgentSession(llm=model, vad=None, turn_handling={"turn_detection": "manual"}) as session:
        await session.start(Clerk(instructions="You work in a bicycle shop."))
        await session.run(user_input=shop.HOURS_QUESTION)
        result = await session.run(user_input=shop.QUESTION)
        print(result.events[-1].item.text_content)


asyncio.run(main())
