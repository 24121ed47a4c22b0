"""The collector's load: traces of 10 GenAI spans, about 1.65 KB a span, in batches of 500."""

import http.client
import json
import random
import time
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

SPANS_PER_TRACE, TRACES_PER_BATCH, CONNECTIONS = 10, 50, 4
_MOST_ATTEMPTS = 20
_TOOLS = ("find_order", "search_docs", "check_stock", "send_mail", "query_metrics", "open_ticket")


def _prose(size: int) -> str:
    """20,000 made-up words, as frequent as Zipf's law says. Texts are cut from it."""
    chance = random.Random(0)
    lengths = [2, 3, 3, 4, 2, 4, 5, 3] * 8 + [chance.randint(4, 10) for _ in range(20_000)]
    words = ["".join(chance.choices("aeioubcdfghklmnprstvw", k=length)) for length in lengths]
    weights = list(accumulate(1 / rank for rank in range(2, len(words) + 2)))
    return " ".join(chance.choices(words, cum_weights=weights, k=size))


@dataclass
class Load:
    bodies: list[bytes] = field(default_factory=list)
    spans: int = 0
    input_tokens: int = 0

    @property
    def traces(self) -> int:
        return self.spans // SPANS_PER_TRACE


class LoadMaker:
    """No two loads of one maker share an id."""

    def __init__(self, seed: int = 1) -> None:
        self._chance, self._prose = random.Random(seed), _prose(1_000_000)

    def load(self, spans: int) -> Load:
        load, traces = Load(), spans // SPANS_PER_TRACE
        began = time.time_ns() - 660 * 10**9
        for first in range(0, traces, TRACES_PER_BATCH):
            request = ExportTraceServiceRequest()
            group = request.resource_spans.add()
            _set(
                group.resource.attributes,
                {"service.name": "shop", "deployment.environment.name": "benchmark"},
            )
            batch = group.scope_spans.add(scope={"name": "benchmark"}).spans
            for number in range(first, min(traces, first + TRACES_PER_BATCH)):
                load.input_tokens += self._add_trace(batch, began + number * 600 * 10**9 // traces)
            load.bodies.append(request.SerializeToString())
            load.spans += len(batch)
        return load

    def history(self, calls: int, calls_a_request: int) -> Load:
        """One agent's trace, in which each model call's span repeats the conversation so far."""
        load, chance, clock = Load(), self._chance, time.time_ns() - 660 * 10**9
        trace_id, said = chance.randbytes(16), [_message("user", self.text(200))]
        for first in range(0, calls, calls_a_request):
            request = ExportTraceServiceRequest()
            batch = request.resource_spans.add().scope_spans.add().spans
            for number in range(first, min(calls, first + calls_a_request)):
                call = {"type": "tool_call", "id": f"call_{number}", "name": chance.choice(_TOOLS)}
                reply = _message("assistant", self.text(450), finish_reason="tool_call")
                reply["parts"].append({**call, "arguments": {"query": self.text(60)}})
                span = batch.add(trace_id=trace_id, span_id=chance.randbytes(8), name="chat gpt-4o", kind=3)
                span.start_time_unix_nano, span.end_time_unix_nano = clock, (clock := clock + 10**9)
                load.input_tokens += (read := 600 * (number + 1))
                chat = {"operation.name": "chat", "request.model": "gpt-4o", "usage.input_tokens": read}
                chat |= {"usage.output_tokens": 130, "input.messages": json.dumps(said)}
                chat["output.messages"] = json.dumps([reply])
                _set(span.attributes, {f"gen_ai.{key}": value for key, value in chat.items()})
                result = {"type": "tool_call_response", "id": call["id"], "response": self.text(1650)}
                said += [reply, {"role": "tool", "parts": [result]}]
            load.bodies.append(request.SerializeToString())
            load.spans += len(batch)
        return load

    def text(self, size: int) -> str:
        start = self._chance.randrange(len(self._prose) - size)
        return self._prose[start : start + size]

    def _add_trace(self, batch: Any, began: int) -> int:
        """Five model calls with tool calls between them, then the agent's span. Gives its input tokens."""
        chance, clock, tokens = self._chance, began, 0
        trace_id, root_id, question = chance.randbytes(16), chance.randbytes(8), self.text(160)
        shared = {"gen_ai.conversation.id": chance.randbytes(6).hex()}

        def add(operation: str, subject: str, milliseconds: int, attributes: dict[str, Any]) -> Any:
            nonlocal clock
            start, clock = clock, clock + milliseconds * 10**6
            span = batch.add(trace_id=trace_id, span_id=chance.randbytes(8), parent_span_id=root_id, kind=1)
            span.name, span.start_time_unix_nano, span.end_time_unix_nano = (
                f"{operation} {subject}",
                start,
                clock,
            )
            own = {
                f"gen_ai.{key}": value for key, value in {"operation.name": operation, **attributes}.items()
            }
            _set(span.attributes, own | shared)
            return span

        for is_last in (False, False, False, False, True):
            call = {"id": f"call_{chance.randbytes(6).hex()}", "name": chance.choice(_TOOLS)}
            arguments, reason = {"query": self.text(60)}, "stop" if is_last else "tool_call"
            reply = _message("assistant", self.text(450), finish_reason=reason)
            reply["parts"] += [] if is_last else [{"type": "tool_call", **call, "arguments": arguments}]
            asked = [_message("system", self.text(300)), _message("user", f"{question} {self.text(800)}")]
            tokens += (read := chance.randint(300, 4000))
            chat = {
                "provider.name": "openai",
                "request.model": "gpt-4o",
                "request.temperature": 0.2,
                "response.model": "gpt-4o-2024-08-06",
                "response.finish_reasons": [reason],
                "usage.input_tokens": read,
                "usage.output_tokens": chance.randint(30, 600),
                "input.messages": json.dumps(asked),
                "output.messages": json.dumps([reply]),
            }
            add("chat", "gpt-4o", chance.randint(300, 2500), chat).kind = 3
            if not is_last:
                tool = {"tool.name": call["name"], "tool.type": "function", "tool.call.id": call["id"]}
                tool["tool.call.arguments"] = json.dumps(arguments)
                tool["tool.call.result"] = json.dumps({"result": self.text(300)})
                span = add("execute_tool", call["name"], chance.randint(10, 900), tool)
                if chance.random() < 0.05:
                    span.status.code, span.status.message = 2, "no answer in time"
        agent = {"agent.name": "support", "provider.name": "openai"}
        agent["input.messages"] = json.dumps([_message("user", question)])
        agent["output.messages"] = json.dumps([_message("assistant", self.text(240), finish_reason="stop")])
        root = add("invoke_agent", "support", 0, agent)
        root.span_id, root.parent_span_id, root.start_time_unix_nano = root_id, b"", began
        return tokens


def _message(role: str, text: str, **more: str) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": text}], **more}


def _set(pairs: Any, attributes: Mapping[str, Any]) -> None:
    for key, value in attributes.items():
        if isinstance(value, list):
            pairs.add(key=key, value={"array_value": {"values": [{"string_value": item} for item in value]}})
        else:
            kind = {str: "string_value", int: "int_value", float: "double_value"}[type(value)]
            pairs.add(key=key, value={kind: value})


def post_all(url: str, bodies: Iterable[bytes], headers: Mapping[str, str] | None = None) -> None:
    """Over four connections, to loopback only. A busy server is asked again, as an exporter would."""
    target, remaining = urlsplit(url), iter(list(bodies))
    assert target.hostname == "127.0.0.1", "benchmarks load only this machine"
    sent = {"content-type": "application/x-protobuf", **(headers or {})}

    def work(_: int) -> None:
        connection = http.client.HTTPConnection(target.netloc, timeout=300)
        for body in remaining:
            for _ in range(_MOST_ATTEMPTS):
                connection.request("POST", url.partition(target.netloc)[2], body, sent)
                response = connection.getresponse()
                answer = response.read()
                if response.status not in (429, 503):
                    break
                time.sleep(1)
            assert response.status == 200 and b'"errors":true' not in answer, answer[:300]
        connection.close()

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(work, range(CONNECTIONS)))
