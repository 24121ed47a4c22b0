import asyncio
import os
import sys

import tracing
from google.adk.agents import Agent
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.runners import InMemoryRunner
from travel_tools import convert, get_weather

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "SPAN_ONLY"

agent = Agent(
    name="travel",
    model=AnthropicLlm(model="claude-sonnet-4-5"),
    tools=[get_weather, convert],
    on_tool_error_callback=lambda tool, args, tool_context, error: {"error": str(error)},
)
runner = InMemoryRunner(agent)
with tracing.provider.get_tracer("travel").start_as_current_span("turn", attributes={"user.id": "ada"}):
    events = asyncio.run(runner.run_debug(sys.argv[1], session_id="chat-7", user_id="ada", quiet=True))
print(events[-1].content.parts[0].text)
