"""Whether these very cases got worse than chance among their trials explains.

The test is exact, and stratified by case. If the agent is unchanged, each case's passes are dealt to the two
sides at random, so the candidate's share of them is hypergeometric. Its total is the sum of those.
"""

import math
from collections.abc import Mapping, Sequence
from statistics import NormalDist
from typing import NamedTuple, TypeVar

from ...model.statistics import PassCount

# A mid-p test exceeds its level slightly in some settings. With this one it stays under 5%.
_LEVEL = 0.035
_NORMAL_FROM = 100  # At this variance the sum is as good as normal.

Subject = TypeVar("Subject")
Cases = Sequence[tuple[PassCount, PassCount]]  # For each case, the baseline's count and the candidate's.


class Fall(NamedTuple):
    chance: float  # That an unchanged agent passes so few: the one-sided mid-p value.
    is_real: bool


def falls(compared: Mapping[Subject, Cases]) -> dict[Subject, Fall]:
    """A verdict for each score and agent. Together they raise a false alarm at most 5% of the time.

    The level is divided among them, as by Bonferroni. Scores with the same counts are one test. A test that
    could not reach its part of the level takes no part, as Tarone showed.
    """
    varied = {subject: tuple(filter(_varies, cases)) for subject, cases in compared.items()}
    tests = {cases: _chances(cases) for cases in set(varied.values())}
    parts = next(
        count
        for count in range(1, len(tests) + 2)
        if sum(least <= _LEVEL / count for _, least in tests.values()) <= count
    )
    chances = {subject: tests[cases][0] for subject, cases in varied.items()}
    return {subject: Fall(chance, chance <= _LEVEL / parts) for subject, chance in chances.items()}


def could_show(cases: Cases) -> bool:
    """Whether there are enough trials to show it, if all had passed before and all failed now."""
    broken = [(PassCount(old.trials, old.trials), PassCount(0, new.trials)) for old, new in cases]
    return _chances(broken)[0] <= _LEVEL


def _varies(case: tuple[PassCount, PassCount]) -> bool:
    old, new = case
    return 0 < old.passes + new.passes < old.trials + new.trials


def _chances(cases: Cases) -> tuple[float, float]:
    """The mid-p value of what was seen, and the least that these cases' totals allow."""
    seen, mean, variance = sum(new.passes for _, new in cases), 0.0, 0.0
    for old, new in cases:
        trials, passes = old.trials + new.trials, old.passes + new.passes
        mean += new.trials * passes / trials
        variance += old.trials * new.trials * passes * (trials - passes) / trials**2 / (trials - 1)
    if variance >= _NORMAL_FROM:
        return NormalDist(mean, math.sqrt(variance)).cdf(seen), 0.0
    totals = [1.0]  # The chance of each total, from the least possible.
    for old, new in cases:
        passes = old.passes + new.passes
        fewest, ways = max(0, passes - old.trials), math.comb(old.trials + new.trials, passes)
        shares = [
            math.comb(new.trials, own) * math.comb(old.trials, passes - own) / ways
            for own in range(fewest, min(passes, new.trials) + 1)
        ]
        seen -= fewest
        summed = [0.0] * (len(totals) + len(shares) - 1)
        for more, share in enumerate(shares):
            for total, chance in enumerate(totals):
                summed[total + more] += chance * share
        totals = summed
    return math.fsum(totals[:seen]) + totals[seen] / 2, totals[0] / 2
