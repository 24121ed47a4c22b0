"""Joins that lead to other joins."""

from collections.abc import Mapping
from typing import Any

from ..runtime.routing import ready_joins, turns_taken

QUEUED = "oaf.queued"


def queue_for(join: str) -> str:
    return f"{join}.queue"


def add_joins(graph: Any, earlier_joins: Mapping[str, list[str]]) -> None:
    """Branches queue at a join. When all else is idle, it starts, unless a queued join may lead to it."""

    def release(state):  # type: ignore[no-untyped-def]  # LangGraph takes an annotation for the state's schema.
        queued = [join for join, count in state[QUEUED].items() if count > turns_taken(state, join)]
        ready = ready_joins(queued, earlier_joins)
        return ready + (["oaf.join"] if len(ready) < len(queued) else [])

    graph.add_node("oaf.join", lambda state: None, defer=True)
    graph.add_conditional_edges("oaf.join", release, [*earlier_joins, "oaf.join"])
    for join in earlier_joins:
        graph.add_node(
            queue_for(join), lambda state, join=join: {QUEUED: {join: turns_taken(state, join) + 1}}
        )
        graph.add_edge(queue_for(join), "oaf.join")
