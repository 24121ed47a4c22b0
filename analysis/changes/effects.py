"""A change in one figure: whether something innocent explains it, how it reads, and what it causes."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, median
from typing import NamedTuple

from ...model.wording import brief, cost, duration
from .measures import FEWEST_UNITS, STILL_LARGE, TOTALS, Figure, Measure, Unit, readings_in, size, values
from .requests import Pair, Requests
from .samples import Sampled

_FEW_PEOPLE = 2

# A change in one of these brings changes in the others with it.
_CAUSES: dict[Figure, tuple[Figure, ...]] = {
    "tool_errors": ("tool_use", *TOTALS),
    "tool_empty": ("tool_use", *TOTALS),
    "tool_use": TOTALS,
    "cache": ("cost",),
    "steps": TOTALS,
    "input_tokens": ("output_tokens", "cost"),
    "output_tokens": ("cost",),
}
_UNITS = {"steps": "steps", "input_tokens": "input tokens", "output_tokens": "output tokens"}


class Effect(NamedTuple):
    """`usual` and `now` are in the figure's own unit. A value above `bar` is one of the changed ones."""

    measure: Measure
    usual: float
    now: float
    bar: float
    share: float = 1  # Of the calls, where only some became slow.
    is_unreported: bool = False  # The runs no longer tell their cached tokens.

    def sentence(self, *, backwards: bool = False) -> str:
        """`backwards` tells of the change from `now` to `usual`."""
        figure, tool = self.measure.figure, brief(self.measure.tool, 80)
        old, new = (shown(figure, value) for value in (self.usual, self.now)[:: -1 if backwards else 1])
        if figure == "tool_latency" and self.share < 1:
            takes = "no longer takes" if backwards else "takes"
            slow, fast = shown(figure, self.now), shown(figure, self.usual)
            return f"{tool} {takes} {slow} instead of {fast} in {self.share:.0%} of its calls"
        if figure == "tool_use" and not self.now and not backwards:
            return f"{tool}, which {old} of runs called, is no longer called"
        if self.is_unreported:
            return f"{new} of input tokens are reported as cached instead of {old}"
        return {
            "tool_errors": f"{tool} fails in {new} of its calls instead of {old}",
            "tool_empty": f"{tool} returns nothing in {new} of its calls instead of {old}",
            "tool_latency": f"{tool} takes {new} instead of {old}",
            "tool_use": f"{tool} is called in {new} of runs instead of {old}",
            "cache": f"{new} of input tokens are cached instead of {old}",
            "cost": f"a run costs {new} instead of {old}",
        }.get(figure) or f"a run takes {new} {_UNITS[figure]} instead of {old}"


def shown(figure: Figure, value: float) -> str:
    if figure in ("tool_latency", "cost"):
        return cost(value) if figure == "cost" else duration(value)
    if figure in _UNITS:
        return f"{value:,.0f}" if value >= 20 else f"{round(value, 1):g}"
    return f"{value:.1%}" if 0 < value < 0.01 else f"{value:.0%}"


def natural(figure: Figure, value: float) -> float:
    """A value in the figure's own unit."""
    if figure in (*TOTALS, "tool_latency"):
        return math.exp(value)
    return 1 - value if figure in ("cache", "tool_use") else value


def real_effect(
    measure: Measure,
    before: Sequence[Unit],
    after: Sequence[Unit],
    requests: Requests,
    *,
    is_of_release: bool,
) -> Effect | None:
    """None if a few users, or a change in what users ask, may be all that there is to it."""
    if _is_from_few(measure.figure, before, after):
        return None
    pairs = requests.pairs_if_real(measure.figure, before, after, is_of_release=is_of_release)
    return None if pairs is None else _effect(measure, before, after, pairs)


def _is_from_few(figure: Figure, before: Sequence[Unit], after: Sequence[Unit]) -> bool:
    """Whether the change goes with the two users who add most to it. An agent may have no more than that."""

    def person(unit: Unit) -> str:
        run = unit.readings[0].run
        return run.user_id or run.cluster

    usual, added = fmean(values(before)), defaultdict[str, float](float)
    for unit in after:
        added[person(unit)] += unit.value - usual
    few = sorted(added, key=added.__getitem__)[-_FEW_PEOPLE:]
    others = [unit.value for unit in after if person(unit) not in few]
    if len({*map(person, before)}) < FEWEST_UNITS:
        return False
    return not others or size(figure, values(before), others) < STILL_LARGE


def _effect(measure: Measure, before: Sequence[Unit], after: Sequence[Unit], pairs: list[Pair]) -> Effect:
    figure = measure.figure
    old, new = (sorted(values(readings_in(side))) for side in (before, after))
    unusual = old[len(old) * 9 // 10]
    if figure == "tool_latency":
        usual, slow = median(old), new
        if new[len(new) // 5] <= min(unusual, usual + math.log(2)):
            slow = [value for value in new if value > max(unusual, usual + math.log(2))] or new
        now, share = median(slow), len(slow) / len(new)
        return Effect(measure, math.exp(usual), math.exp(now), (usual + now) / 2, share)
    if figure in TOTALS and pairs:
        usual, now = fmean(pair.expected for pair in pairs), fmean(pair.reading.value for pair in pairs)
        grown = sum(pair.reading.value > pair.expected + math.log(1.15) for pair in pairs)
        bar = old[0] if grown >= 0.7 * len(pairs) else min(unusual, now)
        return Effect(measure, math.exp(usual), math.exp(now), bar)
    usual, now = fmean(old), fmean(new)
    bar = (usual + now) / 2 if figure in ("cache", *TOTALS) else 0.5
    is_unreported = figure == "cache" and any(one.run.cache_read_tokens is None for one in readings_in(after))
    return Effect(measure, natural(figure, usual), natural(figure, now), bar, is_unreported=is_unreported)


def explains(cause: Measure, other: Measure) -> bool:
    """Whether the other change, if it is in the same runs, only follows from this one."""
    return cause != other and other.figure in _CAUSES.get(cause.figure, ())


def successor(tool: str, before: Sequence[Sampled], after: Sequence[Sampled]) -> str | None:
    """A new tool that is called about as often as this one was, as after a change of name."""
    old, new = (
        Counter(name for run in side for name in sorted(run.tool_names())) for side in (before, after)
    )
    rates = {name: count / len(after) for name, count in new.items() if not old[name]}
    return next((name for name, rate in rates.items() if 0.5 <= rate * len(before) / old[tool] <= 2), None)
