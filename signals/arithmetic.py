"""What can be worked out from some numbers."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import combinations

_MOST_IN_A_SUM = 6


def sums(numbers: Sequence[float]) -> list[float]:
    """And differences, of two."""
    return [abs(value) for one, other in combinations(numbers, 2) for value in (one + other, one - other)]


def sums_of_three(numbers: Sequence[float]) -> Iterator[float]:
    for a, b, c in combinations(numbers, 3):
        yield from map(abs, (a + b + c, a + b - c, a - b + c, a - b - c))


def products(numbers: Iterable[float], factors: Collection[float]) -> Iterator[float]:
    """And quotients."""
    return (value for one in numbers for by in factors if by for value in (one * by, one / by))


def in_two_steps(wanted: tuple[float, float], numbers: Sequence[float]) -> bool:
    """Whether two of them give a value that a third turns into one between those bounds."""
    (low, high), first = wanted, sorted({*sums(numbers), *products(numbers, numbers)})

    def is_known(start: float, end: float) -> bool:
        place = bisect_left(first, start)
        return place < len(first) and first[place] <= end

    return any(
        is_known(low - one, high - one)
        or is_known(low + one, high + one)
        or is_known(one - high, one - low)
        or is_known(low / one, high / one)
        or is_known(low * one, high * one)
        for one in numbers
        if one
    )


def percentages(numbers: Sequence[float]) -> Iterator[float]:
    """Each as a share of another, what that leaves, and the rise or fall."""
    for one in numbers:
        yield from map(abs, (one * 100, 100 - one, 100 - one * 100))
        for share in (100 * other / one for other in numbers if one):
            yield from (share, abs(100 - share), 100 * share / (100 + share))


def with_rates(numbers: Sequence[float], rates: Iterable[float]) -> Iterator[float]:
    """Each with a discount, a tax or a month's interest."""
    for rate in (percentage / 100 for percentage in rates):
        yield from (number * factor for number in numbers for factor in (rate, 1 + rate, 1 - rate))
        yield from (number * rate / 12 for number in numbers)
        yield from (number / (1 + rate) for number in numbers)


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
