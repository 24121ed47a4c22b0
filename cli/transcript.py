"""One run, for reading."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..analysis.views.outline import Ties, outline
from ..model.annotation import SIGNAL, Annotation, RunSignal
from ..model.conversation import simulation_of
from ..model.diagnosis import Diagnosis
from ..model.divergence import divergence_of
from ..model.run import Run
from ..model.step import Step
from ..model.values import as_text
from ..model.wording import brief, counted
from . import figures
from .output import one_line, printable
from .rows import Rows

_SHOWN = 2000
_DOCUMENTS_SHOWN, _OF_A_DOCUMENT = 10, 300
_LABELS = {"action": "call", "tool_result": "result"}
_STYLES = {
    "user": "bold",
    "thinking": "dim",
    "action": "cyan",
    "tool_result": "cyan",
    "response": "bold green",
    "retrieval": "blue",
    "guardrail": "yellow",
    "approval": "yellow",
}
_NOT_RECORDED = Text("(not recorded)", "dim")


def transcript(run: Run, *, full: bool = False) -> Group:
    limit = None if full else _SHOWN
    sections: list[tuple[str, RenderableType | None]] = [
        ("Steps", _steps(run, limit) if run.steps else None),
        ("Diff", _text(run.diff, limit) if run.diff else None),
        ("Scores", _scores(run, limit) if run.scores else None),
        ("Diagnosis", _diagnosis(run.diagnosis, limit) if run.diagnosis else None),
        ("Signals", _lines([*map(_signal, run.signals)])),
        ("Annotations", _lines([_annotation(one) for one in run.annotations if one.kind != SIGNAL])),
        ("Disagreements", _lines(run.disagreements)),
        ("Gaps", _lines(run.gaps)),
    ]
    parts: list[RenderableType] = [_heading(run, limit)]
    for title, body in sections:
        if body is not None:
            parts += (Text(f"\n{title}", "bold"), body)
    return Group(*parts)


def _signal(one: RunSignal) -> str:
    return f"{one.name}{'' if one.step is None else f' at step {one.step}'}: {one.detail}"


def _annotation(one: Annotation) -> str:
    value = "" if one.value is None else f": {brief(one.value, 200)}"
    return f"{one.kind} {one.name}{value}" + f" (at {', '.join(f'step {n}' for n in one.steps)})" * bool(
        one.steps
    )


def _grid(*, wrapping: int, columns: int) -> Table:
    grid = Table.grid(padding=(0, 2))
    for place in range(columns):
        grid.add_column(overflow="fold", no_wrap=place != wrapping)
    return grid


def _ending(run: Run) -> str:
    """Why a played conversation ends with this run."""
    if divergence := divergence_of(run):
        return str(divergence)
    if not (simulation := simulation_of(run)) or not simulation.ended:
        return ""
    off_script = simulation.off_script and f"the user left its script: {simulation.off_script}"
    return "; ".join(filter(None, (simulation.ended.replace("_", " "), simulation.reason, off_script)))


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
        "team": one_line(", ".join(run.agents)) if len(run.agents) > 1 else None,
        "models": one_line(", ".join(run.models)) if len(run.models) > 1 else None,
        "case": one_line(", ".join(filter(None, case))),
        "conversation": one_line(run.conversation_id or ""),
        "user": one_line(run.user_id or ""),
        "ended": one_line(_ending(run)),
        "tags": one_line(", ".join(run.tags)),
        "status": figures.run_status(run),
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


def _steps(run: Run, limit: int | None) -> Rows:
    """Without a limit, no sub-agent's steps are folded away."""
    rows = []
    for place, (step, ties) in enumerate(zip(run.steps, outline(run), strict=True)):
        if limit and (fold := ties.fold) and not fold.is_open:
            if place == fold.first:
                summary = Text(f"> {one_line(fold.summary)}: see --full", "dim")
                rows.append(
                    ([(f"{place}-{fold.end - 1}", "dim"), ("folded", "dim"), ("", ""), ("", "")], summary)
                )
            continue
        name = step.kind or _LABELS.get(step.type, step.type)
        label = (name, "red" if step.failed else _STYLES.get(step.type, ""))
        who = "> " * min(step.depth, 5) + (f"{one_line(step.agent or '', 40)}: " if ties.names_agent else "")
        took = "" if step.duration_ms is None else figures.duration(step.duration_ms)
        body = Text.assemble((who, "dim"), _body(run, place, ties, limit))
        rows.append(([(str(place), "dim"), label, (step.source, "dim"), (took, "dim")], body))
    return Rows(rows)


def _body(run: Run, place: int, ties: Ties, limit: int | None) -> Text:
    step = run.steps[place]
    if step.type == "action":
        state = (f" ({step.state})" if step.state else "", "yellow")
        tool = (one_line(step.tool_name or "?", 100), "bold")
        return Text.assemble(tool, " ", _text(step.arguments, limit), state)
    if step.type == "tool_result":
        is_apart = ties.call is not None and not ties.is_alone
        tie = f"of {ties.call}, {one_line(run.steps[ties.call or 0].tool_name or '?', 100)}: " * is_apart
        failure = ("failed: " if step.failed else "", "red")
        value = step.error or step.result if step.failed else step.result
        return Text.assemble((tie, "dim"), failure, _text(value, limit))
    if step.type == "retrieval":
        return Text("\n").join([_titled(step, _text(step.content, limit)), *_documents(step, limit)])
    if step.type in ("guardrail", "approval"):
        return _titled(step, _text(step.content or "", limit))
    return _text(step.content, limit)


def _titled(step: Step, body: Text) -> Text:
    name = Text(one_line(step.name or step.tool_name or "", 100), "bold")
    outcome = Text(step.outcome or "", "green" if step.outcome in ("approved", "passed") else "yellow")
    return Text(" ").join(part for part in (name, outcome, body) if part)


def _documents(step: Step, limit: int | None) -> Iterator[Text]:
    if not step.documents:
        yield Text("(found nothing)" if step.documents == [] else "(documents not recorded)", "dim")
        return
    shown = step.documents[: limit and _DOCUMENTS_SHOWN]
    for rank, found in enumerate(shown, 1):
        score = None if found.score is None else f"score {found.score:.4g}"
        facts = one_line(", ".join(dict.fromkeys(filter(None, (found.id, found.source, score)))), 200)
        yield Text.assemble(
            (f"{rank}. {facts}{': ' * bool(facts)}", "dim"), _text(found.content, limit and _OF_A_DOCUMENT)
        )
    if more := len(step.documents) - len(shown):
        yield Text(f"… {counted(more, 'more document')}: see --full", "dim")


def _scores(run: Run, limit: int | None) -> Table:
    grid = _grid(wrapping=3, columns=4)
    for name, score in run.scores.items():
        value = "" if score.value is None else f"{score.value:.4g}"
        grid.add_row(one_line(name, 64), figures.verdict(score), value, _text(score.explanation or "", limit))
    return grid


def _diagnosis(found: Diagnosis, limit: int | None) -> Text:
    where = "" if found.step is None else f" at step {found.step}"
    who = f", {one_line(found.agent, 100)}" if found.agent else ""
    quote = ("\n> ", _text(found.evidence, limit)) if found.evidence else ()
    return Text.assemble((found.category, "red"), f"{where}{who}: ", _text(found.reason, limit), *quote)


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
