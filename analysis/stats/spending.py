"""The tokens and cost of groups of runs. By model, each model call counts for its own model."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from ...model.batches import batches
from ...store.aggregates import Count, Grouping, Measure, Periods, Statistic
from ...store.base import Store
from ...store.conditions import AllOf, Condition, Equals, Exists, Not, Range
from ...store.fields import (
    INNER_FIELDS,
    KEYWORD_LENGTH,
    RUN_FIELDS,
    STORED_FIELDS,
    attribute_values,
    field_values,
)
from ...store.model_shares import SHARE_PLACES, SHARED, usage_by_model

Key = tuple[Any, ...]

_MODELS, _MODEL_COUNT = RUN_FIELDS["models"], INNER_FIELDS["model_count"]
_READ_AT_ONCE = 100


@dataclass
class Spending:
    runs: int = 0
    sums: dict[str, float] = field(default_factory=dict)  # Of the figures that some run has.
    unknown: Counter[str] = field(default_factory=Counter)

    def add(self, runs: int, sums: Sequence[float | None], known: Sequence[int]) -> None:
        self.runs += runs
        for name, total, having in zip(SHARED, sums, known, strict=True):
            self.unknown[name] += runs - having
            if total is not None:
                self.sums[name] = self.sums.get(name, 0) + total


def spending(store: Store, where: Condition, by: Sequence[Grouping]) -> dict[Key, Spending]:
    found: defaultdict[Key, Spending] = defaultdict(Spending)

    def add(selected: Condition, groupings: Sequence[Grouping], source: str) -> int:
        figures = [STORED_FIELDS[f"{source}.{name}"] for name in SHARED]
        measures: list[Measure] = [Statistic("sum", figure) for figure in figures]
        measures += [Count(Exists(figure)) for figure in figures]
        groups = store.aggregate(AllOf((where, selected)), groupings, measures)
        for key, runs, values in groups:
            found[key].add(runs, values[: len(SHARED)], values[len(SHARED) :])
        return len(groups)

    if _MODELS not in by:
        add(AllOf(()), by, "usage")
        return found
    add(Equals(_MODEL_COUNT, 1), by, "usage")
    for number, place in enumerate(SHARE_PLACES, 1):
        in_place = [INNER_FIELDS[f"{place}.name"] if grouping == _MODELS else grouping for grouping in by]
        if not add(
            Range(_MODEL_COUNT, (("gte", max(2, number)), ("lte", len(SHARE_PLACES)))), in_place, place
        ):
            break
    unplaced = AllOf((where, Not(Range(_MODEL_COUNT, (("lte", len(SHARE_PLACES)),)))))
    for key, figures in _read_shares(store, unplaced, by):
        found[key].add(1, figures, [figure is not None for figure in figures])
    return found


def _read_shares(store: Store, where: Condition, by: Sequence[Grouping]) -> Iterator[tuple[Key, list[Any]]]:
    """For runs that have too many models for the store's fields, or were built before it had them."""
    charted = store.charted_attributes()
    for ids in batches(store.run_ids(where), _READ_AT_ONCE):
        for build in store.read_builds(ids, content=True).values():
            if run := build.run:
                values, attributes = field_values(run, build), attribute_values(run, charted)
                for model, usage in usage_by_model(run).items():
                    values["models"] = [model[:KEYWORD_LENGTH]] if model else []
                    for key in product(*(keys_of(one, _value(one, values, attributes)) for one in by)):
                        yield key, [getattr(usage, name) for name in SHARED]


def _value(grouping: Grouping, values: Mapping[str, Any], attributes: Mapping[str, Any]) -> Any:
    if isinstance(grouping, Periods):
        return values["time"]
    return attributes.get(grouping.name) if grouping.attribute else values[grouping.name]


def keys_of(grouping: Grouping, value: Any) -> list[Any]:
    """The groups of a run that has this value, or this time."""
    if isinstance(grouping, Periods):
        return [value - (value - grouping.start_ms) % grouping.length_ms]
    if not grouping.many:
        return [value]
    return [one.removeprefix(grouping.prefix) for one in value if one.startswith(grouping.prefix)] or [None]
