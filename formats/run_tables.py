"""Runs, or their parts, as rows of typed columns. CSV, Parquet and data frames all hold these."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from ..model.errors import BadInput
from ..model.run import Run, comments
from ..model.score import standing, worst_verdict
from ..model.validation import choices
from ..model.values import as_text

# Data of any shape is `text`, as JSON. A spreadsheet's cell joins `words` by spaces, and `lines` by breaks.
Kind = Literal["text", "integer", "real", "boolean", "time", "words", "lines"]
Row = dict[str, Any]


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, Kind]
    fields_of: Callable[[Run], Iterable[Row]]

    def rows(self, runs: Iterable[Run]) -> Iterator[list[Any]]:
        for run in runs:
            for fields in self.fields_of(run):
                yield [_as(kind, fields.get(name)) for name, kind in self.columns.items()]

    def only(self, names: Iterable[str]) -> "Table":
        wanted = list(names)
        for name in wanted:
            if name not in self.columns:
                raise BadInput(f"no column {name!r}; {choices(name, self.columns)}")
        return Table({name: self.columns[name] for name in wanted}, self.fields_of)


def _columns(*groups: tuple[Kind, str]) -> dict[str, Kind]:
    return {name: kind for kind, names in groups for name in names.split()}


_TOKENS: tuple[tuple[Kind, str], ...] = (
    ("integer", "input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens"),
    ("real", "cost_usd"),
)
_BEFORE_SCORES = _columns(
    ("text", "id"),
    ("time", "started_at"),
    ("text", "agent service version model experiment case_id"),
    ("integer", "trial turn"),
    ("text", "conversation_id user_id status error input output"),
    ("real", "duration_ms"),
    *_TOKENS,
    ("integer", "llm_calls tool_call_count failed_tool_count"),
    ("words", "tools"),
    ("lines", "gaps"),
)
_AFTER_SCORES = _columns(
    ("text", "verdict stop_reason experiment_id"),
    ("words", "failed_tools"),
    ("lines", "comments tags"),
    ("text", "diagnosis.category diagnosis.reason metadata environment prompt_id"),
    ("words", "signals"),
)


def _run(run: Run) -> Iterator[Row]:
    row = dict(run) | dict(run.usage) | _tool_use(run)
    row["verdict"] = worst_verdict(map(standing, run.scores.values()))
    row["metadata"] = run.metadata or None
    row["prompt_id"] = run.prompt_id
    row["signals"] = [one.name for one in run.signals]
    row["comments"] = comments(run)
    nested = {f"scores.{name}": dict(score) for name, score in run.scores.items()}
    nested |= {"attributes": run.attributes, "diagnosis": dict(run.diagnosis or {})}
    yield row | {f"{name}.{key}": value for name, fields in nested.items() for key, value in fields.items()}


def _tool_use(run: Run) -> Row:
    """Counted as queries count. What the evidence does not show is unknown, not zero."""
    calls = run.tool_calls
    if not calls and run.gap("tool_calls") is not None:
        return {}
    made = [call for call in calls if call.state not in ("pending", "denied")]
    failed = [call.name or "?" for call in made if call.failed]
    row: Row = {"tool_call_count": len(made), "tools": [call.name or "?" for call in calls]}
    if failed or run.gap("tool_failures") is None:
        row |= {"failed_tool_count": len(failed), "failed_tools": failed}
    return row


def _steps(run: Run) -> Iterator[Row]:
    for place, step in enumerate(run.steps):
        documents = None if step.documents is None else [found.model_dump() for found in step.documents]
        yield dict(step) | {"run_id": run.id, "step": place, "documents": documents}


def _tool_calls(run: Run) -> Iterator[Row]:
    for call in run.tool_calls:
        yield dict(call) | {"run_id": run.id, "started_at": run.steps[call.step].started_at}


def _model_calls(run: Run) -> Iterator[Row]:
    return (dict(call) | {"run_id": run.id} for call in run.model_calls)


def _scores(run: Run) -> Iterator[Row]:
    of_run = {name: getattr(run, name) for name in ("agent", "experiment", "case_id", "trial", "turn")}
    return (dict(score) | of_run | {"run_id": run.id, "name": name} for name, score in run.scores.items())


def _annotations(run: Run) -> Iterator[Row]:
    return (dict(one) | {"run_id": run.id} for one in run.annotations)


_OF_PARTS = {
    "annotations": Table(_columns(("text", "run_id kind name value steps")), _annotations),
    "steps": Table(
        _columns(
            ("text", "run_id"),
            ("integer", "step"),
            ("text", "type agent"),
            ("integer", "depth"),
            ("text", "content tool_name tool_call_id arguments result"),
            ("boolean", "failed"),
            ("text", "error kind state name outcome documents source span_id"),
            ("time", "started_at"),
            ("real", "duration_ms"),
        ),
        _steps,
    ),
    "tool_calls": Table(
        _columns(
            ("text", "run_id"),
            ("integer", "step"),
            ("text", "name agent state arguments result"),
            ("boolean", "failed"),
            ("text", "error kind id span_id"),
            ("time", "started_at"),
            ("real", "duration_ms"),
        ),
        _tool_calls,
    ),
    "model_calls": Table(
        _columns(
            ("text", "run_id model agent"),
            ("time", "started_at"),
            ("real", "duration_ms"),
            *_TOKENS,
            ("text", "error span_id"),
        ),
        _model_calls,
    ),
    "scores": Table(
        _columns(
            ("text", "run_id name status"),
            ("real", "value"),
            ("text", "category explanation evaluator"),
            ("boolean", "stale"),
            ("time", "scored_at"),
            ("text", "agent experiment case_id"),
            ("integer", "trial turn"),
            ("text", "kind"),
        ),
        _scores,
    ),
}


def table_of(of: str, runs: Iterable[Run]) -> Table:
    """The table of that name. That of runs reads `runs`, to get columns for each score and attribute."""
    if of in _OF_PARTS:
        return _OF_PARTS[of]
    if of != "runs":
        raise BadInput(f"there is no table of {of!r}; {choices(of, ['runs', *_OF_PARTS])}")
    scores: set[str] = set()
    attributes: dict[str, set[Kind]] = {}
    for run in runs:
        scores.update(run.scores)
        for key, value in run.attributes.items():
            if value is not None:
                attributes.setdefault(key, set()).add(_kind_of(value))

    def scored(**parts: Kind) -> dict[str, Kind]:
        return {f"scores.{name}.{part}": kind for name in sorted(scores) for part, kind in parts.items()}

    # Spreadsheets refer to columns by their place, so new ones go last.
    columns = _BEFORE_SCORES | scored(status="text", value="real") | _AFTER_SCORES
    columns |= scored(category="text", stale="boolean")
    return Table(
        columns | {f"attributes.{key}": _common(attributes[key]) for key in sorted(attributes)}, _run
    )


def _kind_of(value: Any) -> Kind:
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, int):
        return "integer" if -(2**63) <= value < 2**63 else "text"
    return "real" if isinstance(value, float) else "text"


def _common(kinds: set[Kind]) -> Kind:
    return next(iter(kinds)) if len(kinds) == 1 else "real" if kinds == {"integer", "real"} else "text"


def _as(kind: Kind, value: Any) -> Any:
    if value is None or kind in ("time", "words", "lines"):
        return value
    if kind == "text":
        return as_text(value)
    if kind == "real" and _kind_of(value) == "integer":
        return float(value)
    return value if _kind_of(value) == kind else None  # A run may have come since the columns were chosen.
