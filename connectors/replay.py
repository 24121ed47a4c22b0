"""Answers an agent's tool calls from a case's recordings, so that no real tool runs.

It imports only the standard library, because an agent's own interpreter loads it too.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from enum import Enum
from itertools import chain
from pathlib import PurePath
from typing import Any
from uuid import UUID

# `{"wrapped": name}`, or a call: its `name` and `arguments`, and its recording's `place` or its `refusal`.
Event = dict[str, Any]
# Gives a recording for a call that the case has none for, from its name, arguments and their defaults.
Lend = Callable[[str, Any, "dict[str, Any]"], "Mapping[str, Any] | None"]

MAX_BORROWED = 50  # In one conversation. A model that never stops calling a stub would never stop.
_REDACTED = re.compile(r"\[(?:credential|api_key|redacted):[0-9a-f]{12}\]")


class NoRecording(Exception):
    """The case has no answer for a call. The run has diverged, whatever the agent does next."""


class RecordedFailure(Exception):
    """The call failed when it was recorded, so it fails again."""


class RecordedTools:
    """One conversation's recordings. Each answers one call, with its name and arguments, in order."""

    def __init__(
        self,
        recordings: Iterable[Mapping[str, Any]],
        report: Callable[[Event], None] | None = None,
        lend: Lend | None = None,
    ) -> None:
        """`report` gets each event at once, for a process that may be ended in the middle of a turn."""
        self._recordings = list(recordings)
        self._unused = dict(enumerate(self._recordings))
        self._lock = threading.Lock()
        self._events: list[Event] = []
        self._report = report or self._events.append
        self._lend, self._own = lend, len(self._recordings)
        self._turn_start = 0
        self._has_diverged = False

    def call(self, name: str, arguments: Any = None) -> Any:
        """The recorded result. Raises RecordedFailure or NoRecording."""
        return self._answer(name, arguments, {})

    def wrap(self, tool: Any, name: str | None = None) -> Any:
        """A function or a LangChain tool that looks like `tool`, and never calls it."""
        if hasattr(tool, "tool_call_schema"):
            return self._langchain_tool(tool, name or tool.name)
        if not callable(tool):
            raise TypeError(f"wrap takes a function or a LangChain tool, not a {type(tool).__name__}")
        self._report({"wrapped": name or tool.__name__})
        signature = inspect.signature(tool)
        parameters = signature.parameters.values()
        defaults = _as_data({one.name: one.default for one in parameters if one.default is not one.empty})
        rest = next((one.name for one in parameters if one.kind is one.VAR_KEYWORD), "")

        def replayed(*positional: Any, **named: Any) -> Any:
            given = dict(signature.bind(*positional, **named).arguments)
            given.update(given.pop(rest, {}))
            return self._answer(name or tool.__name__, _as_data(given), defaults)

        async def awaited(*positional: Any, **named: Any) -> Any:
            return replayed(*positional, **named)

        return functools.wraps(tool)(awaited if inspect.iscoroutinefunction(tool) else replayed)

    def _langchain_tool(self, tool: Any, name: str) -> Any:
        self._report({"wrapped": name})
        defaults = {key: one["default"] for key, one in tool.args.items() if "default" in one}

        def replayed(*positional: Any, **named: Any) -> Any:
            given = {**dict(zip(tool.args, positional)), **named}  # noqa: B905 (Python 3.9 has no `strict`)
            return self._answer(name, _as_data(given), defaults)

        return importlib.import_module("langchain_core.tools").StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.tool_call_schema,  # Without the arguments that the framework injects.
            return_direct=tool.return_direct,
            func=replayed,
        )

    def _answer(self, name: str, arguments: Any, defaults: dict[str, Any]) -> Any:
        asked = {"name": name, "arguments": _parsed(arguments)}
        with self._lock:
            found = matching(self._unused, name, asked["arguments"], defaults)
            place = None if self._has_diverged else next(found, None)
            if place is None and not self._has_diverged and borrow(self, name, asked["arguments"], defaults):
                place = len(self._recordings) - 1
            if place is None:
                self._has_diverged, refusal = True, f"the case has no recording of this call of {name}"
                self._report(asked | {"refusal": refusal})
                raise NoRecording(refusal)
            recording = self._unused.pop(place, self._recordings[place])
            self._report(asked | {"place": place})
        if recording.get("error") is not None:
            raise RecordedFailure(recording["error"])
        return json.loads(json.dumps(recording.get("result")))  # A copy, which the agent may change.


def matching(
    recordings: Mapping[int, Mapping[str, Any]], name: str, arguments: Any, defaults: dict[str, Any]
) -> Iterator[int]:
    """The places of those that answer the call. One that takes any arguments comes last."""

    def whole(given: Any) -> Any:
        return _comparable({**defaults, **given} if isinstance(given, dict) else given)

    named = [(at, one.get("arguments")) for at, one in recordings.items() if one["name"] == name]
    wanted = whole(arguments)
    stating = [(at, whole(_parsed(stated))) for at, stated in named if stated is not None]
    exact = (at for at, stated in stating if stated == wanted)
    redacted = (at for at, stated in stating if stated != wanted and _fits(stated, wanted))
    return chain(exact, redacted, (at for at, stated in named if stated is None))


def answer_call(tools: RecordedTools, name: str, arguments: Any, defaults: dict[str, Any]) -> Any:
    """As `call`, for a tool whose arguments have these defaults."""
    return tools._answer(name, arguments, defaults)


def borrow(tools: RecordedTools, name: str, arguments: Any, defaults: dict[str, Any]) -> Any:
    """Adds a lent recording after the others, and returns it. None if there is none."""
    if not tools._lend or len(tools._recordings) - tools._own >= MAX_BORROWED:
        return None
    if lent := tools._lend(name, arguments, defaults):
        tools._recordings.append(lent)
    return lent


def end_turn(tools: RecordedTools) -> tuple[list[Event], list[Event]]:
    """The events of the earlier turns, and those of this one."""
    with tools._lock:
        start, tools._turn_start = tools._turn_start, len(tools._events)
        return tools._events[:start], tools._events[start:]


def add_event(tools: RecordedTools, event: Event) -> None:
    """Note what another process did with its copy of the recordings."""
    tools._events.append(event)


def all_recordings(tools: RecordedTools) -> list[Mapping[str, Any]]:
    return tools._recordings


def _parsed(arguments: Any) -> Any:
    """Models send their arguments as JSON text, and nothing for a tool that takes none."""
    if not isinstance(arguments, str):
        return {} if arguments is None else json.loads(json.dumps(arguments, default=str))
    try:
        return json.loads(arguments or "{}")
    except ValueError:
        return arguments


def _as_data(given: dict[str, Any]) -> dict[str, Any]:
    """Without what a framework passes of its own, such as a run's context: no model can have sent that."""

    def plain(value: Any) -> Any:
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json", exclude_unset=True)
        if isinstance(value, (date, time)):
            return value.isoformat()
        if isinstance(value, Enum):
            return value.value
        if isinstance(value, (Decimal, PurePath, UUID)):
            return float(value) if isinstance(value, Decimal) else str(value)
        raise TypeError

    data = {}
    for key, value in given.items():
        with suppress(TypeError, ValueError):
            data[key] = json.loads(json.dumps(value, default=plain))
    return data


def _fits(stated: Any, given: Any) -> bool:
    """Where a credential was redacted as the call was recorded, any value may stand."""
    if isinstance(stated, dict) and isinstance(given, dict):
        return stated.keys() == given.keys() and all(_fits(stated[key], given[key]) for key in stated)
    if isinstance(stated, list) and isinstance(given, list):
        return len(stated) == len(given) and all(map(_fits, stated, given))
    if isinstance(stated, str) and _REDACTED.search(stated):
        return bool(re.fullmatch(".+".join(map(re.escape, _REDACTED.split(stated))), str(given), re.DOTALL))
    return bool(stated == given)


def _comparable(value: Any) -> Any:
    """7 equals 7.0, but true does not equal 1."""
    if isinstance(value, dict):
        return {key: _comparable(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_comparable(item) for item in value]
    return ("bool", value) if isinstance(value, bool) else value
