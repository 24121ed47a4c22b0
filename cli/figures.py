"""Durations, counts, costs and verdicts as people read them. A dash is unknown."""

from collections.abc import Mapping

from rich.text import Text

from ..model.run import Run
from ..model.score import Score
from ..model.usage import Tokens
from .output import one_line

UNKNOWN = "-"
STYLES = {
    "ok": "green",
    "pass": "green",
    "fail": "bold red",
    "error": "red",
    "timeout": "red",
    "skipped": "yellow",
}


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds < 999.5:
        return f"{milliseconds:.1f} ms" if milliseconds < 9.95 else f"{milliseconds:.0f} ms"
    seconds = milliseconds / 1000
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def cost(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    return f"${dollars:,.2f}" if dollars >= 1 else f"${dollars:.4f}" if dollars >= 1e-4 else f"${dollars:.6f}"


def tokens(usage: Tokens) -> str:
    if usage.input_tokens is None and usage.output_tokens is None:
        return UNKNOWN
    return f"{count(usage.input_tokens)} in, {count(usage.output_tokens)} out"


def status(name: str) -> Text:
    return Text(name, STYLES.get(name, ""))


def run_status(run: Run) -> Text:
    """A run that was paused, cancelled or blocked says so, unless it failed."""
    return Text(run.stop_reason, "yellow") if run.stop_reason and run.status == "ok" else status(run.status)


def verdict(score: Score) -> Text:
    return Text.assemble(status(score.status), (" (stale)" if score.stale else "", "yellow"))


def verdicts(scores: Mapping[str, Score]) -> Text:
    """How many passed, and each of the others by name."""
    others = {name: score for name, score in scores.items() if score.status != "pass" or score.stale}
    parts = [Text.assemble(one_line(name, 24), " ", verdict(score)) for name, score in others.items()]
    if passed := len(scores) - len(others):
        parts.append(Text(f"{passed} pass", STYLES["pass"]))
    return Text(", ").join(parts)
