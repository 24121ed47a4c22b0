"""Figures in words, the same in the terminal, in Markdown and in a gate's messages."""

from collections.abc import Iterator

from ...model.wording import UNKNOWN, cost, duration
from .comparison import Comparison, Flip, ScoreComparison
from .report import AgentReport, Effort, Rate, Total


def percent(share: float | None) -> str:
    """A share as a percentage. Only all is 100%, and only none is 0%."""
    if share is None:
        return UNKNOWN
    return f"{min(max(share, 0.001), 0.999) if 0 < share < 1 else share:.1%}"


def unknown_text(total: Total) -> str:
    return f" (unknown for {total.unknown:,} runs)" if total.unknown and total.total is not None else ""


def effort_rows(*efforts: Effort | AgentReport) -> Iterator[tuple[str, ...]]:
    """What a run takes on average. Each row has a name, and a cell for each of `efforts`."""

    def cells(effort: Effort | AgentReport) -> Iterator[str]:
        for tokens in (effort.input_tokens, effort.output_tokens):
            yield UNKNOWN if tokens.mean is None else f"{tokens.mean:,.0f}{unknown_text(tokens)}"
        yield cost(effort.cost_usd.mean) + unknown_text(effort.cost_usd)
        latency = effort.latency_ms
        yield from map(duration, (latency.p50, latency.p95) if latency else (None, None))

    names = ("tokens in", "tokens out", "cost", "p50 latency", "p95 latency")
    return zip(names, *map(cells, efforts), strict=True)


def undecided_text(rate: Rate) -> str:
    """The runs that are no part of a rate for a reason that somebody should look into."""
    counts = {"with an error": rate.error, "stale": rate.stale, "not judged by this version": rate.outdated}
    return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)


def interval_text(interval: tuple[float, float] | None) -> str:
    return f"{percent(interval[0])} to {percent(interval[1])}" if interval else UNKNOWN


def rate_text(rate: Rate) -> str:
    return f"{percent(rate.pass_rate)} ({interval_text(rate.interval)})" if rate.interval else UNKNOWN


def change_text(score: ScoreComparison) -> str:
    return points_text(score.difference, score.interval)


def points_text(difference: float | None, interval: tuple[float, float] | None) -> str:
    if difference is None or interval is None:
        return UNKNOWN
    return f"{100 * difference:+.1f} points ({100 * interval[0]:+.1f} to {100 * interval[1]:+.1f})"


def counts_text(rate: Rate) -> str:
    return f"{rate.passed:,}/{rate.failed:,}/{rate.error:,}/{rate.skipped:,}"


def flip_text(flip: Flip) -> str:
    return " → ".join(f"{side.passes}/{side.trials}" for side in (flip.baseline, flip.candidate))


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
