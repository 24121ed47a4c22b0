"""Where a figure became worse: from some time on, or with a version."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, combinations
from operator import sub
from statistics import fmean
from typing import NamedTuple

from .chance import FALSE_ALARMS, chance_of
from .measures import FEWEST_UNITS, Figure, Unit, remains, rise, size, values
from .samples import DAY_MS, HOUR_MS

FEWEST_BEFORE = 10

_MOST_ROUNDS = 3
_MOST_VERSIONS = 40
_ONE_SLIDE_MS = 7 * DAY_MS  # A figure that gets still worse within this time has changed once.
# A time can be chosen freely, so it always fits a little better than a version that is the true cause.
_VERSIONS_HEAD_START = 8
_HAS_ENDED = 0.001
# With no release, a tool that is still called now and then is more likely out of demand than lost.
_LOST_WITHOUT_RELEASE = 1.5


class Onset(NamedTuple):
    """`after` are the units of `versions`, or else those of a stretch of time."""

    before: list[Unit]
    after: list[Unit]
    versions: Sequence[str] = ()
    since: Sequence[Unit] = ()  # Those after a stretch that has ended.


def onsets(figure: Figure, units: list[Unit], releases: Sequence[str | None], tests: int) -> Iterator[Onset]:
    """`releases` are the versions, oldest first. `tests` is the number of figures that are searched."""

    def search(units: list[Unit], rounds: int) -> Iterator[Onset]:
        if not rounds or len(units) < FEWEST_BEFORE + FEWEST_UNITS or len(set(values(units))) < 2:
            return
        if not (found := _strongest(figure, units, releases, FALSE_ALARMS / tests)):
            yield from search(_since_mended(figure, units), rounds - 1)
            return
        yield found
        for further in search(found.after, rounds - 1):
            is_later = further.after[0].time - found.after[0].time > _ONE_SLIDE_MS
            if is_later or found.versions or further.versions:
                yield further
        taken = set(map(id, found.after))
        yield from search([unit for unit in units if id(unit) not in taken], rounds - 1)

    return search(units, _MOST_ROUNDS)


def _strongest(
    figure: Figure, units: list[Unit], releases: Sequence[str | None], allowed: float
) -> Onset | None:
    scores = _standardized(values(units))

    def is_real(onset: Onset, tries: int) -> bool:
        before, after = values(onset.before), values(onset.after)
        least = _LOST_WITHOUT_RELEASE if figure == "tool_use" and not onset.versions else 1
        return size(figure, before, after) >= least and chance_of(before, after) * tries < allowed / 2

    found = []
    if (
        (timed := _by_time(figure, units, scores))
        and is_real(timed[1], len(units))
        and not _is_daily(figure, timed[1])
    ):
        found.append(timed)
    if (released := _by_version(units, scores, releases)) and is_real(released[1], len(releases) ** 2):
        fit, onset = released
        if holds_side_by_side(onset.before, onset.after):
            found.append((fit + _VERSIONS_HEAD_START, onset))
    return max(found, key=lambda one: one[0])[1] if found else None


def holds_side_by_side(before: Sequence[Unit], after: Sequence[Unit]) -> bool:
    """False if both sides were alike while both ran: the cause is then the time, and not the side."""
    first, last = max(before[0].time, after[0].time), min(before[-1].time, after[-1].time)
    old, new = ([unit for unit in side if first <= unit.time <= last] for side in (before, after))
    if min(len(old), len(new)) < FEWEST_UNITS:
        return True
    # Each is set against the other side's unit that is nearest before it, as their shares may drift.
    latest, theirs = old[0], {id(unit) for unit in old}
    beside = []
    for unit in sorted([*old, *new], key=lambda unit: unit.time):
        if id(unit) in theirs:
            latest = unit
        else:
            beside.append(latest.value)
    return fmean(values(new)) - fmean(beside) >= rise(before, after) / 2


def _standardized(given: list[float]) -> list[float]:
    mean = fmean(given)
    spread = math.sqrt(fmean([(value - mean) ** 2 for value in given])) or 1
    return [(value - mean) / spread for value in given]


def _fit(total: float, inside: int, count: int) -> float:
    """The square of the z-score of some units against all others, from the sum of their scores."""
    return max(0, total) ** 2 * count / (inside * (count - inside)) if 0 < inside < count else 0


def _highest_stretch(scores: list[float], bar: float) -> tuple[int, int]:
    """The stretch whose scores exceed the bar by the most in sum, after enough units for a baseline."""
    sums = [0.0, *accumulate([score - bar for score in scores[FEWEST_BEFORE:]])]
    gains = list(map(sub, sums, accumulate(sums, min)))
    end = gains.index(max(gains))
    start = sums.index(min(sums[: end + 1]))
    return FEWEST_BEFORE + start, FEWEST_BEFORE + end


def _worst_stretch(figure: Figure, scores: list[float]) -> tuple[int, int] | None:
    """A low bar finds a long and mild stretch, and a high one a short and sharp one."""
    stretches = [_highest_stretch(scores, bar) for bar in (0, 0.3, 0.8)]
    stretches = [(start, end) for start, end in stretches if end - start >= FEWEST_UNITS]
    if not stretches:
        return None
    start, end = max(stretches, key=lambda at: _fit(sum(scores[at[0] : at[1]]), at[1] - at[0], len(scores)))
    low, high = fmean(scores[:start]), fmean(scores[start:end])
    if high <= low:
        return None
    # Many runs lack a tool anyway, so one call of it tells more than several runs without.
    start, end = _highest_stretch(scores, low + (0.8 if figure == "tool_use" else 0.45) * (high - low))
    return (start, end) if end - start >= FEWEST_UNITS else None


def _by_time(figure: Figure, units: list[Unit], scores: list[float]) -> tuple[float, Onset] | None:
    if not (stretch := _worst_stretch(figure, scores)):
        return None
    start, end = stretch
    if not _is_over(fmean(scores[:start]), scores[start:end], scores[end:]):
        end = len(units)
    fit = _fit(sum(scores[start:end]), end - start, len(scores))
    # A conversation that went on past the onset is on neither side.
    before = [unit for unit in units[:start] if unit.readings[-1].run.time <= units[start].time]
    return fit, Onset(
        before if len(before) >= FEWEST_BEFORE else units[:start], units[start:end], since=units[end:]
    )


def _is_daily(figure: Figure, onset: Onset) -> bool:
    """Whether those hours are as bad on other days, as when a service is slow at every peak."""
    hours = defaultdict(list)
    first, last = onset.after[0].time, onset.after[-1].time
    # In the hours in which a short stretch begins and ends, only its own minutes count.
    for unit in (one for one in (*onset.before, *onset.since) if (one.time - first) % DAY_MS <= last - first):
        hours[unit.time % DAY_MS // HOUR_MS].append(unit.value)
    usual = {hour: fmean(own) for hour, own in hours.items()}
    pairs = [
        (usual[hour], unit.value) for unit in onset.after if (hour := unit.time % DAY_MS // HOUR_MS) in usual
    ]
    if len(pairs) < max(FEWEST_UNITS, len(onset.after) / 2):
        return False
    expected, found = zip(*pairs, strict=True)
    return not remains(figure, rise(onset.before, onset.after), expected, found)


def _is_over(usual: float, during: Sequence[float], since: Sequence[float]) -> bool:
    """Whether the figure has clearly come most of the way back."""
    return (
        len(since) >= FEWEST_UNITS
        and fmean(since) - usual < (fmean(during) - usual) / 3
        and chance_of(since, during) < _HAS_ENDED
    )


def _by_version(
    units: list[Unit], scores: list[float], releases: Sequence[str | None]
) -> tuple[float, Onset] | None:
    """Versions that follow each other, against all that came before them."""
    totals, counts = dict.fromkeys(releases, 0.0), dict.fromkeys(releases, 0)
    for unit, score in zip(units, scores, strict=True):
        if unit.version in totals:
            totals[unit.version] += score
            counts[unit.version] += 1
    order = [version for version in releases if counts[version]]
    sums = [0, *accumulate(totals[version] for version in order)]
    sizes = [0, *accumulate(counts[version] for version in order)]
    fits = [
        (_fit(sums[end] - sums[start], sizes[end] - sizes[start], len(units)), start, end)
        for start, end in combinations(range(max(1, len(order) - _MOST_VERSIONS), len(order) + 1), 2)
        if sizes[start] >= FEWEST_BEFORE and sizes[end] - sizes[start] >= FEWEST_UNITS
    ]
    if not fits:
        return None
    fit, start, end = max(fits)
    earlier, named = set(order[:start]), [version for version in order[start:end] if version]
    after = [unit for unit in units if unit.version in named]
    return (fit, Onset([unit for unit in units if unit.version in earlier], after, named)) if after else None


def _since_mended(figure: Figure, units: list[Unit]) -> list[Unit]:
    """The units since the figure became much better. Older ones would hide that it is bad again."""
    if stretch := _worst_stretch(figure, [-score for score in _standardized(values(units))]):
        start, end = stretch
        better, earlier = values(units[start:end]), values(units[:start])
        if size(figure, better, earlier) >= 1 and chance_of(better, earlier) * len(units) < FALSE_ALARMS:
            return units[start:]
    return []
