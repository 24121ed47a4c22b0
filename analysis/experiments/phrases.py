"""Figures in words, the same in tables and in a gate's messages."""

from collections.abc import Iterator

from ...model.wording import UNKNOWN
from .comparison import Comparison
from .report import Rate


def percent(share: float | None) -> str:
    """A share as a percentage. Only all is 100%, and only none is 0%."""
    if share is None:
        return UNKNOWN
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def interval_text(interval: tuple[float, float] | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else UNKNOWN


def rate_text(rate: Rate) -> str:
    return f"{percent(rate.pass_rate)} ({interval_text(rate.interval)})" if rate.interval else UNKNOWN


def points_text(difference: float | None, interval: tuple[float, float] | None) -> str:
    if difference is None or interval is None:
        return UNKNOWN
    return f"{100 * difference:+.1f} points ({100 * interval[0]:+.1f} to {100 * interval[1]:+.1f})"


def cautions(comparison: Comparison) -> Iterator[tuple[str, list[str]]]:
    """What makes the two sides less alike than they seem, each with the names concerned."""
    changed = [name for name, score in comparison.scores.items() if score.evaluator_changed]
    stale = [
        name for name, score in comparison.scores.items() if score.baseline.stale or score.candidate.stale
    ]
    for caution, names in (
        ("Only in the baseline, so left out", comparison.only_in_baseline),
        ("Only in the candidate, so left out", comparison.only_in_candidate),
        ("Cases that were edited in between", comparison.changed_cases),
        ("Scores whose evaluator changed in between", changed),
        ("Scores with stale verdicts", stale),
    ):
        if names:
            yield f"{caution} ({len(names):,})", names
