"""Known values, and a small seeded part of the simulation in benchmarks/intervals.py."""

import math
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

from spanjudge.model.statistics import (
    PassCount,
    Prediction,
    corrected_rate,
    kappa,
    paired_difference,
    pass_rate,
)

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "intervals.py")))


@pytest.mark.parametrize("cases", [2, 3, 4, 5, 7, 10, 20, 50])
def test_at_one_trial_each_the_exact_coverage_is_95_percent_at_every_rate(cases):
    intervals = [
        pass_rate([PassCount(int(n < x), 1) for n in range(cases)]).interval for x in range(cases + 1)
    ]
    for rate in (step / 200 for step in range(201)):
        holding = [x for x, (low, high) in enumerate(intervals) if low <= rate <= high]
        assert sum(math.comb(cases, x) * rate**x * (1 - rate) ** (cases - x) for x in holding) >= 0.95


def test_many_cases_give_the_usual_interval():
    assert pass_rate([PassCount(1, 1), PassCount(0, 1)] * 500).interval == pytest.approx(
        (0.469, 0.531), abs=1e-3
    )


def test_repeating_a_case_that_never_varies_adds_no_certainty():
    assert pass_rate([PassCount(100, 100)] * 3).interval == pytest.approx(
        pass_rate([PassCount(1, 1)] * 3).interval
    )
    assert pass_rate([PassCount(5, 5)]).stderr is None


def test_no_change_on_few_cases_is_no_proof_of_equality():
    low, high = paired_difference([0.0] * 10).interval
    assert low == -high < -0.2
    assert [paired_difference([-1.0] * cases).interval[1] < 0 for cases in (1, 3, 4)] == [False, False, True]


def test_a_modest_fall_in_every_case_is_found():
    assert paired_difference([-0.3, -0.2, -0.4, -0.3, -0.1] * 2).interval[1] < 0


def test_kappa():
    assert (kappa(20, 5, 10, 15), kappa(5, 0, 0, 5), kappa(9, 0, 0, 0)) == (0.4, 1, None)


def test_a_verdict_that_nobody_checked_could_be_anything():
    runs = [Prediction(n, n < 80, None if n < 80 else False) for n in range(100)]
    estimate = corrected_rate(runs)
    assert estimate.value == 0.8 and estimate.interval[0] == 0


# With 500 repeats, a share of 95% is seen as 92% or more.
@pytest.mark.parametrize("population", simulation.POPULATIONS)
def test_intervals_cover_and_equal_agents_are_seldom_called_different(population):
    for cases, trials in ((3, 10), (5, 1), (10, None), (30, 4)):
        assert simulation.rate_coverage(population, cases, trials, 500) >= 0.92
        assert simulation.compared(population, cases, trials, 500)[1] <= 0.06
        assert simulation.compared(population, cases, trials, 500, broken=0.3)[0] >= 0.92


def test_a_real_fall_is_found():
    assert simulation.compared("spread", 100, 4, 100, broken=0.3)[1] > 0.95


def test_labels_correct_a_lenient_judge():
    corrected, uncorrected = simulation.corrected_coverage("easy or hard", 30, 0.4, 300)
    assert corrected >= 0.92 and uncorrected < 0.2
