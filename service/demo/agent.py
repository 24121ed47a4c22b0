"""A rule-based support agent. It reads a prompt on stdin, and prints its answer and steps as JSON.

As with many agents in production, its spans say what ran and for how long, and hold no content.
Version 2 saves a call by judging refunds by itself, and gets the policy wrong.
"""

import json
import os
import re
import sys
from collections.abc import Callable
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.propagate import extract
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import Tracer

from . import shop


class SupportAgent:
    def __init__(self, version: str, tracer: Tracer) -> None:
        self._version, self._tracer = version, tracer
        self.steps: list[dict[str, Any]] = []

    def answer(self, prompt: str) -> str:
        if not (number := re.search(r"\d{3,9}", prompt)):
            return "Which order is this about? Please give me its number."
        try:
            order = self._use(shop.look_up_order, number=int(number[0]))
        except LookupError:
            return f"I cannot find order {number[0]}. Could you check the number?"
        if re.search(r"refund|money back|return", prompt, re.IGNORECASE):
            return self._refund(order)
        place = self._use(shop.track_parcel, parcel=order["parcel"])["last_seen"]
        return f"Your {order['item']} was {order['state']}, and last seen at {place}."

    def _refund(self, order: dict[str, Any]) -> str:
        if self._version == "v2" and order["state"] == "delivered":
            policy: dict[str, Any] = {"allowed": True}
        else:
            policy = self._use(shop.check_refund_policy, number=order["number"])
        if not policy["allowed"]:
            return f"I am sorry, I cannot refund your {order['item']}: {policy['reason']}."
        amount = self._use(shop.issue_refund, number=order["number"])["refunded"]
        return f"I have refunded ${amount:.2f} for your {order['item']}."

    def _use(self, tool: Callable[..., dict[str, Any]], **arguments: Any) -> dict[str, Any]:
        call = {"tool_name": tool.__name__, "tool_call_id": f"call_{len(self.steps) // 2 + 1}"}
        self.steps.append({"type": "action", **call, "arguments": arguments})
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": call["tool_name"],
            "gen_ai.tool.call.id": call["tool_call_id"],
        }
        with self._tracer.start_as_current_span(f"execute_tool {tool.__name__}", attributes=attributes):
            try:
                result = tool(**arguments)
            except LookupError as error:
                self.steps.append({"type": "tool_result", **call, "failed": True, "error": str(error)})
                raise
        self.steps.append({"type": "tool_result", **call, "result": result})
        return result


def main(version: str) -> None:
    provider = TracerProvider(ALWAYS_ON, Resource({"service.name": "shop", "service.version": version}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer = provider.get_tracer("shop.support")
    agent = SupportAgent(version, tracer)
    caller = extract({"traceparent": os.environ.get("TRACEPARENT", "")})
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "support"}
    with tracer.start_as_current_span("invoke_agent support", caller, attributes=attributes):
        output = agent.answer(sys.stdin.read())
    provider.shutdown()
    print(json.dumps({"output": output, "trajectory": agent.steps}))


if __name__ == "__main__":
    main(sys.argv[1])
