"""How often chance alone would make one side so much worse than the other."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from statistics import fmean

# How often one look at an agent's steady traffic may show a change, over all its figures together.
FALSE_ALARMS = 0.005


def chance_of(before: Sequence[float], after: Sequence[float]) -> float:
    """A one-sided p-value. Ranks show a general drift best, and counts a few values far out."""
    return 2 * min(_by_ranks(before, after), _by_counts(before, after))


def _by_ranks(before: Sequence[float], after: Sequence[float]) -> float:
    """Mann and Whitney's test. Ties keep their full variance, which errs towards no change."""
    ordered, pairs = sorted(before), len(before) * len(after)
    wins = sum(bisect_left(ordered, value) + bisect_right(ordered, value) for value in after) / 2
    z = (wins - pairs / 2) / math.sqrt(pairs * (len(before) + len(after) + 1) / 12)
    return math.erfc(z / math.sqrt(2)) / 2


def _by_counts(before: Sequence[float], after: Sequence[float]) -> float:
    """Fisher's exact test, of the values that lie nearer to the second mean."""
    bar = (fmean(before) + fmean(after)) / 2
    seen = sum(value > bar for value in after)
    high, total, drawn = seen + sum(value > bar for value in before), len(before) + len(after), len(after)
    if seen * total <= high * drawn:
        return 1
    return math.fsum(
        math.exp(_log_ways(high, count) + _log_ways(total - high, drawn - count) - _log_ways(total, drawn))
        for count in range(seen, min(high, drawn) + 1)
    )


def _log_ways(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
