"""The figures of a run's calls. They are kept apart from its steps, so that many runs' can be read fast."""

from typing import Any, Literal, NamedTuple

import msgspec

from ..model.empty_results import is_empty_result
from ..model.run import Run
from ..model.step import Step, pair_results

_LONGEST_NAME = 256
_MOST_BYTES = 30_000  # OpenSearch keeps no longer keyword.

# `returned`: it did not fail, and its result was not recorded. `unknown`: nothing shows how it ended.
Ending = Literal["done", "empty", "returned", "failed", "unknown"]


class ToolFigures(msgspec.Struct, array_like=True, gc=False):
    step: int  # Of its result, if it has one.
    name: str | None
    duration_ms: float | None
    ending: Ending


class ModelFigures(msgspec.Struct, array_like=True, gc=False):
    model: str | None
    duration_ms: float | None
    failed: bool
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cost_usd: float | None


class CallFigures(msgspec.Struct, array_like=True):
    """Without pending and denied calls, which did not run."""

    tools: list[ToolFigures]
    retrievals: list[ToolFigures]
    models: list[ModelFigures]
    has_all_tools: bool


class RunValues(NamedTuple):
    """A run's value for each field that was asked for, as `field_values` gives it."""

    id: str
    values: list[Any]
    calls: CallFigures


read_call_figures = msgspec.json.Decoder(CallFigures).decode


def call_figures(run: Run) -> CallFigures:
    steps = run.steps
    tools = [
        _figures(
            place if answer is None else answer, action.tool_name, action, _ending(action, steps, answer)
        )
        for place, answer in pair_results(steps).items()
        if not (action := steps[place]).state
    ]
    retrievals = [
        _figures(place, step.name or "retrieval", step, _retrieval_ending(step))
        for place, step in enumerate(steps)
        if step.type == "retrieval"
    ]
    models = [
        ModelFigures(
            call.model and call.model[:_LONGEST_NAME],
            _rounded(call.duration_ms),
            call.error is not None,
            call.input_tokens,
            call.output_tokens,
            call.cache_read_tokens,
            call.cost_usd,
        )
        for call in run.model_calls
    ]
    return CallFigures(tools, retrievals, models, run.gap("tool_calls") is None)


def call_figures_text(run: Run) -> str | None:
    """None for a run with very many calls, which is read instead."""
    encoded = msgspec.json.encode(call_figures(run))
    return encoded.decode() if len(encoded) <= _MOST_BYTES else None


def _figures(place: int, name: str | None, timed: Step, ending: Ending) -> ToolFigures:
    return ToolFigures(place, name and name[:_LONGEST_NAME], _rounded(timed.duration_ms), ending)


def _rounded(milliseconds: float | None) -> float | None:
    return milliseconds and round(milliseconds, 3)


def _ending(action: Step, steps: list[Step], place: int | None) -> Ending:
    if place is None:
        return "unknown"
    answer = steps[place]
    if answer.failed:
        return "failed"
    if answer.result is None:
        return "returned"
    return "empty" if is_empty_result(answer.result, action.arguments, action.tool_name or "") else "done"


def _retrieval_ending(step: Step) -> Ending:
    if step.failed:
        return "failed"
    return "returned" if step.documents is None else "done" if step.documents else "empty"
