"""Whether a figure of an answer follows from the numbers that the agent had.

Any small number follows somehow from enough others. So the fewer digits a figure has, the fewer numbers are
tried: those of the thing that its sentence names, and those that are near it in the talk.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import combinations

from .arithmetic import Way, both_ways, of_column, of_rates, percentages, sums, sums_of_three, together
from .given import Given
from .numbers import Figure, conversions, figures_in, figures_of_prompt, quantities
from .results import Results
from .talk import Talk

_OF_MONEY = re.compile(
    r"(?i)pric|amount|total|cost|fee|balance|pa[iy]|charge|refund|tax|limit|usd|eur|cents|betrag|preis|saldo"
    r"|geb(ü|ue)hr|kosten|summe|precio|importe|prix|montant"
)
_OF_A_RATE = re.compile(r"(?i)percent|pct|discount|prozent|zins|tax_?rate|vat$")
_DATE = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)")
_CLOCK = re.compile(r"(?<![\d:])([01]?\d|2[0-3]):([0-5]\d)")
_PERIODS = (7, 12, 24, 30, 31, 52, 60, 365, 730)
_FEW, _SOME, _MANY = 6, 20, 80
_LARGEST_COUNT, _READ_OF_A_MESSAGE = 31, 3000


class Working:
    def __init__(self, talk: Talk, place: int, given: Given, figures: Sequence[Figure]) -> None:
        self._talk, self._steps, self._given, self._figures = talk, talk.steps[:place], given, figures
        self._turn = talk.turn_start(place)
        self._known: dict[str, bool] = {}

    @cached_property
    def of_the_turn(self) -> Results:
        return Results(self._steps[self._turn :])

    def leads_to(self, figure: Figure) -> bool:
        """A total may stand before the parts that it is the sum of, so a second round tries those first."""
        if self._is_known(figure) or self._follows(figure):
            return True
        others = [one for one in self._near(figure) if one.is_telling and not self._is_known(one)]
        return bool([one for one in others if self._follows(one)]) and self._follows(figure)

    def _follows(self, figure: Figure) -> bool:
        self._known[figure.written] = any(way.reaches(figure.spans) for way in self._ways_to(figure))
        return self._known[figure.written]

    def _is_known(self, figure: Figure) -> bool:
        if figure.written not in self._known:
            self._known[figure.written] = self._given.has_as_spelt(figure) or figure.is_among(
                self.of_the_turn.numbers
            )
        return self._known[figure.written]

    def _near(self, figure: Figure) -> list[Figure]:
        at = next(at for at, one in enumerate(self._figures) if one is figure)
        places = range(max(0, at - _SOME), min(len(self._figures), at + _SOME))
        others = (self._figures[other] for other in sorted(places, key=lambda other: abs(other - at + 0.25)))
        return [one for one in others if one.values != figure.values and one.is_money >= figure.is_money]

    def _ways_to(self, figure: Figure) -> Iterator[Way]:
        """The likeliest and cheapest first."""
        now, is_exact = self.of_the_turn, figure.digits > 3
        shown = _first(value for one in self._near(figure) if self._is_known(one) for value in one.values)
        named = [
            n for one in now.records if any(x in figure.sentence for x in one.names) for n in one.numbers
        ]
        few = (
            now.numbers if len(now.numbers) <= (_MANY if is_exact else _SOME // (1 + figure.is_money)) else []
        )
        close = _first([*shown[:_FEW], *named[:_SOME], *few])
        if not figure.is_money:
            yield Way(conversions(now.numbers, figure.unit))
        yield Way(sums(close))
        yield Way(value for column in self._columns(now, figure) for value in of_column(column))
        if figure.is_money:
            yield Way(close, self._prices_factors(is_exact or bool(named)))

        if self._given.has(figure):  # That takes a look at everything, so it waits until here.
            yield Way(figure.values)
        results = now if not self._turn else self._of_all_turns
        columns = self._columns(results, figure)
        said = [value for one in self._said if one.is_money >= figure.is_money for value in one.values]
        totals = _first(abs(sum(column)) for column in columns)[: _FEW + 2]
        near = _first([*shown[:_FEW], *_first(said)[: _SOME if is_exact else _FEW - 1], *totals])
        told = [value for one in self._instructed if one.is_money >= figure.is_money for value in one.values]
        wide = _first([*close, *near, *self._asked, *told[:_SOME]])
        yield Way(sums(near))
        yield Way(value for column in columns for value in of_column(column))
        yield Way(sums_of_three(_first([*shown[:3], *totals[:2], *said, *shown])[: _FEW + 1]))
        yield Way(sum(shown[:end]) for end in range(3, len(shown) + 1))
        if figure.is_money:
            yield from self._ways_to_an_amount(figure, near, told, wide, results)
        elif figure.is_percentage:
            yield Way(percentages(wide[:_MANY]))
            yield Way(percentages(range(1, min(max(results.lengths, default=0), 2 * _SOME) + 1)))
            yield Way(results.numbers, [100])
            yield Way(sums([*self._rates, 100]))
        else:
            yield from self._ways_to_a_measure(figure, near, told, wide, results)
        for record in (_first(one.numbers)[:_SOME] for one in results.records if len(one.numbers) > 1):
            yield Way(sums(record))
            yield Way(percentages(record)) if figure.is_percentage else Way(record, both_ways(record))

    def _ways_to_an_amount(
        self, figure: Figure, near: list[float], told: list[float], wide: list[float], results: Results
    ) -> Iterator[Way]:
        is_exact, counts = figure.digits > 3, both_ways(self._counts)
        yield Way([*near, *told[:_FEW]], self._prices_factors(is_exact))
        yield Way(near[:3], both_ways(_PERIODS))
        yield Way((max(column) - min(column) for column in self.of_the_turn.columns.values()), counts)
        yield Way(results.numbers, [0.01])  # Cents.
        yield Way(sums([*near[:3], *told[:_FEW]]))
        yield Way(sums(wide[:_MANY] if is_exact else _first([*near[:3], *near[_FEW:]])[:_FEW]), counts)
        if is_exact:
            yield Way(wide, both_ways([*wide, *_PERIODS]))
            yield Way(results.numbers[: 2 * _MANY], together(counts, of_rates(self._rates)))
            yield Way(self.of_the_turn.numbers[:_MANY], [count / 2 for count in self._counts])
            yield Way(sums(near[:_FEW]), of_rates(self._rates))
        else:
            yield Way(wide, [price for price in told if price < 1])

    def _ways_to_a_measure(
        self, figure: Figure, near: list[float], told: list[float], wide: list[float], results: Results
    ) -> Iterator[Way]:
        own = self.of_the_turn.numbers[:_SOME]
        yield Way(conversions({*results.numbers, *near, *self._asked}, figure.unit))
        yield Way(conversions(sums(own[:_FEW]), figure.unit))
        yield Way([*near, *self._counts], {*both_ways([*self._counts, *near]), *of_rates(self._rates)})
        yield Way(
            [*range(max(results.lengths, default=0) + 1), len(self._talk.calls), *self._times_between()]
        )
        yield Way(abs(one + sign * other) for one in own for other in wide for sign in (1, -1))
        if figure.digits > 2 or figure.values[0] % 1:
            yield Way(
                [*own, *near[:_FEW], *self._asked],
                both_ways([*near[:3], *self._asked, *own[:3], *_PERIODS, 5]),
            )
            yield Way([*own[:3], *near[:2]], both_ways(told[:_FEW]))

    def _prices_factors(self, all_at_once: bool) -> set[float]:
        """So many of it, with tax, in another currency."""
        exchange = [one for one in (*self.of_the_turn.numbers, *self._asked) if one % 1 and one < 10]
        lone = [r.numbers for r in self.of_the_turn.records if 0 < len(r.numbers) < 3]
        exchange = _first([*(one for numbers in lone for one in numbers if one % 1), *exchange])
        kinds = (
            both_ways(self._counts),
            of_rates(self._rates),
            both_ways(exchange[: 1 if len(exchange) > 3 else 3]),
        )
        return together(*kinds) if all_at_once else {factor for kind in kinds for factor in kind}

    def _columns(self, results: Results, figure: Figure) -> list[list[float]]:
        alike = [
            c for (_, path), c in results.columns.items() if not figure.is_money or _OF_MONEY.search(path)
        ]
        distinct = dict.fromkeys(map(tuple, (*results.breakdowns, *(alike or results.columns.values()))))
        return [*map(list, distinct)]

    @cached_property
    def _of_all_turns(self) -> Results:
        return Results(self._steps)

    @cached_property
    def _said(self) -> list[Figure]:
        """In the conversation, latest first."""
        texts = [step.content or "" for step in self._steps if step.type in ("user", "assistant", "response")]
        return [one for text in texts[::-1][:_FEW] for one in [*figures_in(text[:_READ_OF_A_MESSAGE])][::-1]]

    @cached_property
    def _asked(self) -> list[float]:
        """What the user has said lately, in digits or in words."""
        asked = [step.content or "" for step in reversed(self._steps) if step.type == "user"][:4]
        return _first(value for text in asked for value in quantities(text[:_READ_OF_A_MESSAGE]))[:_SOME]

    @cached_property
    def _instructed(self) -> Sequence[Figure]:
        return figures_of_prompt(str(self._talk.run.metadata.get("system_prompt") or ""))

    @cached_property
    def _rates(self) -> list[float]:
        given = [v for (_, path), c in self.of_the_turn.columns.items() if _OF_A_RATE.search(path) for v in c]
        said = [
            v
            for one in (*self._figures, *self._said, *self._instructed)
            if one.is_percentage
            for v in one.values
        ]
        return _first(
            abs(rate) * (100 if abs(rate) < 1 and rate in given else 1) for rate in (*given, *said)
        )[:_FEW]

    @cached_property
    def _counts(self) -> list[float]:
        """Of people, nights or items."""
        arguments = [step.arguments for step in self._steps if isinstance(step.arguments, dict)][-_FEW:]
        known = [*self._asked, *(v for given in arguments for v in given.values() if type(v) is int)]
        known += [
            one.values[0]
            for one in self._figures
            if not (one.is_money or one.is_percentage) and self._is_known(one)
        ][:3]
        known += [length for length in self.of_the_turn.lengths if length < _FEW]
        return _first([*(count for count in known if 1 < count <= _LARGEST_COUNT and count % 1 == 0), 2])[
            :_FEW
        ]

    def _times_between(self) -> Iterator[float]:
        days = [_day(*found) for found in dict.fromkeys(_DATE.findall(self._given.in_run))][-_SOME:]
        days += [started.toordinal()] if (started := self._talk.run.started_at) else []
        for first, last in combinations(filter(None, days), 2):
            between = abs(first - last)
            yield from (between, between + 1, between - 1, between / 7, between / 30.4, between / 365.25)
        clocks = list(dict.fromkeys(_CLOCK.findall(self._given.in_steps)))[-_SOME:]
        for start, end in combinations([int(hours) * 60 + int(minutes) for hours, minutes in clocks], 2):
            yield from (abs(start - end), abs(start - end) / 60, abs(start - end) % 60)


def _first(numbers: Iterable[float]) -> list[float]:
    return list(dict.fromkeys(numbers))


def _day(year: str, month: str, day: str) -> int | None:
    try:
        return date(int(year), int(month), int(day)).toordinal()
    except ValueError:
        return None
