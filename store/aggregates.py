"""What `Store.aggregate` is asked, and what it answers."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .conditions import Condition
from .fields import Field

PERCENTILES = {"p50": 50, "p95": 95}


@dataclass(frozen=True, slots=True)
class Periods:
    """Groups runs by their `time`. One period begins at `start_ms`, and a group's key is its own start."""

    start_ms: int
    length_ms: int


@dataclass(frozen=True, slots=True)
class Count:
    """How many of a group's runs match: those that passed a check, say, or whose cost is unknown."""

    where: Condition


@dataclass(frozen=True, slots=True)
class Statistic:
    """Of the runs whose number or time is known, and None if there is none.

    SQLite's percentiles are exact, and OpenSearch estimates those of a large group.
    """

    kind: Literal["sum", "min", "max", "p50", "p95"]
    field: Field


Grouping = Field | Periods
Measure = Count | Statistic


class Group(NamedTuple):
    """`key` has a value or None for each grouping, and `values` one for each measure."""

    key: tuple[Any, ...]
    runs: int
    values: tuple[Any, ...]
