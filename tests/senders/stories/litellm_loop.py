import time

import litellm
import shop
import tracing
from own_loop import converse

litellm.callbacks = ["otel"]

ids = {"session.id": "chat-7", "user.id": "ada"}
with tracing.provider.get_tracer("shop").start_as_current_span("front_desk", attributes=ids):
    print(
        converse(
            litellm.completion, {"find_ticket": shop.find_ticket, "send_text": shop.send_text}, shop.QUESTION
        )
    )
time.sleep(2)  # LiteLLM makes its spans in another thread.
