"""Conditions, loops and joins."""

import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

from .reporting import warn

# Where routes find how often each agent has run. No state variable can have a dot in its name.
TURNS = "oaf.turns"
MAX_PARALLEL = 32

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def compare(left: Any, how: str, right: Any) -> bool:
    """False if a side is unset, or the two have no order. Space around a model's words does not count."""
    if left is None or right is None:
        return False
    try:
        return COMPARISONS[how](*(side.strip() if isinstance(side, str) else side for side in (left, right)))
    except TypeError:
        return False


def is_true(value: Any) -> bool:
    return value is True


def turns_taken(state: Mapping[str, Any], agent: str) -> int:
    return int(state.get(TURNS, {}).get(agent, 0))


def with_turns_left(state: Mapping[str, Any], targets: list[str], limit: int) -> list[str]:
    """For a loop with no conditional exit, which ends when it has run `limit` times."""
    return [target for target in targets if turns_taken(state, target) < limit]


def no_route(agent: str) -> list[str]:
    warn(f"no condition after {agent} is true and it has no plain edge, so this branch ends")
    return []


def ready_joins(waiting: Collection[str], earlier_joins: Mapping[str, list[str]]) -> list[str]:
    """Which of the waiting joins start when all else is idle: those that no other waiting join leads to."""
    queued = [join for join in earlier_joins if join in waiting]
    return [join for join in queued if set(queued).isdisjoint(earlier_joins[join])] or queued[:1]
