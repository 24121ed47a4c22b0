"""How often the 95% intervals hold the truth, and how often a comparison calls a difference. Seeded.

python benchmarks/intervals.py [REPEATS]
"""

import itertools
import random
import sys

from spanjudge.analysis.experiments.regression import falls
from spanjudge.model.statistics import (
    PassCount,
    Prediction,
    corrected_rate,
    paired_difference,
    pass_rate,
    verdict_of,
)

# How the chance of passing varies from case to case, and its mean.
POPULATIONS = {
    "alike": (lambda chance: 0.5, 0.5),
    "alike and good": (lambda chance: 0.95, 0.95),
    "spread": (lambda chance: chance.betavariate(2, 1), 2 / 3),
    "easy or hard": (lambda chance: chance.betavariate(0.3, 0.4), 3 / 7),
    "a few always fail": (lambda chance: float(chance.random() < 0.9), 0.9),
}
CASES = (3, 5, 10, 20, 50, 100)
TRIALS = (1, 4, 10, None)  # None: each case has its own number, from 1 to 10.


def tally(chance, rate, trials):
    return PassCount(len([1 for _ in range(trials) if chance.random() < rate]), trials)


def rate_coverage(population, cases, trials, repeats):
    (draw, truth), chance, held = POPULATIONS[population], random.Random(1), 0
    for _ in range(repeats):
        pass_counts = [tally(chance, draw(chance), trials or chance.randint(1, 10)) for _ in range(cases)]
        low, high = pass_rate(pass_counts).interval
        held += low <= truth <= high
    return held / repeats


def compared(population, cases, trials, repeats, broken=0.0, slip=0.0):
    """The candidate always fails a share `broken` of the cases, and loses a share `slip` of its other passes.

    Gives the coverage, and the share of comparisons that call a difference.
    """
    (draw, mean), chance, held, called = POPULATIONS[population], random.Random(2), 0, 0
    for _ in range(repeats):
        differences = []
        for _ in range(cases):
            rate, count = draw(chance), trials or chance.randint(1, 10)
            after = 0 if chance.random() < broken else rate * (1 - slip)
            differences.append(tally(chance, after, count).rate - tally(chance, rate, count).rate)
        low, high = paired_difference(differences).interval
        held += low <= mean * ((1 - broken) * (1 - slip) - 1) <= high
        called += verdict_of((low, high)) != "cannot tell"
    return held / repeats, called / repeats


def gate_failures(population, cases, trials, repeats, scores=1, broken=0.0):
    """How often `--baseline` fails, with independent scores. A share `broken` of the cases breaks."""
    (draw, _), chance, failed = POPULATIONS[population], random.Random(4), 0

    def case():
        rate, count = draw(chance), trials or chance.randint(1, 10)
        return tally(chance, rate, count), tally(chance, 0 if chance.random() < broken else rate, count)

    for _ in range(repeats):
        compared = {score: [case() for _ in range(cases)] for score in range(scores)}
        failed += any(fall.is_real for fall in falls(compared).values())
    return failed / repeats


def corrected_coverage(population, labels, false_pass, repeats, trials=4):
    """400 runs, and a judge that wrongly fails 5%. Gives the coverage with and without the correction."""
    (draw, truth), chance, held, uncorrected = POPULATIONS[population], random.Random(3), 0, 0
    for _ in range(repeats):
        runs, pass_counts, labelled = [], [], set(chance.sample(range(400), labels))
        for case in range(400 // trials):
            rate = draw(chance)
            for _ in range(trials):
                right = chance.random() < rate
                predicted = chance.random() < (0.95 if right else false_pass)
                runs.append(Prediction(case, predicted, right if len(runs) in labelled else None))
            pass_counts.append(PassCount(sum(run.predicted for run in runs[-trials:]), trials))
        (low, high), (raw_low, raw_high) = corrected_rate(runs).interval, pass_rate(pass_counts).interval
        held += low <= truth <= high
        uncorrected += raw_low <= truth <= raw_high
    return held / repeats, uncorrected / repeats


def summarise(title, shares):
    ordered = sorted(shares, key=shares.get)
    lowest, median, highest = (shares[ordered[place]] for place in (0, len(ordered) // 2, -1))
    print(f"{title}, {len(shares)} settings: median {median:.1%}")
    print(f"  lowest {lowest:.1%} {ordered[0]}, highest {highest:.1%} {ordered[-1]}", flush=True)


def main(repeats):
    grid = list(itertools.product(POPULATIONS, CASES, TRIALS))
    summarise("Pass rate: coverage", {setting: rate_coverage(*setting, repeats) for setting in grid})
    summarise("Equal agents called different", {setting: compared(*setting, repeats)[1] for setting in grid})
    for title, fall in (("Some cases break", {"broken": 0.3}), ("Every case slips", {"slip": 0.3})):
        worse = {setting: compared(*setting, repeats, **fall) for setting in grid}
        summarise(f"{title}: coverage", {setting: shares[0] for setting, shares in worse.items()})
        for trials in (1, 4, 10):
            found = ", ".join(f"{cases} cases {worse['spread', cases, trials][1]:.0%}" for cases in CASES)
            print(f"  a fall from 67% to 47% is called, at {trials} trials: {found}")
    for scores in (1, 4):
        failures = {setting: gate_failures(*setting, repeats, scores) for setting in grid}
        summarise(f"An unchanged agent fails the gate, with {scores} scores", failures)
        worst = max(
            failures, key=failures.get
        )  # The highest of so many is mostly luck, so it is tried longer.
        print(f"  the highest, repeated 20 times as often: {gate_failures(*worst, 20 * repeats, scores):.1%}")
    for trials in (1, 4):
        found = (f"{n} cases {gate_failures('spread', n, trials, repeats, broken=0.3):.0%}" for n in CASES)
        print(f"  the gate fails when 30% of cases break, at {trials} trials: {', '.join(found)}")
    grid = list(itertools.product(POPULATIONS, (10, 30, 100), (0.05, 0.4)))
    corrected = {setting: corrected_coverage(*setting, repeats) for setting in grid}
    summarise("Corrected rate: coverage", {setting: shares[0] for setting, shares in corrected.items()})
    summarise("The judge's own rate: coverage", {setting: shares[1] for setting, shares in corrected.items()})


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
