"""What was seen of a run from outside the agent."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from .case import Case
from .redaction.placeholders import digest_for_any_key
from .run import RunStatus, StopReason
from .score import Score
from .step import Step
from .usage import ModelCall, Usage
from .values import Json, Text, Time, digest

# A key in the `details` of feedback that was given on a whole conversation.
ABOUT_CONVERSATION = "about_conversation"

# What spanjudge sets of a capture's scores when it builds the run. Ids and exports leave it out.
_DERIVED = {"kind", "cause", "quoted_runs"}
DERIVED_IN_CAPTURE = {"scores": {"__all__": _DERIVED}}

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
    model_calls: list[ModelCall] | None = None  # All of them, as the proxy of a replay saw them.
    diff: Text | None = None
    started_at: Time | None = None
    ended_at: Time | None = None
    metadata: dict[Text, Json] = Field(default_factory=dict)
    scores: dict[Text, Score] = Field(default_factory=dict)

    @property
    def id(self) -> str:
        return digest_for_any_key(
            self.model_dump(mode="json", exclude_defaults=True, exclude=DERIVED_IN_CAPTURE)
        )


_BESIDE_FEEDBACK = {"trace_id", "origin", "scores", "agent", "conversation_id", "user_id", "tags", "metadata"}


def is_only_feedback(capture: Capture) -> bool:
    """Whether it scores a run, and says nothing of what happened in it."""
    stated = (name for name, value in capture if value is not None)
    return capture.origin == "api" and bool(capture.scores) and _BESIDE_FEEDBACK.issuperset(stated)


def conversation_feedback_id(conversation_id: str, scores: dict[str, Score]) -> str:
    """The trace under which feedback on a whole conversation waits, until it has a run to go to."""
    return digest(
        [
            conversation_id,
            {
                name: score.model_dump(mode="json", exclude={*_DERIVED, "citations"})
                for name, score in scores.items()
            },
        ]
    )
