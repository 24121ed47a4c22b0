import shop
from langfuse import observe, propagate_attributes
from langfuse.openai import OpenAI


@observe()
def reply(customer, question):
    messages = [{"role": "user", "content": question}]
    for chunk in OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages, stream=True):
        if chunk.choices and chunk.choices[0].delta.content:
            yield chunk.choices[0].delta.content


with propagate_attributes(session_id="chat-7", user_id="ada", tags=["web"], trace_name="front_desk"):
    print("".join(reply("ada", shop.QUESTION)))
