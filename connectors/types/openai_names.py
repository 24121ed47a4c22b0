"""Tools' names as OpenAI's APIs take them. Telemetry has others too, such as `orders.get`."""

import re
from typing import Any

from ...model.values import digest
from ..chat import Message
from ..transport.decoding import mapping, mappings

_LONGEST = 64
_REFUSED = re.compile(r"[^A-Za-z0-9_-]")


class ToolNames:
    """Only the request has the changed names. Steps, recordings and checks keep the tools' own."""

    def __init__(self, tools: list[dict[str, Any]], messages: list[Message]) -> None:
        called = [
            mapping(call.get("function")) for one in messages for call in mappings(one.get("tool_calls"))
        ]
        names = [name for function in (*tools, *called) if isinstance(name := function.get("name"), str)]
        self._sent: dict[str, str] = {}
        for name in dict.fromkeys(names):
            sent = _REFUSED.sub("_", name)
            if len(sent) > _LONGEST or (sent != name and sent in (*names, *self._sent.values())):
                sent = f"{sent[: _LONGEST - 9]}_{digest(name)[:8]}"
            self._sent[name] = sent

    def own(self, sent: Any) -> Any:
        return next((name for name, other in self._sent.items() if other == sent), sent)

    def in_function(self, function: dict[str, Any]) -> dict[str, Any]:
        name = function.get("name")
        return function | {"name": self._sent.get(name, name)} if isinstance(name, str) else function

    def in_message(self, message: Message) -> Message:
        calls = [
            call | {"function": self.in_function(call["function"])} if mapping(call.get("function")) else call
            for call in mappings(message.get("tool_calls"))
        ]
        return message | {"tool_calls": calls} if calls else message
