"""Whether a figure of an answer follows from the numbers that the agent had.

Any small number follows somehow from enough others. So only like is joined with like, and the numbers
that are near in the talk with each other.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from ..model.step import Step
from ..model.values import parse_json
from .arithmetic import in_two_steps, of_column, percentages, products, sums, sums_of_three, with_rates
from .given import Given
from .numbers import Figure, conversions, figures_in, quantities
from .talk import Talk

_OF_MONEY = re.compile(
    r"(?i)pric|amount|total|cost|fee|balance|pay|charge|refund|tax|limit|usd|eur|cents|betrag|preis|saldo|geb(ü|ue)hr"
    r"|kosten|summe|precio|importe|prix|montant"
)
_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)")
_CLOCK = re.compile(r"(?<![\d:])([01]?\d|2[0-3]):([0-5]\d)")
_IN_THE_ANSWER, _SAID_BEFORE, _FROM_RESULTS, _IN_A_RECORD, _IN_A_SUM_OF_THREE = 6, 5, 8, 20, 7
_AT_HAND, _PERIODS = 20, (7, 12, 24, 30, 31, 52, 60, 365, 730)
_LARGEST_COUNT, _MOST_TIMES, _MOST_RECORDS = 12, 30, 300


class _Results(NamedTuple):
    """Their numbers, latest first."""

    records: list[list[float]]  # Those of one object or text.
    columns: dict[tuple[int, str], list[float]]  # By the list or the result that has them, and the path.
    lengths: set[int]  # Of lists.
    breakdowns: list[list[float]]  # The objects that hold only numbers.


class Working:
    def __init__(self, talk: Talk, place: int, given: Given, figures: Sequence[Figure]) -> None:
        self._talk, self._steps, self._given, self._figures = talk, talk.steps[:place], given, figures
        self._worked_out: list[Figure] = []

    def leads_to(self, figure: Figure) -> bool:
        """A total may stand before the parts that it is the sum of, so a second round tries those first."""
        if not self._follows(figure):
            others = [one for one in self._near(figure) if one.is_telling and not self._is_known(one)]
            if not [one for one in others if self._follows(one)] or not self._follows(figure):
                return False
        return True

    def _follows(self, figure: Figure) -> bool:
        if follows := any(map(figure.is_among, self._ways_to(figure))) or self._takes_two_steps(figure):
            self._worked_out.append(figure)
        return follows

    def _takes_two_steps(self, figure: Figure) -> bool:
        """Of only so many numbers that nine in ten other figures would not follow too."""
        most = min(_AT_HAND, int(math.cbrt(10**figure.digits / 16)))
        numbers = _first([*self._at_hand(figure)[: most - 1], 100], most)
        return most > 2 and any(in_two_steps(span, numbers) for span in figure.spans)

    def _at_hand(self, figure: Figure) -> list[float]:
        """Of any kind: those of its turn, of the answer and of the instructions."""
        shown = [value for one in self._near(figure) if self._is_known(one) for value in one.values]
        asked = quantities(self._talk.text(self._talk.turn_start(len(self._steps)))[:3000])
        own = self._of_the_turn if len(self._of_the_turn) <= _AT_HAND else []
        told = [value for one in self._in_instructions for value in one.values]
        return _first([*shown[:2], *asked, *own, *shown[:_IN_THE_ANSWER], *told[:_AT_HAND]], None)

    def _is_known(self, figure: Figure) -> bool:
        return self._given.has(figure) or figure in self._worked_out

    def _near(self, figure: Figure) -> list[Figure]:
        at = next(at for at, one in enumerate(self._figures) if one is figure)
        nearest = sorted(range(len(self._figures)), key=lambda other: abs(other - at + 0.5))
        others = (self._figures[other] for other in nearest[: 4 * _IN_THE_ANSWER])
        return [one for one in others if one.values != figure.values and one.is_money >= figure.is_money]

    def _ways_to(self, figure: Figure) -> Iterator[Iterable[float]]:
        results, is_money = self._results, figure.is_money
        columns = [c for (_, path), c in results.columns.items() if not is_money or _OF_MONEY.search(path)]
        columns = [*results.breakdowns, *(columns or results.columns.values())]
        shown = [value for one in self._near(figure) if self._is_known(one) for value in one.values]
        said = [value for one in self._said if one.is_money >= is_money for value in one.values]
        totals = _first([abs(sum(column)) for column in columns], _FROM_RESULTS)
        near = _first([*_first(shown, _IN_THE_ANSWER), *_first(said, _SAID_BEFORE), *totals], None)
        at_hand = _first([*self._at_hand(figure), *totals[:2]], None)
        everything = {value for record in results.records for value in record}
        yield sums(near)
        yield (value for column in columns for value in of_column(column))
        yield products(near, self._counts if is_money else [*self._counts, *near])
        for record in (_first(one, _IN_A_RECORD) for one in results.records[:_MOST_RECORDS]):
            yield sums(record)
            yield percentages(record) if figure.is_percentage else products(record, record)
        yield sums_of_three(_first([*shown[:3], *totals[:2], *said, *shown], _IN_A_SUM_OF_THREE))
        yield (sum(shown[:end]) for end in range(3, len(shown) + 1))
        rates = [
            v
            for one in (*self._figures, *self._said, *self._in_instructions)
            if one.is_percentage
            for v in one.values
        ]
        rates += [v for (_, path), c in results.columns.items() if _is_rate(path) for v in c[:_FROM_RESULTS]]
        yield with_rates(near, rates)
        if figure.is_percentage:
            yield percentages(_first([*near, *at_hand], None))
            yield percentages([*range(1, min(max(results.lengths, default=0), _MOST_TIMES) + 1)])
            yield (value * 100 for value in everything)
            yield sums([*rates[:_AT_HAND], 100])
        elif is_money:
            prices = [value for one in self._in_instructions if one.is_money for value in one.values]
            fractions = [one for one in (*everything, *at_hand) if one % 1 and one < 10]
            yield products(sums(_first([*shown[:3], *totals[:2], *said[:2]], None)), self._counts)
            yield products(
                [*near, *at_hand], fractions[:_FROM_RESULTS]
            )  # A rate of exchange, or a unit's price.
            yield products([*shown[:2], *totals[:1]], _PERIODS)
            yield (cents / 100 for cents in everything)
            yield sums([*near[:3], *prices[:_FROM_RESULTS]])
            yield products(prices[:_FROM_RESULTS], self._counts)
        else:
            yield conversions({*everything, *near, *self._spelt}, figure.unit)
            yield (
                conversions(sums(self._of_the_turn[:_FROM_RESULTS]), figure.unit) if figure.digits > 1 else ()
            )
            yield products([*self._counts], self._counts)
            yield range(max(results.lengths, default=0) + 1)
            yield (len(self._talk.calls), *self._times_between())
            own = self._of_the_turn[:_AT_HAND]
            yield (abs(one + sign * other) for one in own for other in at_hand for sign in (1, -1))
        if figure.digits > 2 + is_money:
            yield products(at_hand, [*at_hand, *_PERIODS])

    @cached_property
    def _of_the_turn(self) -> list[float]:
        """The numbers in its results."""
        steps = self._steps[self._talk.turn_start(len(self._steps)) :]
        return _first((value for record in _numbers_in(steps).records for value in record), None)

    @cached_property
    def _said(self) -> list[Figure]:
        """In the conversation, latest first."""
        texts = [step.content for step in self._steps if step.type in ("user", "assistant", "response")]
        return [one for text in texts[:-7:-1] for one in [*figures_in((text or "")[:3000])][::-1]]

    @cached_property
    def _spelt(self) -> list[float]:
        """What the user and the answer have, in digits or in words."""
        asked = [step.content or "" for step in self._steps if step.type == "user"][-4:]
        return [value for text in asked for value in quantities(text[:3000])]

    @cached_property
    def _in_instructions(self) -> list[Figure]:
        return list(figures_in(str(self._talk.run.metadata.get("system_prompt") or "")))

    @cached_property
    def _counts(self) -> list[float]:
        """Of people, nights or items."""
        answer = quantities(self._talk.text(len(self._steps)))
        known = [*self._spelt, *self._results.lengths, *answer]
        return sorted({count for count in known if 1 < count <= _LARGEST_COUNT and count % 1 == 0})

    @cached_property
    def _results(self) -> _Results:
        return _numbers_in(self._steps)

    def _times_between(self) -> Iterator[float]:
        days = [_day(*found) for found in dict.fromkeys(_DATE.findall(self._given.in_run))][-_MOST_TIMES:]
        days += [started.toordinal()] if (started := self._talk.run.started_at) else []
        for first, last in combinations(filter(None, days), 2):
            between = abs(first - last)
            yield from (between, between + 1, between - 1, between / 7, between / 30.4, between / 365.25)
        clocks = list(dict.fromkeys(_CLOCK.findall(self._given.in_steps)))[-_MOST_TIMES:]
        for start, end in combinations([int(hours) * 60 + int(minutes) for hours, minutes in clocks], 2):
            yield from (abs(start - end), abs(start - end) / 60, abs(start - end) % 60)


def _numbers_in(steps: Sequence[Step]) -> _Results:
    found = _Results([], defaultdict(list), set(), [])

    def read(value: Any, path: str, within: tuple[int, ...], record: list[float]) -> None:
        if isinstance(value, dict):
            found.records.append(own := [])
            for name, item in value.items():  # A key with digits is an id, and its objects are alike.
                read(item, f"{path}.{name if name.replace('_', '').isalpha() else ''}", within, own)
            if len(own) == len(value) > 1:
                found.breakdowns.append(own)
        elif isinstance(value, list):
            found.lengths.add(len(value))
            found.records.append([])  # So that its place tells this list from every other.
            inner = (*within[:2], len(found.records))
            for item in value:
                read(item, path, inner, record)
        elif value is not None and not isinstance(value, bool):
            numbers = quantities(value) if isinstance(value, str) else [float(value)]
            found.lengths.update([value.count("\n") + 1] if isinstance(value, str) else ())
            record += map(abs, numbers)
            for place in within if numbers else ():
                found.columns[place, path] += numbers

    for step in reversed(steps):
        found.records.append(outer := [])
        within = (len(found.records), 0)
        read(parse_json(step.result), "", within, outer)
        read([one.content for one in step.documents] if step.documents else None, "", within, outer)
    return found._replace(records=[*filter(None, found.records)])


def _first(numbers: Iterable[float], most: int | None) -> list[float]:
    return list(dict.fromkeys(numbers))[:most]


def _is_rate(path: str) -> bool:
    return re.search(r"(?i)rate|percent|pct|discount|prozent|zins", path) is not None


def _day(year: str, month: str, day: str) -> int | None:
    try:
        return date(int(year), int(month), int(day)).toordinal()
    except ValueError:
        return None
