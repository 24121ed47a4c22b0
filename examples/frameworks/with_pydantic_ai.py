import sys

import tracing  # noqa: F401
import travel_tools
from pydantic_ai import Agent, ModelRetry

Agent.instrument_all()

agent = Agent("openai-chat:gpt-4o-mini", name="travel", tools=[travel_tools.get_weather])


@agent.tool_plain
def convert(amount: float, src: str, dst: str) -> str:
    """Convert an amount between currencies."""
    try:
        return travel_tools.convert(amount, src, dst)
    except RuntimeError as error:
        raise ModelRetry(str(error)) from error


print(agent.run_sync(sys.argv[1], conversation_id="chat-7", metadata={"user_id": "ada"}).output)
