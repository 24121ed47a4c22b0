"""An agent with no framework, for the libraries that trace one."""

import json
import os

MODEL = os.environ.get("SHOP_MODEL", "gpt-4o-mini")
PARAMETERS = {"find_ticket": {"ticket": {"type": "integer"}}, "send_text": {"text": {"type": "string"}}}
SCHEMAS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": fields}}}
    for name, fields in PARAMETERS.items()
]


def converse(complete, tools, question, context=""):
    messages = [
        {"role": "system", "content": f"You work in a bicycle shop. {context}".strip()},
        {"role": "user", "content": question},
    ]
    for _ in range(10):
        message = complete(model=MODEL, messages=list(messages), tools=SCHEMAS).choices[0].message
        if not message.tool_calls:
            break
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            try:
                result = tools[call.function.name](**json.loads(call.function.arguments))
            except RuntimeError as error:
                result = f"Error: {error}"
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    return message.content
