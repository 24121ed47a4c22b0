"""Calls an agent's function in the agent's own interpreter, for one conversation.

It runs where spanjudge is not installed, on Python 3.9 or later, so it imports only the standard library.
Each line of its input is a call. Each line of its output is `{"text"}`, `{"step"}`, `{"replay"}` or its end.
A line `{"borrow"}` is answered at once, with a recording or null.
"""

from __future__ import annotations

import asyncio
import dataclasses
import importlib
import inspect
import json
import os
import runpy
import sys
import threading
import traceback
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from enum import Enum
from operator import attrgetter
from pathlib import Path
from types import SimpleNamespace
from typing import Any

OBJECT = "__spanjudge_object__"
_MAX_DEPTH = 40
# The fields of a result or an agent lead to clients and keys, so only their named attributes are sent.
_NO_DATA = ("new_messages", "raw_responses", "metrics", "raw_item", "handoffs")


def caller_with_context(function: Callable[..., Any]) -> Callable[[str, Any], Any] | None:
    """The context goes to a parameter of that name, or to a second one that has no default.

    Raises TypeError if the function takes neither form.
    """
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions have none.
        return None

    def accepts(*arguments: Any, **keywords: Any) -> bool:
        try:
            signature.bind(*arguments, **keywords)
        except TypeError:
            return False
        return True

    if "context" in signature.parameters and accepts("prompt", context=None):
        return lambda prompt, context: function(prompt, context=context)
    if accepts("prompt"):
        return None
    if accepts("prompt", "context"):
        return function
    raise TypeError(f"must take (prompt) or (prompt, context), but takes {signature}")


def _portable(value: Any, attributes: list[str], depth: int = 0) -> Any:
    """A value as JSON data. An object travels as its fields, and those `attributes` that it has."""
    if isinstance(value, Enum):
        value = value.value
    if value is None or isinstance(value, (str, bool, int, float)):
        return value
    if depth > _MAX_DEPTH:
        raise ValueError("the agent's result is nested too deeply, or holds itself")
    if isinstance(value, Mapping):
        return {str(key): _portable(item, attributes, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_portable(item, attributes, depth + 1) for item in value]
    found = {}
    for name in attributes:
        with suppress(AttributeError):
            item = getattr(value, name)
            is_method = inspect.ismethod(item)
            if not is_method or name in ("new_messages", "usage"):
                found[name] = _portable(item() if is_method else item, attributes, depth + 1)
    if any(hasattr(value, name) for name in _NO_DATA):
        return {OBJECT: found, "fields": {}, "text": str(value) if "metrics" in found else ""}
    if hasattr(value, "model_dump"):
        fields = value.model_dump()
    elif dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif not found:
        return value.isoformat() if hasattr(value, "isoformat") else str(value)
    else:
        fields = {}
    data = _portable(fields, [], depth + 1)
    return {OBJECT: found, "fields": data, "text": ""} if found else data


@contextmanager
def _in_trace(traceparent: str | None) -> Iterator[None]:
    """The agent's spans continue the run's trace, and have been sent when the call ends."""
    try:
        from opentelemetry import context, trace
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator
    except ImportError:
        yield
        return
    token = context.attach(TraceContextTextMapPropagator().extract({"traceparent": traceparent or ""}))
    try:
        yield
    finally:
        context.detach(token)
        getattr(trace.get_tracer_provider(), "force_flush", lambda milliseconds: None)(5000)


class _Agent:
    def __init__(
        self, reference: str, send: Callable[[dict[str, Any]], None], read: Callable[[], bytes]
    ) -> None:
        module, _, name = reference.rpartition(":")
        self._function = attrgetter(name)(importlib.import_module(module))
        self.with_context = caller_with_context(self._function)
        self._send, self._read = send, read
        self._loop = asyncio.new_event_loop()  # One for all turns, since async clients are tied to it.
        self._replay = runpy.run_path(str(Path(__file__).parents[1] / "replay.py"))
        self._tools: Any = None

    def call(self, request: dict[str, Any]) -> dict[str, Any]:
        if request["recordings"] is not None and not self._tools:
            self._tools = self._replay["RecordedTools"](
                request["recordings"], lambda event: self._send({"replay": event}), self._borrow
            )
        try:
            if not self.with_context and request["needs_context"]:
                raise TypeError(f"to be given {request['needs_context']}, it must take (prompt, context)")
            with _in_trace(request["context"]["traceparent"]):
                return {"returned": _portable(self._invoke(request), request["attributes"])}
        except Exception as error:
            return _failure(error)

    def _borrow(self, *call: Any) -> Any:
        self._send({"borrow": call})
        return json.loads(self._read() or "null")

    def _invoke(self, request: dict[str, Any]) -> Any:
        prompt = request["prompt"]
        if self.with_context:
            returned = self.with_context(prompt, self._context(request["context"]))
        else:
            returned = self._function(prompt)
        if isinstance(returned, Iterator):
            return self._last_other(map(self._unless_text, returned))
        if inspect.isawaitable(returned) or isinstance(returned, AsyncIterator):
            return self._loop.run_until_complete(self._resolved(returned))
        return returned

    async def _resolved(self, returned: Any) -> Any:
        if inspect.isawaitable(returned):
            return await returned
        return self._last_other([self._unless_text(item) async for item in returned])

    def _unless_text(self, item: Any) -> Any:
        return self._send({"text": item}) if isinstance(item, str) else item

    @staticmethod
    def _last_other(items: Any) -> Any:
        return [None, *(item for item in items if item is not None)][-1]

    def _context(self, fields: dict[str, Any]) -> SimpleNamespace:
        context = SimpleNamespace(**fields, recorded_tools=self._tools)
        context.items = [SimpleNamespace(**item) for item in context.items]
        context.previous = context.previous and SimpleNamespace(**context.previous)
        context.workspace = context.workspace and Path(context.workspace)
        context.on_text = lambda text: self._send({"text": str(text)})
        context.on_step = lambda step: self._send({"step": _portable(step, [])})
        return context


def _failure(error: BaseException) -> dict[str, Any]:
    cause = f"{type(error).__name__}: {error}" if str(error) else type(error).__name__
    return {"error": cause, "traceback": traceback.format_exc()[-4000:]}


def main(reference: str) -> None:
    # The agent's prints go to stderr, and it reads nothing, so that it cannot disturb the lines.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    lock = threading.Lock()

    def send(message: dict[str, Any]) -> None:
        with lock:
            replies.write(json.dumps(message).encode() + b"\n")
            replies.flush()

    sys.path.insert(0, str(Path.cwd()))
    try:
        agent = _Agent(reference, send, requests.readline)
    except Exception as error:
        failure = _failure(error)
        send(failure | {"error": f"cannot load {reference} in {sys.executable}: {failure['error']}"})
        return
    send({"takes_context": bool(agent.with_context)})
    for line in requests:
        send(agent.call(json.loads(line)))


if __name__ == "__main__":
    main(sys.argv.pop())
