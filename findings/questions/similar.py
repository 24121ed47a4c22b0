"""The runs that are most like a given one. No judge is asked."""

import heapq

from ...model.errors import BadInput
from ...model.run import Run
from ...model.wording import brief
from ...project.project import Project
from ...project.topics import has_topic
from ...store.conditions import AllOf, production_unless_asked
from ..topics.requests import masked, request_of
from ..topics.updating import TopicUpdater
from .reader import Hit

_LOOKED_AT, _SHORTLIST = 2000, 200
_REQUEST, _ANSWER, _CONDUCT = 0.55, 0.3, 0.15
_SIMILAR = 0.3


def similar_runs(project: Project, run_id: str, where: str | None = None, limit: int = 20) -> list[Hit]:
    """Of the newest matching runs, and the newest of its topic. Needs the `embeddings` extra."""
    if limit < 1:
        raise BadInput("the limit must be at least 1")
    store, space = project.store, TopicUpdater(project).space
    given, matching = store.get_run(run_id), production_unless_asked(store.parse(where))
    if not request_of(given):
        raise BadInput(f"run {given.id} has no request in words to compare others with")
    asked: dict[str, str] = {}
    for among in (matching, *([AllOf((matching, has_topic(given.topic)))] if given.topic else ())):
        asked |= {run.id: request_of(run) for run in store.find_runs(among, limit=_LOOKED_AT)}

    def likeness(texts: dict[str, str], own: str) -> dict[str, float]:
        vectors = space.vectors({text: id_ for id_, text in texts.items()} | {own: given.id})
        return {id_: min(1.0, float(vectors[own] @ vectors[text])) for id_, text in texts.items()}

    requests = likeness(
        {id_: text for id_, text in asked.items() if id_ != given.id and text}, request_of(given)
    )
    runs = store.read_runs(heapq.nlargest(max(limit, _SHORTLIST), requests, key=requests.__getitem__))
    answers = likeness({run.id: masked(run.output) for run in runs}, masked(given.output))
    ranked = []
    for run in runs:
        conduct = len(_conduct(run) & _conduct(given)) / len(_conduct(run) | _conduct(given))
        whole = _REQUEST * requests[run.id] + _ANSWER * answers[run.id] + _CONDUCT * conduct
        reason = (
            f"alike in request {requests[run.id]:.2f}, answer {answers[run.id]:.2f}, conduct {conduct:.2f}"
        )
        step = next((at for at, step in enumerate(run.steps) if step.content == run.input), None)
        if requests[run.id] >= _SIMILAR:
            ranked.append(
                (whole, Hit(id=run.id, step=step, quote=brief(run.input or "", 300), reason=reason))
            )
    return [hit for _, hit in heapq.nlargest(limit, ranked, key=lambda one: one[0])]


def _conduct(run: Run) -> set[tuple[str, str | None]]:
    tools = {("failed" if step.failed else "tool", step.tool_name) for step in run.steps if step.tool_name}
    return {("status", run.status), *tools, *(("signal", signal.name) for signal in run.signals)}
