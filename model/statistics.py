"""Rates with 95% intervals. The case is the unit that was sampled, because its trials resemble each other.

Each interval adds a few made-up extreme cases before it measures the spread. A handful of cases that
happen to agree then cannot claim certainty, and with many cases the addition fades.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

Z = 1.959963984540054
_LEAST_FREEDOM = 4
_ROUNDING = 1e-9

Interval = tuple[float, float]
Verdict = Literal["better", "worse", "cannot tell"]


class PassCount(NamedTuple):
    """One case: how many of its trials passed, of those that passed or failed."""

    passes: int
    trials: int

    @property
    def rate(self) -> float:
        return self.passes / self.trials


class Estimate(NamedTuple):
    value: float
    stderr: float | None  # One case shows no spread.
    interval: Interval


def verdict_of(interval: tuple[float, float]) -> Verdict:
    return "better" if interval[0] > 0 else "worse" if interval[1] < 0 else "cannot tell"


def pass_rate(cases: Sequence[PassCount]) -> Estimate:
    """Agresti and Coull's interval with cases for observations, corrected for continuity."""
    count, trials = len(cases), sum(case.trials for case in cases)
    passes = sum(case.passes for case in cases)
    rate = passes / trials

    def squares(centre: float) -> float:
        return sum((case.passes - centre * case.trials) ** 2 for case in cases)

    stderr = math.sqrt(squares(rate) * count / (count - 1)) / trials if count > 1 else None
    # The size of the case that a trial is typically in. Where sizes differ, the large cases decide the rate.
    size = sum(case.trials**2 for case in cases) / trials
    added = Z**2 / 2
    total = trials + 2 * added * size
    centre = (passes + added * size) / total
    margin = Z * math.sqrt(squares(centre) + added * size**2 * (centre**2 + (1 - centre) ** 2)) / total
    margin += size / 2 / total  # Without it, 3 cases can cover as little as 84%.
    return Estimate(rate, stderr, _around(centre, margin, rate, lowest=0))


def paired_difference(differences: Sequence[float]) -> Estimate:
    """The mean of each case's change in pass rate. At one trial each, this is Bonett and Price's interval."""
    count = len(differences)
    mean = math.fsum(differences) / count
    stderr = math.sqrt(sum((d - mean) ** 2 for d in differences) / (count - 1) / count) if count > 1 else None

    def interval(extreme: float) -> Interval:
        padded = [*differences, extreme, -extreme]
        centre = math.fsum(padded) / len(padded)
        margin = Z * math.sqrt(sum((d - centre) ** 2 for d in padded)) / len(padded)
        return _around(centre, margin, mean, lowest=-1)

    low, high = interval(1.0)
    # Equal agents differ by as much one way as the other. So to rule them out, the made-up cases need be no
    # more extreme than the real ones, and a modest fall in every case is not lost beside them.
    near_low, near_high = interval(max(map(abs, differences)))
    return Estimate(mean, stderr, (near_low if near_low > 0 else low, near_high if near_high < 0 else high))


def rate_difference(before: Estimate, after: Estimate) -> Estimate:
    """The change between two rates of separate runs. Newcombe's interval, made from the interval of each."""
    change = after.value - before.value
    below = math.hypot(after.value - after.interval[0], before.interval[1] - before.value)
    above = math.hypot(after.interval[1] - after.value, before.value - before.interval[0])
    stderr = (
        None if before.stderr is None or after.stderr is None else math.hypot(before.stderr, after.stderr)
    )
    return Estimate(change, stderr, (change - below, change + above))


class ClusterSum(NamedTuple):
    """A figure, summed over the runs of one conversation."""

    total: float
    runs: int


def cluster_mean(clusters: Sequence[ClusterSum]) -> float:
    return math.fsum(one.total for one in clusters) / sum(one.runs for one in clusters)


def mean_difference_interval(before: Sequence[ClusterSum], after: Sequence[ClusterSum]) -> Interval | None:
    """Of the change in a mean. None if a side has too few conversations to show its spread."""
    if (freedom := min(len(before), len(after)) - 1) < _LEAST_FREEDOM:
        return None
    means, variance = [cluster_mean(before), cluster_mean(after)], 0.0
    for side, mean in zip((before, after), means, strict=True):
        runs = sum(one.runs for one in side)
        # As in a jackknife, so that one long conversation does not hide how far it pulls the mean.
        variance += sum(((one.total - mean * one.runs) / (runs - one.runs)) ** 2 for one in side)
    student = Z + (Z**3 + Z) / (4 * freedom) + (5 * Z**5 + 16 * Z**3 + 3 * Z) / (96 * freedom**2)
    margin = student * math.sqrt(variance) + _ROUNDING * max(means)
    return means[1] - means[0] - margin, means[1] - means[0] + margin


def pass_hat_k(cases: Sequence[PassCount], k: int) -> float:
    """The chance that k trials of a case all pass, over the cases that have k."""
    chances = [math.comb(passes, k) / math.comb(trials, k) for passes, trials in cases if trials >= k]
    return math.fsum(chances) / len(chances)


def pass_at_k(cases: Sequence[PassCount], k: int) -> float:
    """The chance that at least one of k trials of a case passes, over the cases that have k."""
    chances = [
        1 - math.comb(trials - passes, k) / math.comb(trials, k) for passes, trials in cases if trials >= k
    ]
    return math.fsum(chances) / len(chances)


def percentile(ordered: Sequence[float], share: float) -> float:
    place = share * (len(ordered) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


def kappa(true_pass: int, false_pass: int, false_fail: int, true_fail: int) -> float | None:
    """How far two sets of verdicts agree beyond chance.

    Cohen's. Undefined when both sides always gave the same one verdict.
    """
    by_chance = (true_pass + false_pass) * (false_pass + true_fail) + (true_pass + false_fail) * (
        false_fail + true_fail
    )
    return 2 * (true_pass * true_fail - false_pass * false_fail) / by_chance if by_chance else None


class Prediction(NamedTuple):
    case: Hashable
    predicted: bool
    truth: bool | None  # None for a run that has no label.


def corrected_rate(runs: Sequence[Prediction]) -> Estimate:
    """Prediction-powered inference: the rate that labelling every run would show.

    For a yes-or-no prediction, the power-tuned estimator weighs the labelled pass rate under each verdict by
    that verdict's share of all runs. So the labels may favour one verdict, if they are random within it.
    """
    value = centre = variance = unknown = 0.0
    residuals: defaultdict[Hashable, float] = defaultdict(float)
    for verdict in (True, False):
        group = [run for run in runs if run.predicted == verdict]
        labelled = [run for run in group if run.truth is not None]
        share, passes = len(group) / len(runs), sum(bool(run.truth) for run in labelled)
        if labelled:
            smoothed, weight = (passes + 1) / (len(labelled) + 2), share / (len(labelled) + 2)
            variance += weight**2 * (smoothed**2 + (1 - smoothed) ** 2)
            for run in labelled:
                residuals[run.case] += weight * (bool(run.truth) - smoothed)
        else:  # Nothing says how often this verdict is right.
            smoothed, unknown = 0.5, unknown + share / 2
        value += share * (passes / len(labelled) if labelled else verdict)
        centre += share * smoothed
        for run in group:
            residuals[run.case] += smoothed / len(runs)
    for run in runs:
        residuals[run.case] -= centre / len(runs)
    cases = len(residuals)
    variance += sum(residual**2 for residual in residuals.values()) * cases / max(1, cases - 1)
    stderr = math.sqrt(variance)
    return Estimate(value, stderr, _around(centre, Z * stderr + unknown, value, lowest=0))


def _around(centre: float, margin: float, value: float, *, lowest: float) -> Interval:
    return max(float(lowest), min(value, centre - margin)), min(1.0, max(value, centre + margin))
