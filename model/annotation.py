"""Something that is said of a run, and is no verdict."""

from typing import Annotated

from pydantic import BaseModel, Field

from .score import SCORE_NAME
from .values import Json, Text


class Annotation(BaseModel):
    """`steps` are the places in the run's steps, from 0, that it is about."""

    kind: Annotated[str, Field(pattern=f"^{SCORE_NAME}$")]
    name: Text
    value: Json = None
    steps: list[Annotated[int, Field(ge=0)]] = Field(default_factory=list)
