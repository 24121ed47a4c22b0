"""Something that is said of a run, and is no verdict."""

from typing import Annotated

from pydantic import BaseModel, Field

from .score import SCORE_NAME
from .values import Json, Text

SIGNAL = "signal"  # The kind of those that show a silent failure.


class Annotation(BaseModel):
    """`steps` are the places in the run's steps, from 0, that it is about."""

    kind: Annotated[str, Field(pattern=f"^{SCORE_NAME}$")]
    name: Text
    value: Json = None
    steps: list[Annotated[int, Field(ge=0)]] = Field(default_factory=list)


class RunSignal(BaseModel):
    """A sign of a silent failure, at a step."""

    name: str
    step: int | None
    detail: str


def signal_part(annotation: Annotation, part: str) -> str:
    """Its `detail` or its `subject`. An imported run may hold anything."""
    return str(annotation.value.get(part) or "") if isinstance(annotation.value, dict) else ""
