"""Values as the text that a page shows. JSON is laid out here, because a browser would round long numbers."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import msgspec
from pydantic import BaseModel, Field

from ...model.step import CallState, Outcome, Source, Step, StepType
from ...model.values import Time, plain_json
from ...model.wording import brief
from .outline import Fold, Ties

SHORT = 2000
_MOST_DOCUMENTS = 50
_ONE_LINE = 80
_PREVIEW = 240


class Shown(BaseModel):
    text: str
    is_json: bool
    length: int = Field(description="Of the whole text.")
    cut: bool = Field(description="Whether `text` is only its start. Ask again with `whole=true`.")


class ShownDocument(BaseModel):
    id: str | None
    score: float | None
    source: str | None
    content: Shown | None


class ShownStep(BaseModel):
    place: int = Field(description="From 0, as in explanations.")
    type: StepType
    source: Source
    tool_name: str | None
    tool_call_id: str | None
    failed: bool | None
    span_id: str | None
    started_at: Time | None
    duration_ms: float | None
    agent: str | None
    depth: int
    value: Shown | None = Field(description="Its content, arguments or result. Null is not recorded.")
    error: Shown | None
    name: str | None = Field(description="Of a retriever or a guardrail.")
    kind: str | None = Field(description="`handoff` for a call that passes the conversation on.")
    outcome: Outcome | None = Field(description="Of an approval or a guardrail.")
    state: CallState | None = Field(description="Of a call, and of its result.")
    documents: list[ShownDocument] | None = Field(description="The first 50, unless `whole=true`.")
    document_count: int | None
    call: int | None = Field(description="The place of a result's call.")
    result: int | None = Field(description="The place of a call's result.")
    is_alone: bool = Field(description="Whether the two are neighbours, with no other call under way.")
    names_agent: bool = Field(description="Whether several agents took part, so that `agent` says something.")
    fold: Fold | None


def shown(value: Any, whole: bool = False) -> Shown | None:
    if value is None:
        return None
    text, is_json = _laid_out(value)
    cut = not whole and len(text) > SHORT
    return Shown(text=text[:SHORT] if cut else text, is_json=is_json, length=len(text), cut=cut)


def shown_values(values: Mapping[str, Any], whole: bool = False) -> dict[str, Shown | None]:
    return {key: shown(plain_json(values[key]), whole) for key in sorted(values)}


def shown_step(step: Step, place: int, whole: bool = False, ties: Ties | None = None) -> ShownStep:
    """Without `ties`, the step is shown by itself, as while its run is under way."""
    value = {"action": step.arguments, "tool_result": step.result}.get(step.type, step.content)
    ties = ties or Ties(state=step.state, names_agent=bool(step.agent and step.depth))
    documents = [
        ShownDocument(**dict(found) | {"content": shown(found.content, whole)})
        for found in (step.documents or [])[: None if whole else _MOST_DOCUMENTS]
    ]
    values = {
        "place": place,
        "value": shown(value, whole),
        "error": shown(step.error, whole),
        "documents": None if step.documents is None else documents,
        "document_count": None if step.documents is None else len(step.documents),
    }
    return ShownStep(**(dict(step) | values | asdict(ties)))


def preview(text: str | None) -> str | None:
    return None if text is None else brief(text, _PREVIEW)


def _laid_out(value: Any) -> tuple[str, bool]:
    is_text = isinstance(value, str)
    if is_text and not value.lstrip().startswith(("{", "[")):
        return value, False
    source = value if is_text else msgspec.json.encode(value).decode()
    try:
        return msgspec.json.format(source, indent=0 if len(source) <= _ONE_LINE else 2), True
    except (ValueError, RecursionError):
        return source, False
