"""Answers an agent's tool calls from a case's recordings, so that no real tool runs.

It imports only the standard library, because an agent's own interpreter loads it too.
"""

from __future__ import annotations

import functools
import inspect
import json
import re
import threading
from collections.abc import Callable, Iterable, Mapping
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

_REDACTED = re.compile(r"\[(?:credential|api_key|redacted):[0-9a-f]{12}\]")


class NoRecording(Exception):
    """The case has no answer for a call. The run has diverged, whatever the agent does next."""


class RecordedFailure(Exception):
    """The call failed when it was recorded, so it fails again."""


class RecordedTools:
    """One conversation's recordings. Each answers one call, with its name and arguments, in order."""

    def __init__(
        self, recordings: Iterable[Mapping[str, Any]], report: Callable[[Event], None] | None = None
    ) -> None:
        """`report` gets each event at once, for a process that may be ended in the middle of a turn."""
        self._recordings = list(recordings)
        self._unused = dict(enumerate(self._recordings))
        self._lock = threading.Lock()
        self._events: list[Event] = []
        self._report = report or self._events.append
        self._turn_start = 0
        self._has_diverged = False

    def call(self, name: str, arguments: Any = None) -> Any:
        """The recorded result. Raises RecordedFailure or NoRecording."""
        return self._answer(name, arguments, {})

    def wrap(self, tool: Callable[..., Any], name: str | None = None) -> Callable[..., Any]:
        """A function with the name, parameters and docstring of `tool`, which never calls it."""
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

    def _answer(self, name: str, arguments: Any, defaults: dict[str, Any]) -> Any:
        asked = {"name": name, "arguments": _parsed(arguments)}
        with self._lock:
            place = None if self._has_diverged else self._find(name, asked["arguments"], defaults)
            if place is None:
                self._has_diverged, refusal = True, f"the case has no recording of this call of {name}"
                self._report(asked | {"refusal": refusal})
                raise NoRecording(refusal)
            recording = self._unused.pop(place)
            self._report(asked | {"place": place})
        if recording.get("error") is not None:
            raise RecordedFailure(recording["error"])
        return json.loads(json.dumps(recording.get("result")))  # A copy, which the agent may change.

    def _find(self, name: str, arguments: Any, defaults: dict[str, Any]) -> int | None:
        """A recording that states its arguments goes before one that takes any."""

        def whole(given: Any) -> Any:
            return _comparable({**defaults, **given} if isinstance(given, dict) else given)

        named = [(at, one.get("arguments")) for at, one in self._unused.items() if one["name"] == name]
        wanted = whole(arguments)
        stating = [(at, whole(_parsed(stated))) for at, stated in named if stated is not None]
        exact = (at for at, stated in stating if stated == wanted)
        redacted = (at for at, stated in stating if _fits(stated, wanted))
        return next(chain(exact, redacted, (at for at, stated in named if stated is None)), None)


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
