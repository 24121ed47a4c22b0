"""One run, for reading."""

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..model.run import Run
from ..model.step import Step
from ..model.values import as_text
from ..model.wording import counted
from . import figures
from .output import one_line, printable

_SHOWN = 2000
_LABELS = {"action": "call", "tool_result": "result"}
_STYLES = {
    "user": "bold",
    "thinking": "dim",
    "action": "cyan",
    "tool_result": "cyan",
    "response": "bold green",
}
_NOT_RECORDED = Text("(not recorded)", "dim")


def transcript(run: Run, *, full: bool = False) -> Group:
    limit = None if full else _SHOWN
    sections: list[tuple[str, RenderableType | None]] = [
        ("Steps", _steps(run, limit) if run.steps else None),
        ("Diff", _text(run.diff, limit) if run.diff else None),
        ("Scores", _scores(run, limit) if run.scores else None),
        ("Disagreements", _lines(run.disagreements)),
        ("Gaps", _lines(run.gaps)),
    ]
    parts: list[RenderableType] = [_heading(run, limit)]
    for title, body in sections:
        if body is not None:
            parts += (Text(f"\n{title}", "bold"), body)
    return Group(*parts)


def _grid(*, wrapping: int, columns: int) -> Table:
    grid = Table.grid(padding=(0, 2))
    for place in range(columns):
        grid.add_column(overflow="fold", no_wrap=place != wrapping)
    return grid


def _heading(run: Run, limit: int | None) -> Table:
    usage = run.usage
    case = [run.experiment, run.case_id, None if run.trial is None else f"trial {run.trial}"]
    case.append(None if run.turn is None else f"turn {run.turn}")
    used = [
        figures.tokens(usage),
        counted(usage.llm_calls, "model call") if usage.llm_calls else None,
    ]
    rows: dict[str, str | Text | None] = {
        "run": run.id,
        "agent": one_line(", ".join(dict.fromkeys(filter(None, (run.agent, run.version, run.model))))),
        "case": one_line(", ".join(filter(None, case))),
        "conversation": one_line(run.conversation_id or ""),
        "user": one_line(run.user_id or ""),
        "status": figures.status(run.status),
        "error": run.error and _text(run.error, limit),
        "started": f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S %Z}" if run.started_at else None,
        "took": figures.duration(run.duration_ms),
        "tokens": ", ".join(filter(None, used)),
        "cost": figures.cost(usage.cost_usd),
    }
    for name, text in (("input", run.input), ("output", run.output)):
        if text and all(step.content != text for step in run.steps):
            rows[name] = _text(text, limit)
    grid = _grid(wrapping=1, columns=2)
    for name, value in rows.items():
        if value:
            grid.add_row(Text(name, "dim"), value)
    return grid


def _steps(run: Run, limit: int | None) -> Table:
    grid = _grid(wrapping=4, columns=5)
    for place, step in enumerate(run.steps):
        label = Text(_LABELS.get(step.type, step.type), "red" if step.failed else _STYLES.get(step.type, ""))
        body = _body(step, limit)
        if step.depth:
            body = Text.assemble(
                (f"{'> ' * min(step.depth, 5)}{one_line(step.agent or '', 40)}: ", "dim"), body
            )
        took = "" if step.duration_ms is None else figures.duration(step.duration_ms)
        grid.add_row(Text(str(place), "dim"), label, Text(step.source, "dim"), Text(took, "dim"), body)
    return grid


def _body(step: Step, limit: int | None) -> Text:
    if step.type == "action":
        return Text.assemble(
            (one_line(step.tool_name or "?", 100), "bold"), " ", _text(step.arguments, limit)
        )
    if step.failed:
        return Text.assemble(("failed: ", "red"), _text(step.error or step.result, limit))
    return _text(step.result if step.type == "tool_result" else step.content, limit)


def _scores(run: Run, limit: int | None) -> Table:
    grid = _grid(wrapping=3, columns=4)
    for name, score in run.scores.items():
        value = "" if score.value is None else f"{score.value:.4g}"
        grid.add_row(one_line(name, 64), figures.verdict(score), value, _text(score.explanation or "", limit))
    return grid


def _lines(lines: list[str]) -> Text | None:
    return Text("\n".join(map(one_line, lines))) if lines else None


def _text(value: object, limit: int | None) -> Text:
    if value is None:
        return _NOT_RECORDED
    text = as_text(value)
    if limit is None or len(text) <= limit:
        return Text(printable(text))
    return Text.assemble(
        printable(text[:limit]), (f"… {len(text) - limit:,} more characters: see --full", "dim")
    )
