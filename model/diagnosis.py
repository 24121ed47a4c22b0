"""Why a run failed."""

from typing import Literal

from pydantic import BaseModel

from .values import Text

# A diagnosis is stored as a score of this name, which no evaluator can have. So it is versioned, exported,
# redacted and erased as scores are. It is no verdict, and `Run.scores` leaves it out.
DIAGNOSIS = "@diagnosis"

Category = Literal[
    "agent_wrong_tool",
    "agent_wrong_arguments",
    "agent_missed_action",
    "agent_broke_rule",
    "agent_made_up",
    "agent_wrong_reasoning",
    "agent_loop",
    "agent_crash",
    "agent_timeout",
    "user_error",
    "tool_error",
    "model_service",
]


class Diagnosis(BaseModel):
    """The step that decided a run's failure, who took it, and the kind of fault.

    `evidence` is a quote of that step, or of the error that ended the run. `step` is None only for a run
    without steps, and `agent` for a step of the user's.
    """

    step: int | None
    agent: Text | None
    category: Category
    reason: Text
    evidence: Text | None
