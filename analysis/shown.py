"""Values as the text that a page shows. JSON is laid out here, because a browser would round long numbers."""

from collections.abc import Mapping
from typing import Any

import msgspec
from pydantic import BaseModel, Field

from ..model.step import Source, Step, StepType
from ..model.values import Time, plain_json
from ..model.wording import brief

SHORT = 2000
_ONE_LINE = 80
_PREVIEW = 240


class Shown(BaseModel):
    text: str
    is_json: bool
    length: int = Field(description="Of the whole text.")
    cut: bool = Field(description="Whether `text` is only its start. Ask again with `whole=true`.")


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


def shown(value: Any, whole: bool = False) -> Shown | None:
    if value is None:
        return None
    text, is_json = _laid_out(value)
    cut = not whole and len(text) > SHORT
    return Shown(text=text[:SHORT] if cut else text, is_json=is_json, length=len(text), cut=cut)


def shown_values(values: Mapping[str, Any], whole: bool = False) -> dict[str, Shown | None]:
    return {key: shown(plain_json(values[key]), whole) for key in sorted(values)}


def shown_step(step: Step, place: int, whole: bool = False) -> ShownStep:
    value = {"action": step.arguments, "tool_result": step.result}.get(step.type, step.content)
    values = {"place": place, "value": shown(value, whole), "error": shown(step.error, whole)}
    return ShownStep(**(dict(step) | values))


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
