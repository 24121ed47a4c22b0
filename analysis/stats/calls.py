"""Tool calls and model calls, counted and summed in groups: where the seconds and the money go."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, Literal, NamedTuple, get_args

from pydantic import BaseModel, Field

from ...model.errors import BadInput
from ...model.validation import choices
from ...project.project import Project
from ...store.aggregates import PERCENTILES, Periods
from ...store.call_figures import CallFigures
from ...store.fields import RUN_FIELDS
from ...store.query import both
from .groups import Latency, group_query, named_groupings, period_of, production_by, shown_value
from .spending import Key, keys_of

CallKind = Literal["tool_calls", "model_calls"]

_SPENT = ("input_tokens", "output_tokens", "cache_read_tokens", "cost_usd")
_OF_RUN = [RUN_FIELDS[name] for name in ("model", "usage.llm_calls", *(f"usage.{one}" for one in _SPENT))]
_OWN_NAME = {"tool_calls": ("tool", RUN_FIELDS["tools"]), "model_calls": ("model", RUN_FIELDS["models"])}


class CallStats(BaseModel):
    """Sums are over the calls in which the figure is known, and `unknown` counts the others."""

    of: CallKind
    group: dict[str, Any]
    calls: int
    runs: int
    errors: int
    empty: int | None = None  # Tool calls that returned nothing.
    total_ms: float | None = None
    latency_ms: Latency = Field(default_factory=Latency)
    input_tokens: int | None = None
    output_tokens: int | None = None
    cache_read_tokens: int | None = None
    cost_usd: float | None = None
    unknown: dict[str, int] = Field(default_factory=dict)
    where: str = ""  # The query for the runs that made the calls.


class _Call(NamedTuple):
    name: str | None
    duration_ms: float | None
    failed: bool
    figures: dict[str, Any]
    times: int = 1


class _Tally:
    def __init__(self) -> None:
        self.calls = self.errors = self.runs = 0
        self.last_run = ""
        self.durations = array("d")
        self.sums: dict[str, Any] = {}
        self.unknown = Counter[str]()

    def add(self, run_id: str, call: _Call) -> None:
        self.calls += call.times
        self.errors += call.failed
        self.runs += run_id != self.last_run
        self.last_run = run_id
        if call.duration_ms is not None:
            self.durations.append(call.duration_ms)
        for name, value in call.figures.items():
            self.unknown[name] += call.times * (value is None)
            if value is not None:
                self.sums[name] = self.sums.get(name, 0) + value

    def stats(self, **named: Any) -> CallStats:
        ordered = sorted(self.durations)
        latency = {name: ordered[len(ordered) * at // 100] for name, at in PERCENTILES.items() if ordered}
        return CallStats(
            calls=self.calls,
            runs=self.runs,
            errors=self.errors,
            total_ms=sum(ordered) if ordered else None,
            latency_ms=Latency(**latency),
            unknown={"latency_ms": self.calls - len(ordered), **self.unknown},
            **self.sums,
            **named,
        )


def call_stats(
    project: Project, of: str, where: str | None = None, *, by: Sequence[str] = (), every: str | None = None
) -> list[CallStats]:
    """The calls of the matching runs. `tool` or `model` is the call's own, and the default for `by`.

    Within a period, the group with the most cost or time comes first.
    """
    if of not in _OWN_NAME:
        raise BadInput(f"there are no stats of {of!r}; {choices(of, ['runs', *get_args(CallKind)])}")
    store, (own_name, own_field) = project.store, _OWN_NAME[of]
    named = named_groupings(store, by or [own_name], period_of(every))
    where, groupings = production_by(store, where, by), list(named.values())
    fields = [RUN_FIELDS["time"] if isinstance(one, Periods) else one for one in groupings]
    tallies: defaultdict[Key, _Tally] = defaultdict(_Tally)
    for run_id, values, figures in store.run_values(store.parse(where), [*fields, *_OF_RUN]):
        keys = list(map(keys_of, groupings, values))
        for call in (
            _tool_calls(figures) if of == "tool_calls" else _model_calls(figures, values[len(fields) :])
        ):
            if own_field in groupings:
                keys[groupings.index(own_field)] = [call.name]
            for key in product(*keys):
                tallies[key].add(run_id, call)
    found = []
    for key, tally in tallies.items():
        parts = [(name, named[name], value) for name, value in zip(named, key, strict=True)]
        group = {name: shown_value(grouping, value) for name, grouping, value in parts}
        stats = tally.stats(of=of, group=group, where=both(where, *(group_query(*part) for part in parts)))
        found.append(
            ((key[0] if every else 0, -(stats.cost_usd or 0), -(stats.total_ms or 0), str(key)), stats)
        )
    return [stats for _, stats in sorted(found, key=lambda one: one[0])]


def _tool_calls(figures: CallFigures) -> Iterator[_Call]:
    for call in figures.tools:
        is_empty = None if call.ending in ("returned", "unknown") else int(call.ending == "empty")
        yield _Call(call.name, call.duration_ms, call.ending == "failed", {"empty": is_empty})


def _model_calls(figures: CallFigures, of_run: list[Any]) -> Iterator[_Call]:
    for call in figures.models:
        yield _Call(call.model, call.duration_ms, call.failed, {name: getattr(call, name) for name in _SPENT})
    model, count, *spent = of_run
    if not figures.models and (count or any(spent)):  # A capture may report totals alone.
        yield _Call(model, None, False, dict(zip(_SPENT, spent, strict=True)), count or 1)
