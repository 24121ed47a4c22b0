"""What can be worked out from some numbers."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

_MOST_IN_A_SUM = 6


class Way(NamedTuple):
    """Any of the `numbers` times any of the `factors`."""

    numbers: Iterable[float]
    factors: Collection[float] = (1,)

    def reaches(self, spans: Sequence[tuple[float, float]]) -> bool:
        ordered = sorted(self.numbers)
        for low, high in spans if ordered else ():
            for factor in filter(None, self.factors):
                place = bisect_left(ordered, low / factor)
                if place < len(ordered) and ordered[place] <= high / factor:
                    return True
        return False


def sums(numbers: Sequence[float]) -> list[float]:
    """And differences, of two."""
    return [abs(value) for one, other in combinations(numbers, 2) for value in (one + other, one - other)]


def sums_of_three(numbers: Sequence[float]) -> Iterator[float]:
    for a, b, c in combinations(numbers, 3):
        yield from map(abs, (a + b + c, a + b - c, a - b + c, a - b - c))


def both_ways(numbers: Iterable[float]) -> list[float]:
    """The factors that multiply or divide by these, or leave as is."""
    return [1, *(factor for one in numbers if one for factor in (one, 1 / one))]


def of_rates(percentages: Iterable[float]) -> list[float]:
    """The factors of a share, a tax, a discount or a month's interest."""
    rates = [percentage / 100 for percentage in percentages]
    return [1, *(factor for r in rates for factor in (r, 1 + r, abs(1 - r), 1 / (1 + r), r / 12))]


def together(*kinds: Collection[float]) -> set[float]:
    """One factor of each kind."""
    found = {1.0}
    for factors in kinds:
        found = {one * other for one in found for other in factors}
    return found


def percentages(numbers: Sequence[float]) -> Iterator[float]:
    """Each as a share of another, what that leaves, and the rise or fall."""
    for one in numbers:
        yield from map(abs, (one * 100, 100 - one, 100 - one * 100))
        for share in (100 * other / one for other in numbers if one):
            yield from (share, abs(100 - share), 100 * share / (100 + share))


def of_column(values: Sequence[float]) -> Iterator[float]:
    """What is said of like values: their sum, mean and range, and the sums of some of them."""
    total = abs(sum(values))
    yield from (total, total / len(values), max(values) - min(values))
    yield from (
        abs(sum(value for value in values if (value > 0) == is_income)) for is_income in (True, False)
    )
    if len(values) <= _MOST_IN_A_SUM:
        for size in range(2, len(values)):
            yield from (abs(sum(some)) for some in combinations(values, size))
    yield from (abs(sum(values[:end])) for end in range(2, min(len(values), _MOST_IN_A_SUM)))
