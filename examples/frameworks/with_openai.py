import json
import os
import sys

import tracing
from openai import OpenAI
from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
from opentelemetry.instrumentation.openai_v2 import OpenAIInstrumentor
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from travel_tools import convert, get_weather

os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "true"
logs = LoggerProvider()
logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
OpenAIInstrumentor().instrument(logger_provider=logs)

TOOLS = {"get_weather": get_weather, "convert": convert}
PARAMETERS = {
    "get_weather": {"city": "string"},
    "convert": {"amount": "number", "src": "string", "dst": "string"},
}


def schema(name):
    properties = {key: {"type": kind} for key, kind in PARAMETERS[name].items()}
    return {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": properties}},
    }


def use_tool(call):
    try:
        return TOOLS[call.function.name](**json.loads(call.function.arguments))
    except RuntimeError as error:
        return f"Error: {error}"


client, messages = OpenAI(), [{"role": "user", "content": sys.argv[1]}]
ids = {"session.id": "chat-7", "user.id": "ada"}
with tracing.provider.get_tracer("travel").start_as_current_span("turn", attributes=ids):
    for _ in range(10):
        reply = client.chat.completions.create(
            model="gpt-4o-mini", messages=messages, tools=[*map(schema, TOOLS)]
        )
        message = reply.choices[0].message
        if not message.tool_calls:
            break
        messages.append(message.model_dump(exclude_none=True))
        messages += [
            {"role": "tool", "tool_call_id": call.id, "content": use_tool(call)}
            for call in message.tool_calls
        ]
print(message.content)
