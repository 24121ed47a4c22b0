"""One run, whole or in the parts that its page loads."""

from typing import Annotated

from fastapi import APIRouter, Path
from pydantic import BaseModel, ConfigDict, Field

from ...model.run import Run, RunStatus
from ...model.score import Score
from ...model.usage import Usage
from ...model.values import Text, Time
from ...project.conversations import turns_of
from ...scoring.labels import DEFAULT_NAME, label_run
from ...store.fields import verdict_values
from ..access import Refused
from ..shown import Shown, ShownStep, shown, shown_step, shown_values
from .parameters import Limit, Start, ThisRun, ThisSite, Whole
from .runs import RunRow, run_rows

router = APIRouter(prefix="/runs/{run_id}", tags=["a run"])

_FACTS = (
    *("id", "trace_ids", "agent", "service", "version", "model", "connector", "conversation_id", "user_id"),
    *("experiment", "experiment_id", "case_id", "trial", "turn", "span_count", "log_count"),
)


class RunSummary(BaseModel):
    id: str
    revision: str = Field(description="Changes whenever the run or its scores do.")
    agent: str | None
    model: str | None
    connector: str | None
    conversation_id: str | None
    experiment: str | None
    experiment_id: str | None
    case_id: str | None
    trial: int | None
    turn: int | None
    status: RunStatus
    verdict: str | None
    started_at: Time | None
    duration_ms: float | None
    usage: Usage
    step_count: int
    span_count: int
    log_count: int
    has_diff: bool
    gaps: list[str]
    disagreements: list[str]
    scores: dict[str, Score]
    error: Shown | None
    input: Shown | None = Field(description="Only if no step holds it.")
    output: Shown | None = Field(description="Only if no step holds it.")


@router.get("")
def read_run(opened: ThisRun) -> Run:
    """The whole run, as `runs show --json` prints it. Any unique start of an id will do."""
    return opened.run


@router.get("/summary")
def read_summary(opened: ThisRun, whole: Whole = False) -> RunSummary:
    """The run without its steps."""
    run = opened.run
    said = {step.content for step in run.steps}
    texts = {"error": run.error} | {
        name: None if text in said else text for name, text in (("input", run.input), ("output", run.output))
    }
    return RunSummary(
        **dict(run) | {name: shown(text, whole) for name, text in texts.items()},
        revision=opened.revision,
        verdict=verdict_values(run.scores)["verdict"],
        step_count=len(run.steps),
        has_diff=run.diff is not None,
    )


@router.get("/steps")
def list_steps(opened: ThisRun, start: Start = 0, limit: Limit = 100) -> list[ShownStep]:
    """Steps with long values cut."""
    return [shown_step(step, n) for n, step in enumerate(opened.run.steps[start : start + limit], start)]


@router.get("/steps/{place}")
def read_step(opened: ThisRun, place: Annotated[int, Path(ge=0)], whole: Whole = False) -> ShownStep:
    if place >= len(opened.run.steps):
        raise Refused(404, f"the run has {len(opened.run.steps)} steps")
    return shown_step(opened.run.steps[place], place, whole)


@router.get("/attributes")
def read_attributes(opened: ThisRun, whole: Whole = False) -> dict[str, dict[str, Shown | None]]:
    """The run's identity, usage, listed attributes, metadata and case, each as a table."""
    run = opened.run
    tables = {
        "run": run.model_dump(include=set(_FACTS), exclude_none=True),
        "usage": run.usage.model_dump(exclude_none=True),
        "attributes": run.attributes,
        "metadata": run.metadata,
        "case": run.case.model_dump(exclude_defaults=True) if run.case else {},
    }
    return {name: shown_values(values, whole) for name, values in tables.items() if values}


@router.get("/diff")
def read_diff(opened: ThisRun) -> str | None:
    """What a coding agent changed in its workspace."""
    return opened.run.diff


@router.get("/turns")
def list_turns(site: ThisSite, opened: ThisRun) -> list[RunRow]:
    """The runs of its conversation, itself among them, oldest first. At most the newest 200."""
    store = site.project.store
    return run_rows(store, sorted(turns_of(store, opened.run), key=lambda run: run.turn or 0))


class Label(BaseModel):
    model_config = ConfigDict(extra="forbid")

    passed: bool
    note: Annotated[Text, Field(max_length=10_000)] | None = None
    name: str = DEFAULT_NAME


@router.put("/label")
def put_label(site: ThisSite, opened: ThisRun, label: Label) -> Score:
    """Store a person's verdict, in place of an earlier one of that name. Whoever may read may label."""
    run = label_run(site.project, opened.run.id, label.passed, name=label.name, note=label.note)
    return run.scores[label.name]
