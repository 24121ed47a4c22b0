import mlflow
import shop
from anthropic import Anthropic

mlflow.anthropic.autolog()


@mlflow.trace
def front_desk(customer, question):
    mlflow.get_current_active_span().set_attributes({"session.id": "chat-7", "user.id": customer})
    messages = [{"role": "user", "content": question}]
    while True:
        reply = Anthropic().messages.create(
            model="claude-sonnet-4-5", max_tokens=99, system="Be brief.", messages=messages
        )
        if reply.stop_reason != "tool_use":
            return reply.content[0].text
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": shop.TICKET} for call in reply.content
        ]
        messages = [
            *messages,
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": results},
        ]


print(front_desk("ada", shop.QUESTION))
