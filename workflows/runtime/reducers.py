"""Reducers."""

from typing import Any


def accumulate(current: Any, update: Any) -> Any:
    if current is None or update is None:
        return update if current is None else current
    return {**current, **update} if isinstance(current, dict) else current + update


def replace(current: Any, update: Any) -> Any:
    return update
