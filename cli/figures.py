"""Durations, counts, costs and verdicts as people read them. A dash is unknown."""

from collections.abc import Mapping

from rich.text import Text

from ..model.run import Run
from ..model.score import Score
from ..model.usage import Tokens
from ..model.wording import UNKNOWN as UNKNOWN
from ..model.wording import cost as cost
from ..model.wording import duration as duration
from .output import one_line

STYLES = {
    "ok": "green",
    "pass": "green",
    "fail": "bold red",
    "error": "red",
    "timeout": "red",
    "skipped": "yellow",
}


def count(number: int | None) -> str:
    return UNKNOWN if number is None else f"{number:,}"


def tokens(usage: Tokens) -> str:
    if usage.input_tokens is None and usage.output_tokens is None:
        return UNKNOWN
    return f"{count(usage.input_tokens)} in, {count(usage.output_tokens)} out"


def status(name: str) -> Text:
    return Text(name, STYLES.get(name, ""))


def run_status(run: Run) -> Text:
    """A run that was paused, cancelled or blocked says so, unless it failed."""
    if not run.complete:
        return Text("in progress", "yellow")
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
