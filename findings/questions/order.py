"""The order in which runs are read: the likeliest first, with a random sample among them."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from ...model.run import Run, has_failed
from ...model.values import digest
from ...store.words import spaced_words

_RANDOM_EVERY, _MOST_TEACHING, _STEM, _LONGEST = 3, 30, 6, 2000
_TROUBLE = 0.05


def shuffled(question: str, run_id: str) -> str:
    """A key that sorts runs at random, and alike for the same question, so that its replies are reused."""
    return digest([question, run_id])


def terms_of(text: str) -> frozenset[str]:
    return frozenset(word[:_STEM] for word in spaced_words(text[:_LONGEST]).split() if word.isalpha())


def run_terms(run: Run) -> frozenset[str]:
    return terms_of(run.input or "") | terms_of(run.output or "") | terms_of(run.error or "")


class Order:
    """A run is likely if it resembles the question or a hit, and unlikely if it resembles only misses."""

    def __init__(
        self, question: str, random_ids: Sequence[str], runs: Iterator[Run], by_meaning: Mapping[str, float]
    ) -> None:
        self._random, self._taken = iter(random_ids), set[str]()
        self._terms: dict[str, frozenset[str]] = {}
        self._likelihood: dict[str, float] = {}
        for run in runs:
            self._terms[run.id] = run_terms(run)
            trouble = _TROUBLE * (has_failed(run) or bool(run.signals))
            self._likelihood[run.id] = trouble + by_meaning.get(run.id, 0)
        counts = Counter(term for terms in self._terms.values() for term in terms)
        self._weights = {term: math.log(1 + len(self._terms) / count) ** 2 for term, count in counts.items()}
        self._sizes = {run_id: self._weight(terms) ** 0.5 for run_id, terms in self._terms.items()}
        self._taught = Counter[bool]()
        self._shift(terms_of(question), 1)

    def next(self) -> str | None:
        if self._likelihood and len(self._taken) % _RANDOM_EVERY < _RANDOM_EVERY - 1:
            run_id: str | None = max(self._likelihood, key=self._likelihood.__getitem__)
        else:
            run_id = next((one for one in self._random if one not in self._taken), None)
        if run_id:
            self._taken.add(run_id)
            self._likelihood.pop(run_id, None)
        return run_id

    def learn(self, run: Run, *, is_hit: bool) -> None:
        self._taught[is_hit] += 1
        if self._taught[is_hit] <= _MOST_TEACHING:
            self._shift(run_terms(run), 1 if is_hit else -0.2)

    def _shift(self, terms: frozenset[str], by: float) -> None:
        size = self._weight(terms) ** 0.5
        for run_id in self._likelihood:
            if shared := self._weight(terms & self._terms[run_id]):
                self._likelihood[run_id] += by * shared / (size * self._sizes[run_id])

    def _weight(self, terms: frozenset[str]) -> float:
        return math.fsum(self._weights.get(term, 0) for term in terms)
