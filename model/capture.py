"""What was seen of a run from outside the agent."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from .case import Case
from .run import RunStatus, StopReason
from .score import Score
from .step import Step
from .usage import Usage
from .values import Json, Text, Time, digest

TraceId = Annotated[str, Field(pattern=r"^[0-9a-f]{32}$")]
Ordinal = Annotated[int, Field(ge=0, lt=2**31)]


class Capture(BaseModel):
    """Evidence from a connector, the captures API or a transcript. A trace may have several.

    `steps` of `None` means that the trajectory was not seen. A list is the whole trajectory.
    """

    trace_id: TraceId
    origin: Literal["connector", "api", "transcript"]
    agent: Text | None = None
    connector: Text | None = None
    model: Text | None = None
    conversation_id: Text | None = None
    user_id: Text | None = None
    tags: list[Text] | None = None

    experiment: Text | None = None
    experiment_id: Text | None = None
    case: Case | None = None
    trial: Ordinal | None = None
    turn: Ordinal | None = None

    status: RunStatus | None = None
    stop_reason: StopReason | None = None
    error: Text | None = None
    input: Text | None = None
    output: Text | None = None
    steps: list[Step] | None = None
    usage: Usage | None = None
    diff: Text | None = None
    started_at: Time | None = None
    ended_at: Time | None = None
    metadata: dict[Text, Json] = Field(default_factory=dict)
    scores: dict[Text, Score] = Field(default_factory=dict)

    @property
    def id(self) -> str:
        return digest(self.model_dump(mode="json", exclude_defaults=True))
