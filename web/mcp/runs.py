"""The tools that find runs and read one."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_jsonable_python

from ...analysis.views.outline import outline
from ...analysis.views.runs import run_rows
from ...model.errors import BadInput
from ...model.run import Run
from ...model.score import Score, standing, verdict_rank, worst_verdict
from ...model.step import Step
from ...model.validation import choices
from ...model.values import as_text
from ...project.project import Project
from .arguments import Limit, RunId, Start, Where
from .replies import excerpt, paged

_PARTS = (
    "input",
    "output",
    "error",
    "diff",
    "case",
    "metadata",
    "attributes",
    "diagnosis",
    "gaps",
    "model_calls",
    "offered_tools",
    "member_prompts",
)
_FACTS = {
    *(
        "id",
        "agent",
        "version",
        "environment",
        "prompt_id",
        "model",
        "conversation_id",
        "user_id",
        "experiment",
        "case_id",
        "trial",
        "turn",
    ),
    "complete",
    *("status", "stop_reason", "error", "input", "output", "diff", "started_at", "duration_ms", "usage"),
    *("diagnosis", "signals", "findings", "gaps", "disagreements", "tags", "attributes", "metadata"),
}
_MOST_RUNS = 100  # More would not fit in a reply.
_OF_A_STEP = {"type", "tool_name", "name", "kind", "outcome", "content", "error", "duration_ms", "documents"}


class RunTools:
    def __init__(self, project: Project) -> None:
        self._store = project.store

    def search_runs(
        self,
        where: Where = "",
        limit: Limit = 20,
        after: Annotated[str, Field(max_length=64, description="From the last reply's `next`.")] = "",
    ) -> str:
        """Count and list the runs that match a query, newest first. A run is one turn of an agent."""
        store = self._store
        condition, limit = store.parse(where), min(limit, _MOST_RUNS)
        last = store.get_run(after).id if after else None  # After an unknown id, the list would seem to end.
        rows = run_rows(store, list(store.find_runs(condition, limit=limit + 1, after=last)))
        listed = (row.model_dump(exclude={"started_at"}) for row in rows)
        head = {"total": store.count_runs(condition), "store": None if rows else store.name}
        return paged(head, "runs", listed, limit, lambda count: {"after": rows[count - 1].id})

    def get_run(
        self,
        id: RunId,
        start: Annotated[
            Start, Field(description="The first step to show. Only 0 also gives the summary.")
        ] = 0,
        limit: Limit = 40,
        containing: Annotated[str, Field(description="Only the steps with this text, in any case.")] = "",
    ) -> str:
        """Read a run: its scores with their reasons, its diagnosis, and a page of its steps.

        In a long run, go straight to `failed_steps` or the diagnosis's step. `gaps` says what is not known.
        """
        run = self._store.get_run(id)
        wanted = containing.casefold()
        places = [
            place
            for place, step in enumerate(run.steps[start:], start)
            if not wanted or wanted in _words(step).casefold()
        ]
        head = {"id": run.id, "step_count": len(run.steps)} | ({} if start else _summary(run))
        return paged(head, "steps", _steps(run, places), limit, lambda count: {"start": places[count]})

    def read_text(
        self,
        id: RunId,
        part: Annotated[str, Field(description=f"steps.NUMBER, scores.NAME, or one of {', '.join(_PARTS)}.")],
        offset: Start = 0,
    ) -> str:
        """Read the whole of a text that get_run cut short, a page at a time."""
        return excerpt(_whole(self._store.get_run(id), part), offset)


def _summary(run: Run) -> dict[str, Any]:
    scores = sorted(run.scores.items(), key=lambda item: verdict_rank(standing(item[1])))
    return {
        "verdict": worst_verdict(map(standing, run.scores.values())),
        "scores": {name: _score(score) for name, score in scores},
        "failed_steps": [place for place, step in enumerate(run.steps) if step.failed],
        **run.model_dump(include=_FACTS),
        "case": run.case and run.case.model_dump(exclude_defaults=True),
    }


def _score(score: Score) -> dict[str, Any]:
    return {"status": standing(score)} | score.model_dump(include={"value", "category", "explanation"})


def _steps(run: Run, places: list[int]) -> Iterator[dict[str, Any]]:
    ties = outline(run)
    for place in places:
        step, tie = run.steps[place], ties[place]
        # As text, so that a null or an empty list in them is not lost.
        values = {"arguments": step.arguments, "result": step.result}
        yield (
            {"step": place}
            | step.model_dump(include=_OF_A_STEP)
            | {"document_count": None if step.documents is None else len(step.documents)}
            | {name: as_text(value) for name, value in values.items() if value not in (None, step.error)}
            | {"state": tie.state, "answers_step": tie.call, "agent": step.agent if tie.names_agent else None}
        )


def _words(step: Step) -> str:
    found = [document.model_dump(exclude_none=True) for document in step.documents or ()] or None
    values = (step.tool_name, step.content, step.arguments, step.result, step.error, found)
    return "\n".join(dict.fromkeys(as_text(value) for value in values if value is not None))


def _whole(run: Run, part: str) -> str:
    kind, _, name = part.partition(".")
    if kind == "steps" and name.isdecimal() and len(name) < 10:
        if int(name) >= len(run.steps):
            raise BadInput(f"no step {name}: the run has {len(run.steps):,}, counted from 0")
        return _words(run.steps[int(name)])
    if kind == "scores" and name in run.scores:
        return run.scores[name].model_dump_json(exclude_defaults=True)
    if part not in _PARTS:
        known = [*_PARTS, "steps.0", *(f"scores.{name}" for name in run.scores)]
        raise BadInput(f"a run has no part {part!r}; {choices(part, known)}")
    return as_text(to_jsonable_python(getattr(run, part), exclude_none=True))
