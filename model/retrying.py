"""Retries that keep nothing alive.

A tenacity policy that has run refers to itself, and so does a function that it wraps. Bulk work seldom looks
for such cycles, so they would keep every request's body in memory.
"""

from collections.abc import Callable
from typing import TypeVar

from tenacity import Retrying

Value = TypeVar("Value")


def retried(policy: Retrying, work: Callable[[], Value]) -> Value:
    own = policy.copy()
    try:
        return own(work)
    finally:
        own.iter_state.reset()
